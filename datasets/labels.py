"""Harder training sides: few labels, unequal numbers of them, and wrong ones."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from faultgraph.datasets.classes import find_classes
from faultgraph.datasets.dataset import Dataset
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.samples import Samples
from faultgraph.datasets.splits import Partition, Protocol


def within_budget(dataset: Dataset, partition: Partition, protocol: Protocol) -> Partition:
    """`partition` with only each class's budget of disjoint samples, about a quarter of them to validate."""
    rng = np.random.default_rng(protocol.split_seed)
    train = partition.train[rng.permutation(len(partition.train))]
    validation = partition.validation[rng.permutation(len(partition.validation))]
    train_labels, validation_labels = train.labels(dataset), validation.labels(dataset)
    own = _class_budgets(dataset, protocol)
    chosen_train, chosen_validation = [], []
    for index, label in enumerate(dataset.classes):
        to_fit, to_choose = train[train_labels == index], validation[validation_labels == index]
        if len(to_fit) and (budget := own.get(label, protocol.budget)):
            if budget > (available := len(to_fit) + len(to_choose)):
                setting = "class_budget" if label in own else "budget"
                raise DataError(
                    f"{setting}={budget} is more than the {available} disjoint samples of class {label} "
                    f"on the training side of {partition.train_on}; lower {setting}, window or nodes."
                )
            held = max(min(max(1, budget // 4), len(to_choose), budget - 1), budget - len(to_fit))
            to_fit, to_choose = to_fit[: budget - held], to_choose[:held]
        chosen_train.append(to_fit)
        chosen_validation.append(to_choose)
    return replace(partition, train=Samples.join(chosen_train), validation=Samples.join(chosen_validation))


def _class_budgets(dataset: Dataset, protocol: Protocol) -> dict[str, int]:
    given = protocol.class_budget or {}
    pairs = given.items() if isinstance(given, dict) else [text.rpartition(":")[::2] for text in given]
    budgets: dict[str, int] = {}
    for pattern, count in pairs:
        if not pattern or not str(count).strip().isdecimal() or int(count) < 1:
            raise DataError(
                f"class_budget takes classes with at least 1 label each, as in {dataset.classes[0]}:5; "
                f"got {f'{pattern}:{count}'.removeprefix(':')}."
            )
        budgets |= dict.fromkeys(find_classes(dataset, pattern), int(count))
    return budgets


def told_labels(
    dataset: Dataset, samples: Samples, disjoint: Samples, protocol: Protocol
) -> NDArray[np.int64]:
    """The labels that training is given for `samples`, which were cut from `disjoint`.

    A share of the disjoint samples get another class at random. An overlapping sample takes the label of the
    one that holds its middle, or the right label would come back with the next cut of the same points.
    """
    if not protocol.wrong_labels or not len(samples):
        return samples.labels(dataset)
    labels, classes = disjoint.labels(dataset), len(dataset.classes)
    rng = np.random.default_rng([protocol.split_seed, int(disjoint.ids(dataset).min())])
    # The classes take turns by their size, so each loses about the same share.
    turn = np.empty(len(labels))
    for index, count in enumerate(np.bincount(labels)):
        turn[labels == index] = (rng.permutation(count) + rng.random()) / max(count, 1)
    others = (labels + rng.integers(1, classes, len(labels))) % classes
    wrong = np.argsort(turn)[: int(protocol.wrong_labels * len(labels) + 0.5)]
    labels[wrong] = others[wrong]
    starts = (disjoint.recordings << 40) + disjoint.starts
    middles = (samples.recordings << 40) + samples.starts + samples.length // 2
    order = np.argsort(starts)
    return labels[order[np.searchsorted(starts[order], middles, "right") - 1]]
