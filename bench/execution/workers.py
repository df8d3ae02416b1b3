"""What every kind of workers does, and the kind that is this process itself."""

import logging
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from queue import Empty, SimpleQueue
from typing import Any

import torch

from faultgraph.bench.execution import worker
from faultgraph.bench.execution.worker import Failure, Job, SharedState
from faultgraph.bench.results.records import Record

log = logging.getLogger(__name__)

Finished = Iterator[tuple[Job, Record | Failure]]

# A job that is silent for this long is named, and again each time that its silence has doubled.
STALL_S = 30.0


class Workers:
    """Hands out jobs and watches them. A subclass has the processes, and gives a future for each job."""

    check_every_s = 0.5

    def __init__(self, shared: SharedState, time_limit: float | None = None) -> None:
        self.shared, self.time_limit, self.study = shared, time_limit, uuid.uuid4().hex
        self._named: dict[str, float] = {}

    def perform(self, jobs: Iterable[Job], alone: bool = False) -> Finished:
        """Yields each job once, as it ends. With `alone`, no two overlap."""
        waiting, checked = iter(jobs), time.monotonic()
        running: dict[Any, Job] = {}
        done: SimpleQueue[Any] = SimpleQueue()

        def feed() -> None:
            while len(running) < (1 if alone else self.capacity()) and (job := next(waiting, None)):
                running[future := self.submit(job)] = job
                future.add_done_callback(done.put)

        feed()
        while running:
            ended: list[tuple[Job, Record | Failure]] = []
            try:
                if (future := done.get(timeout=self.check_every_s)) in running:
                    ended.append((running.pop(future), self.outcome(future)))
            except Empty:
                pass
            if time.monotonic() - checked >= self.check_every_s:
                checked = time.monotonic()
                for future, (seconds, silence) in self.elapsed(running).items():
                    self.name_if_stalled(running[future], silence)
                    if self.time_limit and seconds > self.time_limit:
                        self.stop(future)
                        cause = f"it was stopped at the time limit of {self.time_limit:g} s"
                        ended.append((running.pop(future), Failure(cause, cause)))
            feed()
            yield from ended

    def name_if_stalled(self, job: Job, silence: float) -> None:
        if silence >= 2 * self._named.get(job.key, STALL_S / 2):
            self._named[job.key], fit = silence, job.fit
            run = f"{fit.model} on {fit.data} ({fit.task.train_on}, seed {fit.seed})"
            cure = (
                "" if self.time_limit else " --time-limit SECONDS fails such a run and lets the rest go on."
            )
            log.warning("%s has shown no progress for %d s.%s", run, silence, cure)

    def capacity(self) -> int:
        raise NotImplementedError

    def submit(self, job: Job) -> Any:
        raise NotImplementedError

    def outcome(self, future: Any) -> Record | Failure:
        raise NotImplementedError

    def elapsed(self, running: dict[Any, Job]) -> dict[Any, tuple[float, float]]:
        """The seconds since each future's job started, and since it last made progress."""
        raise NotImplementedError

    def stop(self, future: Any) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Stops whatever is still running."""


class InProcess(Workers):
    """Jobs in this process, for debuggers and profilers. A run that crashes takes the study with it."""

    def __init__(self, shared: SharedState) -> None:
        super().__init__(shared)
        self._threads, self._closed = torch.get_num_threads(), threading.Event()
        self._job: Job | None = None
        worker.studies[self.study] = shared
        threading.Thread(target=self._watch, daemon=True).start()

    def perform(self, jobs: Iterable[Job], alone: bool = False) -> Finished:
        for self._job in jobs:
            yield self._job, worker.perform(self.study, self._job)

    def close(self) -> None:
        self._closed.set()
        del worker.studies[self.study]
        torch.set_num_threads(self._threads)

    def _watch(self) -> None:
        while not self._closed.wait(self.check_every_s):
            if job := self._job:
                self.name_if_stalled(job, worker.current_job()[1][1])
