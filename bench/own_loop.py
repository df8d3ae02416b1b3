"""A study's samples as tensors, for those who train with a loop of their own."""

from typing import Any

import torch
from torch import Tensor

from faultgraph.bench.errors import UsageError
from faultgraph.bench.study.options import Reading, Signals, Treatment, pick
from faultgraph.bench.study.sources import load_data
from faultgraph.bench.training.inputs import Inputs, prepare
from faultgraph.datasets.dataset import Dataset
from faultgraph.datasets.samples import Samples
from faultgraph.datasets.splits import Protocol
from faultgraph.datasets.tasks import Task, make_tasks
from faultgraph.models.settings import settings_of, unknown_name


class TaskData:
    """One task. Each side is `(x, y)`: packed features `[samples, nodes, F]` and indices into `classes`."""

    def __init__(self, dataset: Dataset, task: Task, inputs: Inputs) -> None:
        self._dataset, self._task, self._inputs = dataset, task, inputs
        self.classes, self.train_on, self.test_on = dataset.classes, task.train_on, tuple(task.tests)

    def train(self) -> tuple[Tensor, Tensor]:
        return self._side(self._task.train)

    def validation(self) -> tuple[Tensor, Tensor]:
        return self._side(self._task.validation)

    def test(self, name: str, snr_db: float | None = None) -> tuple[Tensor, Tensor]:
        """One of `test_on`, with the very noise that a study adds at `snr_db`."""
        if name not in self.test_on:
            raise UsageError(unknown_name("test set", name, self.test_on))
        return self._side(self._task.tests[name], snr_db)

    def _side(self, samples: Samples, snr_db: float | None = None) -> tuple[Tensor, Tensor]:
        examples = prepare(self._dataset, samples, self._inputs, torch.device("cpu"), snr_db)
        return examples.x.clone(), examples.y


def load_tasks(data: Any, **settings: Any) -> list[TaskData]:
    """The tasks that `Study(data, **settings)` trains and tests on. Score predictions with `evaluate`."""
    known = [*settings_of(Protocol), *settings_of(Reading), "input", "sensors", "scaling"]
    for key in settings.keys() - set(known):
        raise UsageError(unknown_name("setting", key, known))
    protocol, treatment = Protocol(**pick(Protocol, settings)), Treatment(**pick(Treatment, settings))
    dataset = load_data(data, settings, protocol.sample_length)
    inputs = treatment.inputs(dataset, protocol, Signals(**pick(Signals, settings)))
    return [TaskData(dataset, task, inputs) for task in make_tasks(dataset, protocol)]
