"""A study's worker processes. This module is light, so that they can load torch while their parent does."""

import gc
import importlib
from collections.abc import Iterator
from contextlib import contextmanager

from loky import ProcessPoolExecutor

from faultgraph.bench.hardware.environment import usable_cores
from faultgraph.bench.hardware.processes import start_process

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


def _load_libraries() -> None:
    """Their million objects live as long as the process, so the garbage collector need never visit them."""
    gc.disable()
    try:
        importlib.import_module("faultgraph.bench.execution.local")
    finally:
        gc.freeze()
        gc.enable()
