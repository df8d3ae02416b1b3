"""The timing loop. Calls take turns, so that a machine's drift and noise fall on all of them alike."""

import gc
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from faultgraph.bench.hardware.devices import synchronize
from faultgraph.models import torch_private

Call = Callable[[], object]
# Runs a call that many times, and returns the seconds that they took together.
Clock = Callable[[Call, int], float]

# Larger than any GPU's L2 cache, and long enough to write that the next launch is queued before it ends.
FLUSH_BYTES = 512 << 20
# About 0.3 ms of a GPU's cycles, for the same purpose without touching its cache.
HEAD_START_CYCLES = 500_000
# A first call that is shorter than this is mostly warm-up.
WARM_UP_SECONDS = 0.1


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

    def medians_ms(self, parts: int) -> list[float]:
        """Medians of consecutive samples, which show the machine's drift where single ones show its noise."""
        groups = np.array_split(self.samples_ms, min(parts, len(self.samples_ms)))
        return [float(np.median(group)) for group in groups]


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
        occupy = partial(torch_private.occupy_gpu, HEAD_START_CYCLES)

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
    calls: Mapping[str, Call],
    rounds: int = 9,
    turn_s: float = 0.01,
    clock: Clock | None = None,
    seconds: float = 0.0,
) -> dict[str, Timing]:
    """Time the calls for at least `rounds` rounds and `seconds`.

    In each round, every call repeats for about `turn_s`; the one that goes first rotates.
    """
    clock = clock or wall_clock()
    repeats = {}
    for name, call in calls.items():
        once = clock(call, 1)
        if once < WARM_UP_SECONDS:
            once = min(clock(call, 1), clock(call, 1))
        repeats[name] = max(1, round(turn_s / max(once, 1e-7)))

    names = list(calls)
    samples: dict[str, list[float]] = {name: [] for name in names}
    was_collecting, deadline = gc.isenabled(), time.perf_counter() + seconds
    while len(samples[names[0]]) < rounds or time.perf_counter() < deadline:
        for name in names:
            if repeats[name] > 1:
                calls[name]()  # take the caches and the threads back from the call before
            gc.disable()
            try:
                samples[name].append(1e3 * clock(calls[name], repeats[name]) / repeats[name])
            finally:
                if was_collecting:
                    gc.enable()
        names.append(names.pop(0))
    return {name: Timing(tuple(values)) for name, values in samples.items()}


def time_call(call: Call, device: torch.device, least: int = 5, seconds: float = 0.0) -> Timing:
    """The times of single calls after a warm-up: at least `least` of them, for at least `seconds`."""
    return take_turns({"": call}, least, 0.0, wall_clock(device), seconds)[""]
