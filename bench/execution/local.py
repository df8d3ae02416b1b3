"""Worker processes on this machine."""

import gc
import os
import re
import tempfile
from concurrent.futures import Future
from dataclasses import replace
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np
import torch
from loky import BrokenProcessPool, ProcessPoolExecutor
from threadpoolctl import threadpool_limits

from faultgraph.bench.execution import worker
from faultgraph.bench.execution.worker import Failure, Job, SharedState
from faultgraph.bench.execution.workers import Workers
from faultgraph.bench.hardware.memory import steady_allocator
from faultgraph.bench.hardware.processes import start_process
from faultgraph.bench.results.records import Record
from faultgraph.bench.training import progress

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class LocalWorkers(Workers):
    """One single-process pool per slot, so that a run that kills its process fails alone."""

    def __init__(self, shared: SharedState, devices: list[str], time_limit: float | None) -> None:
        super().__init__(shared, time_limit)
        self._devices = [devices[slot % len(devices)] for slot in range(shared.jobs)]
        self._file = tempfile.NamedTemporaryFile(prefix="faultgraph-")  # noqa: SIM115
        self._file.write(bytes(16 * shared.jobs))
        self._file.flush()
        self._clocks = np.memmap(self._file.name, np.float64, "r+", shape=(shared.jobs, 2))
        self._pools: dict[int, ProcessPoolExecutor] = {}
        self._received: dict[int, Future[None]] = {}
        self._slots: dict[Future[Any], int] = {}
        for slot in range(shared.jobs):
            self._pool(slot)

    def capacity(self) -> int:
        return len(self._devices)

    def submit(self, job: Job) -> Future[Any]:
        slot = min(set(range(self.capacity())) - set(self._slots.values()))
        try:
            pool = self._pool(slot)
            if isinstance(self._received[slot].exception(), FileNotFoundError):
                self._send(
                    slot
                )  # another command has dropped recordings from the cache; they now go by value
            future = pool.submit(worker.perform, self.study, job)
        except BrokenProcessPool:  # it died while idle, which is no fault of this job
            self._end(slot)
            future = self._pool(slot).submit(worker.perform, self.study, job)
        self._slots[future] = slot
        return future

    def outcome(self, future: Future[Any]) -> Record | Failure:
        slot = self._slots.pop(future)
        try:
            outcome = future.result()
        except BrokenProcessPool as error:
            self._end(slot)
            return Failure(_cause_of_death(error), str(error))
        if isinstance(outcome, Failure) and outcome.broken_gpu:
            self._end(slot)
        return outcome

    def elapsed(self, running: dict[Any, Job]) -> dict[Any, tuple[float, float]]:
        return {future: progress.elapsed(self._clocks[self._slots[future]]) for future in running}

    def stop(self, future: Future[Any]) -> None:
        self._end(self._slots.pop(future))

    def close(self) -> None:
        for slot in list(self._pools):
            self._end(slot)
        self._file.close()

    def _end(self, slot: int) -> None:
        self._pools.pop(slot).shutdown(kill_workers=True)
        self._clocks[slot] = 0

    def _pool(self, slot: int) -> ProcessPoolExecutor:
        if slot not in self._pools:
            self._pools[slot] = start_process()
            self._send(slot)
        return self._pools[slot]

    def _send(self, slot: int) -> None:
        # This pickler sends cached recordings as paths, so that all workers map the same memory.
        shared = bytes(ForkingPickler.dumps(replace(self.shared, device=self._devices[slot])))
        self._received[slot] = self._pools[slot].submit(_receive, self.study, shared, self._file.name, slot)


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


def _receive(study: str, packed: bytes, clocks: str, slot: int) -> None:
    shared = worker.studies[study] = ForkingPickler.loads(packed)
    progress.clock = np.asarray(np.memmap(clocks, np.float64, "r+")).reshape(-1, 2)[slot]
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(shared.threads)))  # for libraries yet to load
    threadpool_limits(shared.threads)
    steady_allocator()
    shared.import_files()  # a job that names one of their functions could not even be unpickled
    gc.freeze()  # the libraries' million objects live as long as the process
    if shared.device.startswith("cuda:"):
        torch.cuda.set_device(shared.device)
