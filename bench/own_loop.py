"""A study's samples as tensors, for those who train with a loop of their own."""

from typing import Any

import torch
from torch import Tensor

from faultgraph.bench.errors import UsageError
from faultgraph.bench.study.config import fitted_protocol, load_data
from faultgraph.bench.study.options import Reading, Signals, Treatment, parse
from faultgraph.bench.study.study import as_list
from faultgraph.bench.training.inputs import Inputs, prepare
from faultgraph.datasets.corruptions import Corruption, find_corruptions
from faultgraph.datasets.dataset import Dataset
from faultgraph.datasets.rigs import join_rigs
from faultgraph.datasets.samples import Samples
from faultgraph.datasets.splits import Protocol
from faultgraph.datasets.tasks import Task, make_tasks
from faultgraph.models.settings import settings_of, unknown_name


class TaskData:
    """One task. Each side is `(x, y)`: packed features `[samples, nodes, F]` and indices into `classes`."""

    def __init__(self, dataset: Dataset, task: Task, inputs: Inputs) -> None:
        self._dataset, self._task, self._inputs = dataset, task, inputs
        self.classes, self.train_on, self.test_on = dataset.classes, task.train_on, tuple(task.tests)
        self.domains = task.domains

    def train(self) -> tuple[Tensor, Tensor]:
        return self._features(self._task.train), torch.tensor(self._task.train_labels)

    def train_domains(self) -> Tensor:
        """Each training sample's index into `domains`."""
        return torch.tensor(self._task.train_domains)

    def validation(self) -> tuple[Tensor, Tensor]:
        return self._features(self._task.validation), torch.tensor(self._task.validation_labels)

    def unlabelled(self, name: str) -> Tensor:
        """The features of the samples that are given without labels for one of `test_on`."""
        self._require_test(name)
        if not self._task.unlabelled:
            raise UsageError("This task has no unlabelled samples; give load_tasks unlabelled=0.5.")
        return self._features(self._task.unlabelled[name])

    def test(
        self, name: str, snr_db: float | None = None, corruption: str | None = None
    ) -> tuple[Tensor, Tensor]:
        """One of `test_on`, with the very noise or other corruption that a study gives it."""
        self._require_test(name)
        samples, snrs = self._task.tests[name], [] if snr_db is None else [snr_db]
        found = find_corruptions([corruption] if corruption else [], snrs, self._dataset)
        if len(found) > 1 + len(snrs):
            raise UsageError(
                f"{corruption} stands for several corruptions; name one, such as {found[-1].label}."
            )
        return self._features(samples, found[-1] if found else None), torch.from_numpy(
            samples.labels(self._dataset)
        )

    def _require_test(self, name: str) -> None:
        if name not in self.test_on:
            raise UsageError(unknown_name("test set", name, self.test_on))

    def _features(self, samples: Samples, corruption: Corruption | None = None) -> Tensor:
        return prepare(self._dataset, samples, self._inputs, torch.device("cpu"), corruption).x.clone()


def load_tasks(data: Any, **settings: Any) -> list[TaskData]:
    """The tasks that `Study(data, **settings)` trains and tests on. Score predictions with `evaluate`."""
    known = [*settings_of(Protocol), *settings_of(Reading), "input", "sensors", "scaling"]
    if unknown := sorted(settings.keys() - set(known)):
        raise UsageError(unknown_name("setting", unknown[0], known))
    protocol, treatment = parse(Protocol(), settings), parse(Treatment(), settings)
    datasets = [load_data(source, settings, [protocol]) for source in as_list(data)]
    if len(datasets) != 1 and protocol.split != "rig":
        raise UsageError("load_tasks takes one data set, or several with split='rig'.")
    dataset = join_rigs(datasets) if protocol.split == "rig" else datasets[0]
    protocol = fitted_protocol(protocol, dataset, settings, [treatment.input])
    inputs = treatment.inputs(protocol, len(dataset.channels), parse(Signals(), settings).scaling)
    return [TaskData(dataset, task, inputs) for task in make_tasks(dataset, protocol)]
