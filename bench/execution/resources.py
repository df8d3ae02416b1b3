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
from faultgraph.bench.execution.worker import Parcel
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
    """Unset, `device` is every visible GPU or else the CPU, and `jobs` times `threads` fills the cores."""

    device: str | None = None
    jobs: int | None = None
    threads: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        for name, value, least in [("jobs", self.jobs, 0), ("threads", self.threads, 1)]:
            if value is not None and not least <= value <= MAX_JOBS:
                raise UsageError(f"{name}={value} is outside the range from {least} to {MAX_JOBS}.")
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
        """Jobs and threads. They follow from all `runs`, not the missing ones, so resuming changes none."""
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
        addresses = {name: model.address for name, model in plan.models.items()}
        digests = {name: model.digest for name, model in plan.models.items()}
        parcel = Parcel(plan.datasets, addresses, digests, plan.harness_digest, devices[0], threads, jobs)
        with ExitStack() as stack:
            workers: Workers
            if self.scheduler:
                from faultgraph.bench.execution.cluster import ClusterWorkers, connect

                client = stack.enter_context(connect(self.scheduler))
                parcel.jobs = len(client.nthreads()) or 1
                if not client.nthreads():
                    log.warning("The scheduler has no worker yet; the study starts when one joins.")
                workers = ClusterWorkers(parcel, client, [f for m in plan.models.values() for f in m.files])
            elif self.jobs == 0:
                workers = InProcess(parcel)
            else:
                workers = LocalWorkers(parcel, devices, jobs)
            yield stack.enter_context(closing(workers))
