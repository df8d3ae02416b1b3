"""Starting a worker process. This module is light, so that workers can load torch while their parent does."""

import gc
import importlib
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from loky import ProcessPoolExecutor

from faultgraph.bench.hardware.environment import usable_cores

# Before a study is planned nobody knows how many workers it needs, so only a few get a head start.
MAX_EARLY = 4

_early: list[ProcessPoolExecutor] = []


@contextmanager
def head_start(jobs: int | None) -> Iterator[None]:
    """Starts workers on the cores that this process leaves idle, and stops those that no study took."""
    count = min(usable_cores() - 1, MAX_EARLY, MAX_EARLY if jobs is None else jobs)
    _early.extend(_start() for _ in range(count))
    try:
        yield
    finally:
        while _early:
            _early.pop().shutdown(kill_workers=True)


def take_process() -> ProcessPoolExecutor:
    """A pool of one process, which has loaded none of a user's code."""
    return _early.pop() if _early else _start()


def _start() -> ProcessPoolExecutor:
    pool = start_process()
    pool.submit(_load_libraries)
    return pool


def start_process() -> ProcessPoolExecutor:
    """A pool of one process that ends with this one."""
    environment = {
        # loky would take the feature cache for a leak, and replace the worker.
        "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",
        # Huge pages for glibc's heap spare a training step some address translation.
        "GLIBC_TUNABLES": os.environ.get("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1"),
        # NumPy would start a thread for every core in every worker. A study sets its own count.
        "OPENBLAS_NUM_THREADS": "1",
    }
    return ProcessPoolExecutor(1, initializer=_follow, initargs=(os.getpid(),), env=environment)


def _follow(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    """A parent that is killed cannot stop its workers."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _load_libraries() -> None:
    """Their million objects live as long as the process, so the garbage collector need never visit them."""
    gc.disable()
    try:
        importlib.import_module("faultgraph.bench.execution.local")
    finally:
        gc.freeze()
        gc.enable()
