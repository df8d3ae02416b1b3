"""Tasks: a split's partitions, checked and cut into what one model trains on and is tested on."""

import math
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from faultgraph.datasets.copies import kept_apart
from faultgraph.datasets.dataset import Dataset
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.labels import told_labels, within_budget
from faultgraph.datasets.names import listing
from faultgraph.datasets.samples import Samples, overlapping
from faultgraph.datasets.splits import Partition, Protocol, Splitter

# Training samples overlap until a class has about this many, but at most fivefold.
ENOUGH_PER_CLASS = 40
MAX_OVERLAP = 5
MAX_TRAINING_SAMPLES = 10_000_000


@dataclass(frozen=True, eq=False)
class Task:
    """The samples that one model trains on and is tested on.

    An epoch draws `epoch_samples` from `train`, which under a budget holds fewer. `validation` is empty with
    one label a class. Training must read `train_labels` and `validation_labels`, of which some may be wrong
    on purpose. `train_domains` has each training sample's index into `domains`, its conditions or rigs.
    `unlabelled` has the samples that are given without labels for each test, if any are. `notes` tell a
    reader what the split had to do.
    """

    train_on: str
    train: Samples
    validation: Samples
    tests: dict[str, Samples]
    stride: int
    epoch_samples: int
    train_labels: NDArray[np.int64]
    validation_labels: NDArray[np.int64]
    domains: tuple[str, ...]
    train_domains: NDArray[np.int64]
    unlabelled: dict[str, Samples]
    notes: tuple[str, ...] = ()


def make_tasks(dataset: Dataset, protocol: Protocol) -> list[Task]:
    """The tasks of a protocol. Recordings are split first and cut later, so no point lies on two sides."""
    if len(dataset.classes) < 2:
        raise DataError(f"{dataset.name} has only the class {dataset.classes[0]}; a diagnosis needs two.")
    return [make_task(dataset, partition, protocol) for partition in Splitter(dataset, protocol).partitions()]


def make_task(dataset: Dataset, partition: Partition, protocol: Protocol) -> Task:
    """The task of one partition, once that is checked."""
    partition, unlabelled = _with_final_tests(dataset, partition, protocol)
    if protocol.split != "rig":
        _require_every_class(dataset, partition, protocol)
    partition = _without_copies(dataset, partition)
    length = protocol.sample_length
    typical = float(np.median(np.unique(partition.train.labels(dataset), return_counts=True)[1]))
    stride = protocol.stride or length // min(MAX_OVERLAP, math.ceil(ENOUGH_PER_CLASS / typical))
    if len(partition.train) * length // stride > MAX_TRAINING_SAMPLES:
        raise DataError(
            f"stride={stride} gives over {MAX_TRAINING_SAMPLES:,} training samples; raise stride."
        )

    def cut(disjoint: Samples) -> Samples:
        return disjoint if stride == length else overlapping(disjoint, stride)

    train = cut(partition.train)
    epoch_samples = len(train)
    if protocol.budget or protocol.class_budget:
        partition = within_budget(dataset, partition, protocol)
        train, stride = partition.train, length
    return Task(
        partition.train_on,
        train,
        partition.validation,
        partition.tests,
        stride,
        epoch_samples,
        told_labels(dataset, train, partition.train, protocol),
        told_labels(dataset, partition.validation, partition.validation, protocol),
        *_domains(dataset, train, protocol),
        {name: _shuffled(dataset, cut(given)) for name, given in unlabelled.items()},
        partition.notes,
    )


def _with_final_tests(
    dataset: Dataset, partition: Partition, protocol: Protocol
) -> tuple[Partition, dict[str, Samples]]:
    """`partition` with only the samples that are scored in its tests, and the unlabelled ones of each."""
    tests, unlabelled, notes = dict(partition.tests), {}, partition.notes
    for name in tests:
        if protocol.unlabelled:
            given, tests[name] = _set_aside(dataset, tests[name], protocol.unlabelled)
            unlabelled[name] = kept_apart(dataset, given, tests[name])
            if not len(unlabelled[name]):
                raise DataError(
                    f"unlabelled={protocol.unlabelled:g} leaves no unlabelled sample of {name}; "
                    "raise it, or lower window or nodes."
                )
        if protocol.split == "rig":  # only now, so that no label has chosen the unlabelled samples
            tests[name], notes = _with_known_classes(dataset, partition.train, tests[name])
    return replace(partition, tests=tests, notes=notes), unlabelled


def _without_copies(dataset: Dataset, partition: Partition) -> Partition:
    tested = Samples.join(partition.tests.values())
    train, validation = (
        kept_apart(dataset, side, tested) for side in (partition.train, partition.validation)
    )
    if not (count := len(partition.train) + len(partition.validation) - len(train) - len(validation)):
        return partition
    note = f"{count} samples of the training side repeat or overlap test rows, and are left out."
    if lost := set(partition.train.labels(dataset)) - set(train.labels(dataset)):
        raise DataError(
            f"Every training row of class {dataset.classes[min(lost)]} repeats or overlaps a test row."
        )
    return replace(partition, train=train, validation=validation, notes=(*partition.notes, note))


def _set_aside(dataset: Dataset, target: Samples, share: float) -> tuple[Samples, Samples]:
    """The first `share` of each recording's samples, and the rest. No label is read."""
    target = target[np.lexsort((target.starts, target.recordings))]
    _, first, owner, counts = np.unique(target.recordings, True, True, True)
    wanted = np.clip(np.floor(share * counts + 0.5), 1, counts - 1)
    # Recordings of one sample cannot be divided, so a share of them is given whole, chosen by their content.
    single = np.flatnonzero(counts == 1)
    by_content = single[np.argsort(target.ids(dataset)[first[single]])]
    wanted[by_content[: min(int(share * len(single) + 0.5), len(single) - 1)]] = 1
    given = np.arange(len(target)) - first[owner] < wanted[owner]
    return target[given], target[~given]


def _shuffled(dataset: Dataset, samples: Samples) -> Samples:
    """An order that depends on the signals alone, since the order of files often follows their classes."""
    _, by_content = np.unique(samples.ids(dataset), return_index=True)
    return samples[np.random.default_rng(0).permutation(by_content)]


def _domains(
    dataset: Dataset, train: Samples, protocol: Protocol
) -> tuple[tuple[str, ...], NDArray[np.int64]]:
    used, rows = np.unique(train.recordings, return_inverse=True)
    names, index = np.unique([protocol.domain_of(dataset.recordings[i]) for i in used], return_inverse=True)
    return tuple(names.tolist()), index[rows]


def _with_known_classes(dataset: Dataset, train: Samples, test: Samples) -> tuple[Samples, tuple[str, ...]]:
    """A held-out rig's samples of the classes that training has, and notes that name the classes left out."""
    rig = dataset.recordings[test.recordings[0]].rig
    known, held = ({dataset.classes[i] for i in np.unique(side.labels(dataset))} for side in (train, test))
    rigs = Counter(label for label, _ in {(r.label, r.rig) for r in dataset.recordings})
    if len(known) < 2 or not known & held or sum(count > 1 for count in rigs.values()) < 2:
        raise DataError(
            f"The rig {rig} has the classes {listing(sorted(held))}, and the others have "
            f"{listing(sorted(known))}. Classes are joined by name, and rigs must have two in common: "
            "use each set's :fault task, or rename them with the setting classes."
        )
    reasons = {"which has no recording of it": known - held, "as no other rig has it": held - known}
    notes = tuple(
        f"Class {label} is left out of the test on {rig}, {reason}."
        for reason, labels in reasons.items()
        for label in sorted(labels)
    )
    return test[np.isin(test.labels(dataset), train.labels(dataset))], notes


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
