"""Working on recordings of any length in bounded memory."""

import errno
import math
import mmap
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, TypeVar
from weakref import WeakSet

import numpy as np
import platformdirs
from numpy.typing import DTypeLike, NDArray

BLOCK = 1 << 20
HEAP_BYTES = 256 << 20

Mapped = TypeVar("Mapped")
_maps: WeakSet[mmap.mmap] = WeakSet()


def cache_folder() -> Path:
    chosen = os.environ.get("FAULTGRAPH_CACHE")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_cache_path("faultgraph")


def blocks(length: int, size: int = BLOCK) -> Iterator[slice]:
    """The slices of one pass. Between them, the pages of `streamed` maps are given back."""
    for start in range(0, length, size):
        if start:
            release_pages()
        yield slice(start, min(start + size, length))


def streamed(mapped: Mapped) -> Mapped:
    """Marks a map of a file, or an array in one, as gone through in order. It must hold no private change."""
    base: Any = mapped
    while isinstance(base, np.ndarray):
        base = base.base
    if isinstance(base, mmap.mmap) and hasattr(base, "madvise"):
        _maps.add(base)
    return mapped


def release_pages() -> None:
    """Gives back the pages of `streamed` maps, which would count as the process's memory."""
    for mapping in list(_maps):
        mapping.madvise(mmap.MADV_DONTNEED)


def scratch_file() -> IO[bytes]:
    """A nameless file beside the cache, since the system's temporary folder may itself be memory."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryFile(dir=cache_folder())


def allocate(shape: tuple[int, ...], dtype: DTypeLike, on_disk: bool = False) -> NDArray[Any]:
    """An empty array, backed by a file if it is large or asked for `on_disk`."""
    if math.prod(shape) * np.dtype(dtype).itemsize <= HEAP_BYTES and not on_disk:
        return np.empty(shape, dtype)
    with scratch_file() as file:
        return np.asarray(streamed(map_new_array(file, shape, dtype)))


def map_new_array(file: IO[bytes], shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if hasattr(os, "posix_fallocate"):
        # Asking for more than there is would fill the disk for everybody before it fails.
        if size > shutil.disk_usage(file.fileno()).free:
            raise OSError(errno.ENOSPC, f"No room on the disk for a scratch file of {size / 1e9:,.1f} GB")
        # A full disk is an OSError here, but a crash on writing through the map.
        os.posix_fallocate(file.fileno(), 0, size)
    return np.memmap(file, dtype, "r+", shape=shape)
