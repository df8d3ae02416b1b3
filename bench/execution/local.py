"""Worker processes on this machine."""

import os
import re
from collections.abc import Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from multiprocessing.reduction import ForkingPickler

import torch
from loky import BrokenProcessPool, ProcessPoolExecutor
from threadpoolctl import threadpool_limits

from faultgraph.bench.execution import worker
from faultgraph.bench.execution.head_start import take_process
from faultgraph.bench.execution.worker import Failure, Job, Parcel
from faultgraph.bench.execution.workers import Finished, Workers
from faultgraph.bench.hardware.memory import steady_allocator
from faultgraph.bench.results.records import Record

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class LocalWorkers(Workers):
    """One single-process pool per slot, so that a run that kills its process fails alone."""

    def __init__(self, parcel: Parcel, devices: list[str], slots: int) -> None:
        super().__init__(parcel)
        self._devices = [devices[slot % len(devices)] for slot in range(slots)]
        self._pools: dict[int, ProcessPoolExecutor] = {}
        for slot in range(slots):
            self._pool(slot)

    def perform(self, jobs: Iterable[Job], alone: bool = False) -> Finished:
        waiting = iter(jobs)
        running: dict[Future[Record | Failure], tuple[int, Job]] = {}

        def feed(slot: int) -> None:
            if job := next(waiting, None):
                running[self._submit(slot, job)] = slot, job

        for slot in range(1 if alone else len(self._devices)):
            feed(slot)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                slot, job = running.pop(future)
                try:
                    outcome = future.result()
                except BrokenProcessPool as error:
                    self._pools.pop(slot).shutdown(kill_workers=True)
                    outcome = Failure(_cause_of_death(error), str(error))
                feed(slot)
                yield job, outcome

    def close(self) -> None:
        for pool in self._pools.values():
            pool.shutdown(kill_workers=True)

    def _submit(self, slot: int, job: Job) -> Future[Record | Failure]:
        try:
            return self._pool(slot).submit(worker.perform, self.study, job)
        except BrokenProcessPool:  # it died while idle, which is no fault of this job
            self._pools.pop(slot).shutdown(kill_workers=True)
            return self._pool(slot).submit(worker.perform, self.study, job)

    def _pool(self, slot: int) -> ProcessPoolExecutor:
        if slot not in self._pools:
            pool = self._pools[slot] = take_process()
            # This pickler sends cached recordings as paths, so that all workers map the same memory.
            parcel = ForkingPickler.dumps(replace(self.parcel, device=self._devices[slot]))
            pool.submit(_receive, self.study, bytes(parcel))
        return self._pools[slot]


def _cause_of_death(error: BrokenProcessPool) -> str:
    """loky gives the exit status in its message only, as in {SIGKILL(-9)} or {EXIT(1)}."""
    found = re.search(r"\{(\w+)\((-?\d+)\)", str(error))
    if not found:
        return "its process died"
    name, status = found.groups()
    if name == "SIGKILL":
        return "its process died of SIGKILL, most likely for lack of memory"
    return (
        f"its process died of {name}"
        if name.startswith("SIG")
        else f"its process died with exit status {status}"
    )


def _receive(study: str, packed: bytes) -> None:
    parcel = worker.parcels[study] = ForkingPickler.loads(packed)
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(parcel.threads)))  # for libraries yet to load
    threadpool_limits(parcel.threads)
    steady_allocator()
    if parcel.device.startswith("cuda:"):
        torch.cuda.set_device(parcel.device)
