"""What every kind of workers offers, and the kind that is this process itself."""

import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

import torch

from faultgraph.bench.execution import worker
from faultgraph.bench.execution.worker import Failure, Job, Parcel
from faultgraph.bench.results.records import Record

Finished = Iterator[tuple[Job, Record | Failure]]


class Workers(ABC):
    def __init__(self, parcel: Parcel) -> None:
        self.parcel, self.study = parcel, uuid.uuid4().hex

    @abstractmethod
    def perform(self, jobs: Iterable[Job], alone: bool = False) -> Finished:
        """Yields each job once, as it ends. With `alone`, no two overlap."""

    @abstractmethod
    def close(self) -> None:
        """Stops whatever is still running."""


class InProcess(Workers):
    """For debuggers and profilers. A run that crashes the interpreter takes the study with it."""

    def __init__(self, parcel: Parcel) -> None:
        super().__init__(parcel)
        self._threads = torch.get_num_threads()
        worker.parcels[self.study] = parcel

    def perform(self, jobs: Iterable[Job], alone: bool = False) -> Finished:
        return ((job, worker.perform(self.study, job)) for job in jobs)

    def close(self) -> None:
        del worker.parcels[self.study]
        torch.set_num_threads(self._threads)
