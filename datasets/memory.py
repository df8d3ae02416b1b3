"""Working on recordings of any length in bounded memory."""

import math
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import platformdirs
from numpy.typing import DTypeLike, NDArray

BLOCK = 1 << 20
HEAP_BYTES = 256 << 20


def cache_folder() -> Path:
    chosen = os.environ.get("FAULTGRAPH_CACHE")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_cache_path("faultgraph")


def blocks(length: int, size: int = BLOCK) -> Iterator[slice]:
    return (slice(start, min(start + size, length)) for start in range(0, length, size))


def scratch_file() -> IO[bytes]:
    """A nameless file beside the cache, since the system's temporary folder may itself be memory."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryFile(dir=cache_folder())


def allocate(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An empty array, backed by a file if it is large."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= HEAP_BYTES:
        return np.empty(shape, dtype)
    with scratch_file() as file:
        if hasattr(os, "posix_fallocate"):
            # A full disk is an OSError here, but a crash on writing through the map.
            os.posix_fallocate(file.fileno(), 0, size)
        return np.asarray(np.memmap(file, dtype, "r+", shape=shape))
