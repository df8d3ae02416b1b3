"""The hardware that a study is given, and the workers that use it."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec

import psutil
import torch

from faultgraph.bench.errors import UsageError
from faultgraph.bench.execution.local import LocalWorkers
from faultgraph.bench.execution.worker import SharedState
from faultgraph.bench.execution.workers import InProcess, Workers
from faultgraph.bench.hardware.devices import available_device, parse_device
from faultgraph.bench.hardware.environment import usable_cores
from faultgraph.bench.study.plan import Plan

log = logging.getLogger(__name__)

MAX_JOBS = 1024
WORKER_BYTES = 3 << 29  # torch, the feature cache and a model of the papers' size
RUNS_PER_GPU = 4


@dataclass(frozen=True)
class Resources:
    """What a study may use. By default every GPU or else the CPU, and all cores as jobs or threads."""

    device: str | None = None
    jobs: int | None = None
    threads: int | None = None
    scheduler: str | None = None
    time_limit: float | None = None

    def __post_init__(self) -> None:
        for name, value, least in [("jobs", self.jobs, 0), ("threads", self.threads, 1)]:
            if value is not None and not least <= value <= MAX_JOBS:
                raise UsageError(f"{name}={value} is outside the range from {least} to {MAX_JOBS}.")
        if self.time_limit is not None and not self.time_limit > 0:
            raise UsageError(f"time_limit={self.time_limit:g} must be above 0 seconds.")
        if self.time_limit and self.jobs == 0:
            raise UsageError("A time limit stops a run's process, and jobs=0 has none; use jobs=1.")
        if self.scheduler and self.jobs is not None:
            raise UsageError(
                "jobs has no effect with a scheduler, where each worker takes one run at a time."
            )
        if self.scheduler and not find_spec("distributed"):
            raise UsageError("A scheduler needs faultgraph's cluster extra: pip install 'dask[distributed]'")

    def devices(self) -> list[str]:
        if self.scheduler:  # this machine's GPUs say nothing about the workers'
            return [str(parse_device(self.device or "cpu"))]
        device = available_device(self.device)
        if device.type == "cuda" and device.index is None:
            return [f"cuda:{index}" for index in range(torch.cuda.device_count())]
        return [str(device)]

    def share(self, runs: int) -> tuple[int, int]:
        """The jobs and threads for all `runs`, not just the missing ones, so that resuming changes none."""
        cores, devices = usable_cores(), self.devices()
        if self.jobs is None:
            fitting = psutil.virtual_memory().total // WORKER_BYTES
            wanted = cores if devices == ["cpu"] else RUNS_PER_GPU * len(devices)
            jobs = min(wanted, cores // (self.threads or 1), fitting)
        else:
            jobs = self.jobs
        jobs = max(1, min(jobs, runs))
        return jobs, self.threads or (1 if self.scheduler else max(1, cores // jobs))

    @contextmanager
    def workers(self, plan: Plan, runs: int, missing: int) -> Iterator[Workers]:
        jobs, threads = self.share(runs)
        jobs, devices = max(1, min(jobs, missing)), self.devices()
        models, methods = (
            {name: definition.packed() for name, definition in named.items()}
            for named in (plan.config.models.models, plan.config.models.methods)
        )
        shared = SharedState(
            plan.config.datasets, models, methods, plan.keys.harness, devices[0], threads, jobs
        )
        with ExitStack() as stack:
            workers: Workers
            if self.scheduler:
                from faultgraph.bench.execution.cluster import ClusterWorkers, connect

                client = stack.enter_context(connect(self.scheduler))
                shared.jobs = len(client.nthreads()) or 1
                if not client.nthreads():
                    log.warning("The scheduler has no worker yet; the study starts when one joins.")
                files = [file for each in [*models.values(), *methods.values()] for file in each.files()]
                workers = ClusterWorkers(shared, client, files, self.time_limit)
            elif self.jobs == 0:
                workers = InProcess(shared)
            else:
                workers = LocalWorkers(shared, devices, self.time_limit)
            yield stack.enter_context(closing(workers))
