"""Keeps torch's threads from spinning on cores that other programs need too.

OpenMP's threads spin for milliseconds as they wait for each other, which is quickest on idle cores. On busy
ones they spin away the time of the thread that they wait for, and two take ten times as long as one.
OMP_WAIT_POLICY is read too early for a Python call to set it. But GNU OpenMP also stops spinning while it
has more threads than there are cores, so on a busy machine we give it some that sleep. No result changes.
"""

import ctypes
import os
import resource
import threading
import time
from functools import cache

import torch
from threadpoolctl import threadpool_info

CHECK_EVERY_S, CALM_FOR_S = 0.1, 10.0
# Times that this process lost a core between two checks. A thread that shares its core does so some 15 times.
BUSY_SWITCHES = 5


def share_busy_cores() -> None:
    """Starts watching for busy cores, for the rest of the process, unless torch has only one thread."""
    if torch.get_num_threads() > 1 and "OMP_WAIT_POLICY" not in os.environ:
        _start_watching(os.getpid())


@cache
def _start_watching(process: int) -> None:
    threading.Thread(target=_watch, daemon=True).start()


def _watch() -> None:
    while True:
        before = _lost_cores()
        time.sleep(CHECK_EVERY_S)
        if _lost_cores() - before >= BUSY_SWITCHES:
            (owner := threading.Thread(target=_keep_sleeping_threads, daemon=True)).start()
            owner.join()


def _lost_cores() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_nivcsw


def _keep_sleeping_threads() -> None:
    """An empty parallel region leaves its threads asleep until the thread that opened it ends."""
    for pool in threadpool_info():
        if pool["prefix"] == "libgomp":
            openmp = ctypes.CDLL(pool["filepath"])
            openmp.GOMP_parallel(openmp.omp_get_thread_num, None, openmp.omp_get_num_procs() + 1, 0)
    time.sleep(CALM_FOR_S)
