"""Output tensors for the kernel.

malloc often maps a large block afresh (always, from 32 MiB), and the page faults then cost several times
the kernel's arithmetic. Large outputs get huge pages instead, and three freed ones wait for the next call.
"""

import math
import mmap
import sys
import weakref
from collections import deque
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor

LARGE_BYTES = 8 << 20 if sys.platform == "linux" else math.inf
RECLAIMABLE_BYTES = 32 << 20
HUGE_PAGE_BYTES = 2 << 20

_spare_blocks: deque[mmap.mmap] = deque(maxlen=3)


def empty(like: Tensor, *shape: int) -> Tensor:
    """An uninitialised, contiguous float32 tensor on the device of `like`, which is float32 too."""
    size = 4 * math.prod(shape)
    if size < LARGE_BYTES or not like.is_cpu:
        return like.new_empty(*shape)
    block = _take_block(-(-size // HUGE_PAGE_BYTES) * HUGE_PAGE_BYTES)
    array = np.ndarray(shape, np.float32, block)
    # The tensor's storage keeps the array alive, so this runs when its last view is gone.
    weakref.finalize(array, _release_block, block).atexit = False
    return torch.from_numpy(array)


def _take_block(size: int) -> mmap.mmap:
    for block in reversed(tuple(_spare_blocks)):  # the latest may still be in the cache
        if size <= len(block) <= 2 * size:
            with suppress(ValueError):  # another thread took it first
                _spare_blocks.remove(block)
                return block
    try:
        block = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    except OSError as error:
        raise MemoryError(f"Cannot allocate {size >> 20} MiB for a result; use a smaller batch.") from error
    with suppress(OSError):  # a kernel without huge pages
        block.madvise(mmap.MADV_HUGEPAGE)
    return block


def _release_block(block: mmap.mmap) -> None:
    with suppress(OSError, AttributeError):  # without MADV_FREE, the block is simply let go
        if len(block) >= RECLAIMABLE_BYTES:
            # The system may take these pages whenever it runs short; until then reuse costs no fault.
            block.madvise(mmap.MADV_FREE)
        _spare_blocks.append(block)
