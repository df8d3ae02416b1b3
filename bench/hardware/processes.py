"""Starting a worker process."""

import os
import signal
import threading
import time

from loky import ProcessPoolExecutor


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
