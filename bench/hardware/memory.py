"""How much memory is free, how much some work takes, and an allocator that does not disturb timings."""

import ctypes
import os
import platform
from collections.abc import Callable
from itertools import accumulate

import psutil
import torch

from faultgraph.models.ops import backend


def free_bytes(device: torch.device) -> int:
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else psutil.virtual_memory().available


def peak_tensor_bytes(work: Callable[[], object], device: torch.device) -> int:
    """What torch allocates at the peak of `work`. The process's size would show libraries and past runs."""
    if device.type == "cuda":
        _warm_up(device)
        before = torch.cuda.memory_allocated(device)
        torch.cuda.reset_peak_memory_stats(device)
        work()
        return torch.cuda.max_memory_allocated(device) - before
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # else the profiler announces each start and stop
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        work()
    assert profile.kineto_results is not None
    changes = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    changes.sort(key=lambda event: event.start_ns())
    return max(accumulate(event.nbytes() for event in changes), default=0)


@torch.enable_grad()
def _warm_up(device: torch.device) -> None:
    """Takes what only a first call takes: cuBLAS keeps up to 32 MiB for forward and as much for backward."""
    x = torch.ones(8, 8, device=device, requires_grad=True)
    torch.nn.functional.linear(x, x, x[0]).sum().backward()
    backend(x)  # the kernel's check of itself


def steady_allocator() -> None:
    """Make glibc keep freed blocks of up to 32 MiB, for the rest of the process.

    Left alone it returns some to the system, by the luck of earlier calls, and one contender then pays
    page faults that another does not. Larger blocks are mapped afresh for everybody, as in any program.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(mmap_threshold, 32 << 20)
        mallopt(trim_threshold, 2**31 - 1)
