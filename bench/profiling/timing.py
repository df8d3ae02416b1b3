"""Timing in turns, so that a machine's drift and noise fall on every contender alike."""

import gc
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from faultgraph.bench.hardware.devices import synchronize

Call = Callable[[], object]
# Runs a call that many times, and returns the seconds that they took together.
Clock = Callable[[Call, int], float]

# Larger than any GPU's L2 cache, and long enough to write that the next launch is queued before it ends.
FLUSH_BYTES = 512 << 20
# About 0.3 ms of a GPU's cycles, for the same purpose without touching its cache.
HEAD_START_CYCLES = 500_000


@dataclass(frozen=True)
class Timing:
    """Milliseconds per call, one sample for each round."""

    samples_ms: tuple[float, ...]

    @property
    def median_ms(self) -> float:
        return float(np.median(self.samples_ms))

    @property
    def spread(self) -> float:
        """The interquartile range as a fraction of the median."""
        low, high = np.percentile(self.samples_ms, [25, 75])
        return float(high - low) / self.median_ms


def wall_clock(device: torch.device | str = "cpu") -> Clock:
    """The time that Python sees, up to the end of the device's work."""
    wait = partial(synchronize, torch.device(device))

    def measure(call: Call, repeats: int) -> float:
        wait()
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        wait()
        return time.perf_counter() - start

    return measure


def cuda_event_clock(flush_cache: bool) -> Clock:
    """The time between two events on the current GPU, which is kept busy while the call is being queued."""
    if flush_cache:
        occupy: Call = torch.empty(FLUSH_BYTES, dtype=torch.uint8, device="cuda").zero_
    else:
        occupy = partial(torch.cuda._sleep, HEAD_START_CYCLES)

    def measure(call: Call, repeats: int) -> float:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        milliseconds = 0.0
        for _ in range(min(repeats, 20)):
            occupy()
            start.record()
            call()
            end.record()
            end.synchronize()
            milliseconds += start.elapsed_time(end)
        return milliseconds / 1e3 * repeats / min(repeats, 20)

    return measure


def take_turns(
    calls: Mapping[str, Call], rounds: int = 9, turn_s: float = 0.01, clock: Clock | None = None
) -> dict[str, Timing]:
    """In each round, every call repeats for about `turn_s`; the one that goes first rotates."""
    clock = clock or wall_clock()
    repeats = {}
    for name, call in calls.items():
        seconds = clock(call, 1)
        if seconds < 10 * turn_s:  # a short call's first time is mostly warm-up
            seconds = min(clock(call, 1), clock(call, 1))
        repeats[name] = max(1, round(turn_s / max(seconds, 1e-7)))

    names = list(calls)
    samples: dict[str, list[float]] = {name: [] for name in names}
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        for first in range(rounds):
            for offset in range(len(names)):
                name = names[(first + offset) % len(names)]
                if repeats[name] > 1:
                    calls[name]()  # take the caches and the threads back from the contender before
                samples[name].append(1e3 * clock(calls[name], repeats[name]) / repeats[name])
    finally:
        if was_collecting:
            gc.enable()
    return {name: Timing(tuple(values)) for name, values in samples.items()}
