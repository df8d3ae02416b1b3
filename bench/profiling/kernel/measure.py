"""Time one case: build its contenders, check that they agree, and let them take turns."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch

from faultgraph.bench.errors import UsageError
from faultgraph.bench.hardware.memory import free_bytes
from faultgraph.bench.profiling.kernel.cases import Case
from faultgraph.bench.profiling.kernel.contenders import CaseInputs, UnavailableError
from faultgraph.bench.timing import Call, Timing, cuda_event_clock, take_turns, wall_clock
from faultgraph.models.ops import checks

log = logging.getLogger(__name__)

COPIES_IN_MEMORY = 12  # each contender keeps a result for its backward pass, and the peers temporaries too


@dataclass
class KernelMeasurement:
    """One case's times: as Python sees them and, on a GPU, between events with a warm and a flushed L2."""

    case: Case
    wall: dict[str, Timing]
    warm: dict[str, Timing] = field(default_factory=dict)
    flushed: dict[str, Timing] = field(default_factory=dict)

    def ratio(self, name: str) -> float | None:
        """An implementation's time over ours; None if either was not timed."""
        if name not in self.wall or "ours" not in self.wall:
            return None
        return self.wall[name].median_ms / self.wall["ours"].median_ms

    def gigabytes_per_second(self, contender: str) -> float:
        """The rate for the bytes that must move, whatever the contender really moves."""
        return self.case.bytes_moved / (self.flushed or self.wall)[contender].median_ms / 1e6


class Profiler:
    def __init__(self, device: torch.device, contenders: Sequence[str]) -> None:
        self.device = device
        self.contenders = [
            name for name in contenders if name != "captured" or device.type == "cuda" or len(contenders) == 1
        ]
        self.left_out: dict[str, str] = {}
        if "compiled" in contenders:
            log.info("torch.compile takes some seconds for each new case; --only can leave `compiled` out.")

    def measure(self, case: Case, rounds: int) -> KernelMeasurement:
        inputs = CaseInputs(case, self.device)
        calls = self._calls(inputs)
        for name, call in calls.items():
            inputs.check(name, call)
        measurement = KernelMeasurement(case, take_turns(calls, rounds, clock=wall_clock(self.device)))
        if self.device.type == "cuda":
            measurement.warm = take_turns(calls, rounds, clock=cuda_event_clock(flush_cache=False))
            measurement.flushed = take_turns(calls, rounds, clock=cuda_event_clock(flush_cache=True))
        return measurement

    def call_once(self, case: Case) -> list[str]:
        """Calls each contender once for an outside profiler, on a GPU inside a profiled range."""
        calls = self._calls(CaseInputs(case, self.device))
        for call in calls.values():
            if self.device.type == "cuda":
                with torch.cuda.profiler.profile():
                    wall_clock(self.device)(call, 1)
            else:
                call()
        return list(calls)

    def _calls(self, inputs: CaseInputs) -> dict[str, Call]:
        calls = {}
        for name in self.contenders:
            if name in self.left_out:
                continue
            try:
                with warnings.catch_warnings(action="ignore", category=FutureWarning):  # torch.compile's own
                    calls[name] = inputs.contender(name)
            except UnavailableError as error:
                self.left_out[name] = str(error)
                log.info("Leaving out %s: %s.", name, error)
        if not calls:
            reasons = "; ".join(f"{name}: {reason}" for name, reason in self.left_out.items())
            raise UsageError(f"No chosen contender can run here ({reasons}).")
        return calls


def require_room(cases: Sequence[Case], device: torch.device) -> None:
    """Refuse at the start what would fail, or exhaust the memory, in the middle of a sweep."""
    free = free_bytes(device)
    for case in cases:
        if case.shape.nodes > checks.MAX_NODES or case.shape.order > checks.MAX_ORDER:
            raise UsageError(
                f"Shape {case.shape} is past the limits of {checks.MAX_NODES} nodes"
                f" and order {checks.MAX_ORDER}."
            )
        needed = COPIES_IN_MEMORY * case.bytes_moved
        if needed > free:
            raise UsageError(
                f"{case.name} needs about {needed / 1e9:.1f} GB for all contenders,"
                f" and {free / 1e9:.1f} GB are free; choose a smaller --shape."
            )
