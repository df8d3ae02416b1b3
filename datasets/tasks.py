"""Tasks: a split's partitions, checked and cut into what one model trains on and is tested on."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
import xxhash

from faultgraph.datasets.copies import shared_signals
from faultgraph.datasets.dataset import Dataset
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.samples import Samples, overlapping
from faultgraph.datasets.splits import Partition, Protocol, Splitter

# Training samples overlap until a class has about this many, but at most fivefold.
ENOUGH_PER_CLASS = 40
MAX_OVERLAP = 5
MAX_TRAINING_SAMPLES = 10_000_000


@dataclass(frozen=True, eq=False)
class Task:
    """One model's data. An epoch draws `epoch_samples` from `train`, which under a budget holds fewer."""

    train_on: str
    train: Samples
    validation: Samples
    tests: dict[str, Samples]
    stride: int
    epoch_samples: int

    def digest(self, dataset: Dataset) -> str:
        """Covers the content and label of every sample, and nothing else of the data set."""
        about = (dataset.classes, dataset.sample_rate, list(self.tests), self.stride, self.epoch_samples)
        digest = xxhash.xxh3_128(repr(about).encode())
        for side in [self.train, self.validation, *self.tests.values()]:
            digest.update(b"side" + side.ids(dataset).tobytes() + side.labels(dataset).tobytes())
        return digest.hexdigest()


def make_tasks(dataset: Dataset, protocol: Protocol) -> list[Task]:
    """Splits first, then cuts. No raw point lies on two sides of a task, and each side has every class."""
    if len(dataset.classes) < 2:
        raise DataError(f"{dataset.name} has only the class {dataset.classes[0]}; a diagnosis needs two.")
    return [_task(dataset, partition, protocol) for partition in Splitter(dataset, protocol).partitions()]


def _task(dataset: Dataset, partition: Partition, protocol: Protocol) -> Task:
    _require_every_class(dataset, partition, protocol)
    _require_no_shared_signal(dataset, partition)
    length = protocol.sample_length
    typical = float(np.median(np.bincount(partition.train.labels(dataset))))
    stride = protocol.stride or length // min(MAX_OVERLAP, math.ceil(ENOUGH_PER_CLASS / typical))
    if len(partition.train) * length // stride > MAX_TRAINING_SAMPLES:
        raise DataError(
            f"stride={stride} gives over {MAX_TRAINING_SAMPLES:,} training samples; raise stride."
        )
    train = partition.train if stride == length else overlapping(partition.train, stride)
    validation, epoch_samples = partition.validation, len(train)
    if protocol.budget:
        train, validation = _within_budget(dataset, partition, protocol.budget, protocol.split_seed)
        stride = length
    return Task(partition.train_on, train, validation, partition.tests, stride, epoch_samples)


def _within_budget(dataset: Dataset, partition: Partition, budget: int, seed: int) -> tuple[Samples, Samples]:
    """`budget` disjoint samples per class, about a quarter of them for validation."""
    rng = np.random.default_rng(seed)
    train = partition.train[rng.permutation(len(partition.train))]
    validation = partition.validation[rng.permutation(len(partition.validation))]
    train_labels, validation_labels = train.labels(dataset), validation.labels(dataset)
    chosen_train, chosen_validation = [], []
    for index, label in enumerate(dataset.classes):
        to_fit, to_choose = train[train_labels == index], validation[validation_labels == index]
        if budget > len(to_fit) + len(to_choose):
            raise DataError(
                f"budget={budget} is more than the {len(to_fit) + len(to_choose)} disjoint samples of class "
                f"{label} on the training side of {partition.train_on}; lower budget, window or nodes."
            )
        held = max(min(max(1, budget // 4), len(to_choose)), budget - len(to_fit))
        chosen_train.append(to_fit[: budget - held])
        chosen_validation.append(to_choose[:held])
    return Samples.join(chosen_train), Samples.join(chosen_validation)


def _require_every_class(dataset: Dataset, partition: Partition, protocol: Protocol) -> None:
    sides = {f"training side ({partition.train_on})": partition.train}
    sides |= {f"test side ({name})": samples for name, samples in partition.tests.items()}
    for side, samples in sides.items():
        counts = np.bincount(samples.labels(dataset), minlength=len(dataset.classes))
        if missing := [label for label, count in zip(dataset.classes, counts, strict=True) if not count]:
            raise DataError(
                f"With split={protocol.split}, the {side} of {dataset.name} has no sample of "
                f"{', '.join(missing)}. Keep the conditions that have every class (--set conditions=A,B), "
                "or pool them (--split time --set pooled=true); if recordings are short, lower nodes."
            )


def _require_no_shared_signal(dataset: Dataset, partition: Partition) -> None:
    """One signal in two files, whole or in part, would be tested on after being trained on."""
    known = {*partition.train.recordings.tolist(), *partition.validation.recordings.tolist()}
    tested = {index for samples in partition.tests.values() for index in samples.recordings.tolist()}
    for copies in shared_signals(dataset):
        for first, second in product(sorted(known & copies), sorted(tested & copies)):
            if first != second:
                raise DataError(
                    f"{dataset.recordings[first].name} and {dataset.recordings[second].name} hold the same "
                    "signal, whole or in part, which would be both trained and tested on. "
                    "Remove one of them, or give the uncut recording in place of overlapping pieces."
                )
