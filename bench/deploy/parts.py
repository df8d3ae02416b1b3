"""Letting a saved model learn from every part under every condition, and saying what its score held out.

A study may hold out whole recordings, and with them a part. A recording that names no specimen may be of any
part, and so counts as one of its own.
"""

from dataclasses import replace

import numpy as np

from faultgraph.bench.tables.text import count
from faultgraph.datasets.dataset import Dataset, LabelledRecording
from faultgraph.datasets.samples import Samples
from faultgraph.datasets.splits import Protocol
from faultgraph.datasets.tasks import Task


def _part(recording: LabelledRecording) -> str:
    return repr(
        (recording.condition, recording.label, recording.subclass, recording.specimen or recording.digest)
    )


def unlearned(dataset: Dataset, train: Samples) -> list[str]:
    """The names of the recordings of whose part, in their class and condition, `train` has no sample."""
    learned = {_part(dataset.recordings[index]) for index in np.unique(train.recordings)}
    return [recording.name for recording in dataset.recordings if _part(recording) not in learned]


def split_by_part(dataset: Dataset) -> Dataset:
    """The data set with each part as a subclass, which a split divides by itself."""
    return replace(dataset, recordings=tuple(replace(r, subclass=_part(r)) for r in dataset.recordings))


def with_all_samples(dataset: Dataset, task: Task) -> Task:
    """The task that also trains on its validation and test samples, for parts too short to divide."""
    train = Samples.join([task.train, task.validation, *task.tests.values()])
    domains = np.array(
        [task.domains.index(dataset.recordings[index].condition) for index in train.recordings]
    )
    return replace(
        task, train=train, epoch_samples=len(train), train_labels=train.labels(dataset), train_domains=domains
    )


def describe_test(dataset: Dataset, task: Task, protocol: Protocol) -> str:
    """What the test samples are, and what a score on them does not tell."""
    if protocol.split == "random":
        return "Held out were samples at random, between training samples, which is optimistic."
    tested = np.unique(Samples.join(task.tests.values()).recordings)
    ends = int(np.isin(tested, task.train.recordings).sum())
    whole = count(len(tested) - ends, "whole recording")
    kinds = [f"the ends of {count(ends, 'recording')}"] * bool(ends) + [whole] * (ends < len(tested))
    known = "" if unlearned(dataset, task.train) else ", of parts and conditions that it learned"
    return f"Held out: {' and '.join(kinds)}{known}. Other parts and conditions may score far lower."
