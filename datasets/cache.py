"""Parsed recordings as plain float32 `.npy` files, keyed by content and options, and memory-mapped."""

import json
import math
import mmap
import os
import time
import uuid
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from multiprocessing.reduction import ForkingPickler
from pathlib import Path
from typing import IO, Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from faultgraph.datasets.dataset import LabelledRecording
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.memory import blocks, cache_folder

FORMAT_VERSION = 1
NPY_HEADER_BYTES = 128
# File systems round times by up to 2 s, so a file this fresh could change again and keep its times.
SETTLED_NS = 3 * 10**9

_mapped_paths: dict[int, str] = {}
_received: weakref.WeakValueDictionary[str, NDArray[np.float32]] = weakref.WeakValueDictionary()


class CacheError(DataError):
    """An error of the cache, and not of the file that was being read."""


@dataclass(frozen=True, eq=False)
class Stored:
    """A cached `[rows, time]` array, a digest of each row, and what its maker noted."""

    key: str
    samples: NDArray[np.float32]
    row_digests: list[str]
    notes: dict[str, Any]


def row_digests(samples: NDArray[np.float32]) -> list[str]:
    return [xxhash.xxh3_128_hexdigest(row.data) for row in samples]


def joint_digest(digests: Iterable[str]) -> str:
    return xxhash.xxh3_128_hexdigest("".join(digests).encode())


def cached(
    recipe: tuple[object, ...], make: Callable[[], tuple[NDArray[np.float32], dict[str, Any]]]
) -> Stored:
    """The array for `recipe`, which must hold all that `make` depends on apart from this package's code."""
    key = xxhash.xxh3_128_hexdigest(repr((_code_digest(), recipe)).encode())
    stem = f"{cache_folder()}/recordings-v{FORMAT_VERSION}/{key}"
    try:
        return _open(key, stem)
    except (OSError, ValueError, KeyError, TypeError):
        pass  # absent or damaged
    samples, notes = make()
    with _writing(Path(f"{stem}.npy")) as file:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(samples))
        file.write(samples.data)
    description = {"shape": samples.shape, "row_digests": row_digests(samples), "notes": notes}
    with _writing(Path(f"{stem}.json")) as file:
        file.write(json.dumps(description).encode())
    return _open(key, stem)


def unused_files() -> list[Path]:
    """The files of the cached recordings that this process has not mapped."""
    used = {Path(path).stem for path in list(_mapped_paths.values())}
    return [path for path in cache_folder().glob("recordings-v[0-9]/*") if path.stem not in used]


def file_stamp(path: Path) -> tuple[int, ...]:
    """Numbers that change whenever the file does. Its change time, unlike its date, cannot be set back."""
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def content_digest(path: Path) -> str:
    """A hash of all of the file's bytes, remembered for as long as its stamp stays the same."""
    stamp = file_stamp(path)
    name = xxhash.xxh3_128_hexdigest(repr((os.fspath(path.absolute()), stamp)).encode())
    memo = Path(f"{cache_folder()}/digests-v{FORMAT_VERSION}/{name}")
    with suppress(OSError):
        if len(known := memo.read_bytes()) == 32:
            return known.decode("latin-1")
    settled = time.time_ns() - max(stamp[-2:]) > SETTLED_NS
    hasher = xxhash.xxh3_128()
    with path.open("rb") as file:
        if size := stamp[2]:
            with mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ) as data, memoryview(data) as view:
                for block in blocks(size, 64 << 20):
                    hasher.update(view[block])
    if settled and file_stamp(path) == stamp:
        with _writing(memo) as output:
            output.write(hasher.hexdigest().encode())
    return hasher.hexdigest()


@cache
def _code_digest() -> str:
    """A hash of the code that makes arrays, so that a change to it retires the older entries."""
    package = Path(__file__).parent
    files = [package / "resampling.py", *package.glob("readers/*.py"), *package.glob("simulators/*.py")]
    return xxhash.xxh3_128_hexdigest(
        b"".join([*map(Path.read_bytes, sorted(files)), np.__version__.encode()])
    )


def _open(key: str, stem: str) -> Stored:
    description = json.loads(Path(f"{stem}.json").read_bytes())
    samples = _map(f"{stem}.npy").reshape(description["shape"])
    return Stored(key, samples, description["row_digests"], description["notes"])


def _map(path: str) -> NDArray[np.float32]:
    # NumPy's maps each keep a file open, and a set can have more files than a process may open.
    import pyarrow as pa

    with pa.memory_map(path) as file:
        whole = np.frombuffer(file.read_buffer(), np.float32, offset=NPY_HEADER_BYTES)
    _mapped_paths[id(whole)] = path
    weakref.finalize(whole, _mapped_paths.pop, id(whole))
    return whole


@contextmanager
def _writing(path: Path) -> Iterator[IO[bytes]]:
    """A file to write, of which readers see the whole or nothing."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise CacheError(
            f"Cannot write to the cache in {cache_folder()}: {error.strerror}. "
            "Set FAULTGRAPH_CACHE to a writable folder with enough room."
        ) from error


def _locate(array: NDArray[Any]) -> tuple[Any, ...] | None:
    """How another process on this machine finds `array`, if it is a contiguous view of a cache file."""
    whole = array.base
    path = _mapped_paths.get(id(whole))
    if path is None or whole is None or not array.flags.c_contiguous or not Path(path).is_file():
        return None
    return path, (array.ctypes.data - whole.ctypes.data) // array.itemsize, array.shape


def _reduce(recording: LabelledRecording) -> tuple[Any, ...]:
    state = recording.__getstate__()
    place = _locate(recording.samples)
    return _rebuild, (state | {"samples": None} if place else state, place)


def _rebuild(state: dict[str, Any], place: tuple[Any, ...] | None) -> LabelledRecording:
    if place is not None:
        path, start, shape = place
        # The rows of a table share one map, since a process may have only so many.
        if (whole := _received.get(path)) is None:
            whole = _received[path] = _map(path)
        state["samples"] = whole[start : start + math.prod(shape)].reshape(shape)
    return LabelledRecording(**state)


# Only `multiprocessing` uses this pickler. Any other pickle may leave the machine, so it carries the samples.
ForkingPickler.register(LabelledRecording, _reduce)
