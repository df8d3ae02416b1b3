"""The side of a worker, local or remote: it gets the study's data and models once, then performs jobs."""

import pickle
import threading
import traceback
from dataclasses import dataclass, field
from typing import Protocol

import torch

from faultgraph.bench.results.records import Record
from faultgraph.bench.study import code
from faultgraph.bench.training.setup import Context, Setup
from faultgraph.datasets.dataset import Dataset
from faultgraph.models.catalogue.registry import ModelSpec, find_model
from faultgraph.models.errors import ModelError


class Job(Protocol):
    @property
    def key(self) -> str: ...

    @property
    def setup(self) -> Setup: ...

    def perform(self, context: Context) -> Record: ...


@dataclass(frozen=True)
class Failure:
    """`impossible` marks a model that refused its settings, as against one that broke."""

    cause: str
    details: str = ""
    impossible: bool = False


@dataclass
class Parcel:
    """What the jobs of one study share. The digests are those that their keys were made from."""

    datasets: dict[str, Dataset]
    addresses: dict[str, str | bytes]
    model_digests: dict[str, str]
    harness_digest: str
    device: str
    threads: int
    jobs: int
    _specs: dict[str, ModelSpec] = field(default_factory=dict, init=False)

    def context(self, setup: Setup) -> Context:
        if setup.model not in self._specs:
            self._specs[setup.model] = self._load(setup.model)
        return Context(
            self.datasets[setup.data], self._specs[setup.model], torch.device(self.device), self.jobs
        )

    def _load(self, name: str) -> ModelSpec:
        address, unchanged = self.addresses[name], code.digest(code.harness_files()) == self.harness_digest
        if isinstance(address, bytes):
            spec: ModelSpec = pickle.loads(address)  # sent by the study's own process, never read from a file
        else:
            spec = find_model(address)
            unchanged &= code.digest(code.model_files(spec.file)) == self.model_digests[name]
        if not unchanged:
            raise ModelError(
                f"A worker has other code for {name} or faultgraph than the study started with. "
                "Repeat the command; on a cluster, install the same faultgraph everywhere."
            )
        return spec


parcels: dict[str, Parcel] = {}
# Seeds and thread counts belong to the whole process, so a worker with several threads takes turns.
_turn = threading.Lock()


def perform(study: str, job: Job) -> Record | Failure:
    parcel = parcels[study]
    with _turn:
        torch.set_num_threads(parcel.threads)
        try:
            return job.perform(parcel.context(job.setup))
        except (Exception, SystemExit) as error:
            impossible = isinstance(error, ModelError) and error.__cause__ is None
            summary = " ".join(str(error).split())[:500]
            cause = (
                summary
                if isinstance(error, ModelError)
                else f"{type(error).__name__}: {summary}".removesuffix(": ")
            )
            return Failure(cause, traceback.format_exc(), impossible)
