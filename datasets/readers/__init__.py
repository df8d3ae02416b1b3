"""One file to one `Recording`. Each format's library is imported when a file needs it."""

import errno
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from faultgraph.datasets.dataset import Recording
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.names import listing
from faultgraph.datasets.readers import containers, instruments, text
from faultgraph.datasets.readers.request import Channels, Request, as_channels
from faultgraph.datasets.resampling import checked_rate

log = logging.getLogger(__name__)

WORKBOOKS = (".xlsx", ".xls", ".ods")
READERS: dict[str, Callable[[Path, Request], Recording]] = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".dat", ".asc"], text.read_text),
    **dict.fromkeys(WORKBOOKS, text.read_workbook),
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
OPTIONAL_LIBRARIES = {"h5py", "nptdms", "pyuff", "lvm_read", "python_calamine"}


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
    """A file's recording. Errors leave the file unnamed, so that files can be listed by their fault."""
    reader = READERS.get(path.suffix.lower())
    check_file(path)
    if reader is None and not text.holds_numbers(path):
        raise DataError(f"is of no known format. Save it as a table of text or as one of {listing(READERS)}.")
    with translated_errors(path):
        return (reader or text.read_text)(path, request)


@contextmanager
def translated_errors(path: Path) -> Iterator[None]:
    """Turns the errors of a format's library into a `DataError` that says what to do."""
    try:
        yield
    except (DataError, MemoryError):
        raise
    except ImportError as error:
        if error.name not in OPTIONAL_LIBRARIES:
            raise
        raise DataError(
            f"needs {error.name}, from faultgraph's formats extra: pip install {error.name}"
        ) from error
    except NotImplementedError as error:
        raise DataError(f"uses a feature that cannot be read ({error}). Export it another way.") from error
    except Exception as error:
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise DataError(f"cannot be read: {error.strerror}.") from error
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
