"""The side of a worker, local or remote: it gets the study's data and models once, then performs jobs."""

import pickle
import threading
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import torch

from faultgraph.bench.code.definitions import Definition, MadeHere, load_method, load_model
from faultgraph.bench.hardware.devices import synchronize, without_tf32
from faultgraph.bench.results.records import Record
from faultgraph.bench.study.keys import harness_digest
from faultgraph.bench.training import progress
from faultgraph.bench.training.fit import Context, Fit
from faultgraph.datasets.dataset import Dataset
from faultgraph.datasets.errors import DataError
from faultgraph.models.catalogue.opened_files import watching
from faultgraph.models.catalogue.user_files import import_file
from faultgraph.models.errors import ModelError, describe
from faultgraph.models.inputs.registry import find_input, list_inputs, register_input


class Job(Protocol):
    @property
    def key(self) -> str: ...

    @property
    def fit(self) -> Fit: ...

    def perform(self, context: Context) -> Record: ...


@dataclass(frozen=True)
class Failure:
    """Why a job failed. It was `impossible` if its settings were refused, and may leave a `broken_gpu`."""

    cause: str
    details: str = ""
    impossible: bool = False
    broken_gpu: bool = False


def _own_inputs() -> dict[str, MadeHere | bytes]:
    """The inputs that this program has registered. Those of a model's file come with its import."""
    kinds = {name: find_input(name) for name in list_inputs()}
    return {
        name: MadeHere(kind) for name, kind in kinds.items() if not kind.__module__.startswith("faultgraph")
    }


@dataclass
class SharedState:
    """What the jobs of one study share. `models` and `methods` are packed, and `root` is a Definition's."""

    datasets: dict[str, Dataset]
    models: dict[str, Definition[Any]]
    methods: dict[str, Definition[Any]]
    harness_digest: str
    device: str
    threads: int
    jobs: int
    root: str = ""
    inputs: dict[str, MadeHere | bytes] = field(default_factory=_own_inputs)
    _unpacked: dict[tuple[str, str], Definition[Any]] = field(default_factory=dict, init=False)

    def import_files(self) -> None:
        """Runs the files of all models and methods, since any may hold an input or a corruption."""
        for definition in [*self.models.values(), *self.methods.values()]:
            if isinstance(definition.address, str) and definition.owner:
                with suppress(ModelError):  # its own jobs report it
                    import_file(Path(self.root + str(definition.owner)))

    def context(self, fit: Fit) -> Context:
        if not self._unpacked and harness_digest() != self.harness_digest:
            raise ModelError(
                "A worker has another faultgraph than the study started with. "
                "Repeat the command; on a cluster, install the same faultgraph everywhere."
            )
        if fit.inputs.input not in list_inputs():
            self.import_files()
        if isinstance(pickled := self.inputs.pop(fit.inputs.input, None), bytes):
            register_input(fit.inputs.input)(pickle.loads(pickled))  # sent by the study's own process
        if (model := ("model", fit.model)) not in self._unpacked:
            self._unpacked[model] = self.models[fit.model].unpacked(load_model, self.root)
        if (method := ("method", fit.method)) not in self._unpacked:
            self._unpacked[method] = self.methods[fit.method].unpacked(load_method, self.root)
        code = self._unpacked[model], self._unpacked[method]
        return Context(self.datasets[fit.data], *code, torch.device(self.device), self.jobs)

    def source(self, fit: Fit) -> Path:
        """The file of the user's in which an error is most likely to lie."""
        owners = (
            self._unpacked[key].owner
            for key in [("model", fit.model), ("method", fit.method)]
            if key in self._unpacked
        )
        return next(filter(None, owners), Path())


studies: dict[str, SharedState] = {}
# Seeds and thread counts belong to the whole process, so a worker with several threads takes turns.
_turn = threading.Lock()
_current = [""]


def perform(study: str, job: Job) -> Record | Failure:
    shared = studies[study]
    with _turn, without_tf32():
        torch.set_num_threads(shared.threads)
        try:
            context = shared.context(job.fit)
            _current[0], progress.clock[:] = job.key, [time.time()] * 2
            with watching(context.model.owner or context.method.owner):
                record = job.perform(context)
            record.facts["reads"] = record.facts.get("reads", {}) | context.reads(job.fit)
            return record
        except (Exception, SystemExit) as error:
            ours, source = isinstance(error, ModelError | DataError), shared.source(job.fit)
            cause = " ".join((str(error) if ours else describe(error, source)).split())
            impossible = ours and error.__cause__ is None
            return Failure(cause, traceback.format_exc(), impossible, _is_broken(shared.device))
        finally:
            progress.clock[0] = 0


def current_job() -> tuple[str, tuple[float, float]]:
    """The key of the job in this process, with the seconds since its start and its last progress."""
    return _current[0], progress.elapsed(progress.clock)


def _is_broken(device: str) -> bool:
    """After a device-side assert, every call fails until the process ends."""
    try:
        synchronize(torch.device(device))
    except RuntimeError:
        return True
    return False
