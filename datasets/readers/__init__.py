"""One file to one `Recording`. Each format's library is imported when a file needs it."""

import logging
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from faultgraph.datasets.dataset import Recording
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.names import listing
from faultgraph.datasets.readers import containers, instruments, text
from faultgraph.datasets.readers.request import Channels, Request, as_channels
from faultgraph.datasets.resampling import checked_rate

log = logging.getLogger(__name__)

READERS: dict[str, Callable[[Path, Request], Recording]] = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".dat", ".asc"], text.read_text),
    ".mat": containers.read_mat,
    ".npy": containers.read_npy,
    ".npz": containers.read_npz,
    **dict.fromkeys([".h5", ".hdf5"], containers.read_hdf5),
    ".parquet": containers.read_parquet,
    ".wav": instruments.read_wav,
    ".tdms": instruments.read_tdms,
    **dict.fromkeys([".uff", ".unv", ".uff58"], instruments.read_uff),
    ".lvm": instruments.read_lvm,
}
OPTIONAL_LIBRARIES = {"h5py", "nptdms", "pyuff", "lvm_read"}


def read_recording(
    path: str | os.PathLike[str], channel: Channels | None = None, sample_rate: float | None = None
) -> Recording:
    """Read the chosen channels of a file as float64 `[channels, time]`.

    `channel` is a name, an index from 0, or a list of them; a file with one signal needs none.
    `sample_rate` in Hz replaces the rate that the file states.
    """
    rate, request = checked_rate(sample_rate), Request(as_channels(channel))
    try:
        recording = read_file(Path(path).expanduser(), request)
    except DataError as error:
        raise DataError(f"{path}: {error}") from error
    if rate is not None:
        return replace(recording, sample_rate=rate, uneven=False)
    if recording.uneven:
        log.warning("%s: its times are not evenly spaced, so it has no sample rate.", path)
    return recording


def read_file(path: Path, request: Request) -> Recording:
    """Its errors leave the file unnamed, so that callers can report together the files that share a fault."""
    reader = READERS.get(path.suffix.lower())
    check_file(path)
    if reader is None:
        raise DataError(f"is of no known format. Save it as one of {listing(READERS)}.")
    try:
        return reader(path, request)
    except (DataError, MemoryError):
        raise
    except ImportError as error:
        if error.name not in OPTIONAL_LIBRARIES:
            raise
        raise DataError(
            f"needs {error.name}, from faultgraph's formats extra: pip install {error.name}"
        ) from error
    except Exception as error:
        # Each library has its own errors for damaged input, down to IndexError and struct.error.
        raise DataError(
            f"is cut short, damaged or not a {path.suffix.lower()} file "
            f"({str(error)[:200] or type(error).__name__}). Copy or export it again."
        ) from error


def check_file(path: Path) -> None:
    try:
        if not path.is_file():
            raise DataError("is not a file." if path.exists() else "does not exist.")
        with path.open("rb") as file:
            start = file.read(32)
    except OSError as error:
        raise DataError(f"cannot be opened: {error.strerror}.") from error
    if not start:
        raise DataError("is empty.")
    if start.startswith(b"version https://git-lfs"):
        raise DataError("is a Git LFS pointer, not the data. Run `git lfs pull` in its repository.")
