"""Latency, stages, FLOPs and memory of a workload, and its trace."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from faultgraph.bench.hardware.devices import synchronize
from faultgraph.bench.profiling.networks.stages import STAGES, Stages
from faultgraph.bench.profiling.networks.workloads import InferenceCall
from faultgraph.bench.timing import Timing, time_call
from faultgraph.models.adapter.flops import counting_flops

ROUNDS = 9
TRACED_CALLS = 3


@dataclass(frozen=True)
class ModelMeasurement:
    """The cost of one model at one batch size.

    `calls_ms` has each whole call. The stages are medians of other calls, made with a clock inside.
    """

    case: str
    model: str
    kind: str
    batch: int
    device: str
    calls_ms: list[float]
    stages_ms: dict[str, float]
    stage_flops: dict[str, int]
    peak_memory_mb: float
    modules_ms: dict[str, float] = field(default_factory=dict)  # of inference, the slowest first

    @property
    def median_ms(self) -> float:
        return float(np.median(self.calls_ms))

    @property
    def p99_ms(self) -> float:
        return float(np.percentile(self.calls_ms, 99))

    @property
    def rounds_ms(self) -> list[float]:
        return Timing(tuple(self.calls_ms)).medians_ms(ROUNDS)

    @property
    def samples_per_s(self) -> float:
        return 1e3 * self.batch / float(np.mean(self.calls_ms))

    @property
    def flops(self) -> int:
        return sum(count for stage, count in self.stage_flops.items() if self.includes(stage))

    def includes(self, stage: str) -> bool:
        """Whether a whole call has this stage. A training step starts from stored features."""
        return (self.kind, stage) != ("training", "features")


def measure(work: InferenceCall, seconds: float) -> ModelMeasurement:
    def now_ms() -> float:
        synchronize(work.device)
        return 1e3 * time.perf_counter()

    def medians(staged: Callable[[], dict[str, float]]) -> dict[str, float]:
        """Each stage's median over repeated calls, the slowest first."""
        calls: list[dict[str, float]] = []
        time_call(lambda: calls.append(staged()), work.device, seconds=seconds / 4)
        found = {name: float(np.median([one.get(name, 0) for one in calls])) for name in calls[0]}
        return dict(sorted(found.items(), key=lambda item: -item[1]))

    calls = list(time_call(work.whole, work.device, seconds=seconds).samples_ms)
    stages_ms = medians(lambda: _stages(work, now_ms))
    stages_ms = {name: stages_ms[name] for name in STAGES if name in stages_ms}
    modules_ms = {}
    if work.kind == "inference":
        x = work.features(work.samples.to(work.device))
        modules_ms = medians(lambda: _modules(work, x, now_ms))
    with counting_flops() as counter:
        flops = {name: int(count) for name, count in _stages(work, lambda: counter.total).items()}
    described = work.name, work.subject.name, work.kind, work.batch, work.device.type
    return ModelMeasurement(*described, calls, stages_ms, flops, work.peak_bytes() / 2**20, modules_ms)


def write_trace(workloads: Iterable[InferenceCall], path: Path) -> None:
    """A few calls of each workload, in Chrome's trace format."""
    with torch.profiler.profile(record_shapes=True) as profiler:
        for work in workloads:
            for _ in range(TRACED_CALLS):
                with torch.profiler.record_function(work.name):
                    _stages(work, float, traced=True)
            synchronize(work.device)
    profiler.export_chrome_trace(str(path))


def _stages(work: InferenceCall, read: Callable[[], float], traced: bool = False) -> dict[str, float]:
    stages = Stages(read, work.device, traced)
    with stages.watching(work.network):
        work.in_stages(stages)
    return stages.totals


@torch.no_grad()
def _modules(work: InferenceCall, x: torch.Tensor, read: Callable[[], float]) -> dict[str, float]:
    stages = Stages(read, work.device)
    with stages.watching_modules(work.network.model):
        work.network(x)
    return stages.totals
