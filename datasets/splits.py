"""The five splits. They share out disjoint samples; only afterwards is the training side cut with overlap."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Le, Lt
from numpy.typing import NDArray

from faultgraph.datasets.dataset import Dataset
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.resampling import GAP
from faultgraph.datasets.samples import Samples, disjoint_samples

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Protocol:
    """Which samples a model trains on and is tested on. docs/evaluation.md explains each setting."""

    split: Literal["time", "condition", "transfer", "specimen", "random"] = "time"
    window: Annotated[int, Ge(32), Le(65_536)] = 1024
    nodes: Annotated[int, Ge(1), Le(1024)] = 10
    pooled: bool | None = None
    folds: Annotated[int, Ge(2), Le(100)] | None = None
    stride: Annotated[int, Ge(1), Le(2**40)] | None = None
    budget: Annotated[int, Ge(1)] | None = None
    split_seed: Annotated[int, Ge(0)] = 0
    class_budget: dict[str, int] | tuple[str, ...] | None = field(default=None, hash=False)
    wrong_labels: Annotated[float, Ge(0), Lt(1)] = 0.0
    unlabelled: Annotated[float, Ge(0), Lt(1)] = 0.0

    @property
    def sample_length(self) -> int:
        return self.nodes * self.window


@dataclass(frozen=True, eq=False)
class Partition:
    """Disjoint samples for one trained model. Partitions with equal names are folds of one result."""

    train_on: str
    train: Samples
    validation: Samples
    tests: dict[str, Samples]
    notes: tuple[str, ...] = ()


Units = list[Samples]


class Splitter:
    """Splits group by group: the recordings of one class under one condition, in their order."""

    def __init__(self, dataset: Dataset, protocol: Protocol) -> None:
        self.dataset, self.protocol = dataset, protocol
        self.groups: dict[tuple[str, str], list[int]] = defaultdict(list)
        seen: dict[tuple[str, str, str], str] = {}
        for index, r in enumerate(dataset.recordings):
            if original := seen.get((r.condition, r.label, r.digest)):
                log.warning("%s is a copy of %s, and is left out.", r.name, original)
            else:
                seen[r.condition, r.label, r.digest] = r.name
                self.groups[r.condition, r.label].append(index)

    def partitions(self) -> list[Partition]:
        split, folds = self.protocol.split, self.protocol.folds
        if split in ("condition", "transfer"):
            if folds:
                raise DataError(
                    f"folds={folds} has no effect on split={split}, which tests every sample once."
                )
            if len(self.dataset.conditions) < 2:
                raise DataError(
                    f"split={split} needs at least 2 conditions, and {self.dataset.name} has 1; "
                    "use split=time, or give the recordings conditions."
                )
        by_name: dict[str, Callable[[], Iterator[Partition]]] = {
            "time": self._within_conditions,
            "random": self._within_conditions,
            "condition": self._leave_condition_out,
            "transfer": self._transfer,
            "specimen": self._leave_specimens_out,
        }
        return list(by_name[split]())

    def _within_conditions(self) -> Iterator[Partition]:
        for name, conditions in self._scopes(pooled=bool(self.protocol.pooled)).items():
            groups = [self._units(group, least=3) for group in self._groups(conditions)]
            for fold in range(self.protocol.folds or 1):
                sides = [self._three_ways(units, fold) for units in groups]
                train, validation, test = (Samples.join(side) for side in zip(*sides, strict=True))
                yield Partition(name, train, validation, {name: test})

    def _leave_condition_out(self) -> Iterator[Partition]:
        for held_out in self.dataset.conditions:
            train, validation = self._two_ways(self._groups(self._others(held_out)))
            name = "all" if self.protocol.pooled else held_out
            yield Partition("others", train, validation, {name: self._whole(self._groups([held_out]))})

    def _transfer(self) -> Iterator[Partition]:
        for source in self.dataset.conditions:
            others = self._others(source)
            targets = {"others": others} if self.protocol.pooled else {other: [other] for other in others}
            tests = {name: self._whole(self._groups(conditions)) for name, conditions in targets.items()}
            yield Partition(source, *self._two_ways(self._groups([source])), tests)

    def _leave_specimens_out(self) -> Iterator[Partition]:
        fold_of = _specimen_folds(self.dataset, self.protocol.folds)
        for name, conditions in self._scopes(pooled=self.protocol.pooled is not False).items():
            for fold in range(fold_of.max() + 1):
                groups = self._groups(conditions)
                known = [[i for i in group if fold_of[i] != fold] for group in groups]
                unseen = [[i for i in group if fold_of[i] == fold] for group in groups]
                test_on = f"fold {fold + 1}" if name == "all" else f"{name} fold {fold + 1}"
                yield Partition("others", *self._two_ways(known), {test_on: self._whole(unseen)})

    def _scopes(self, pooled: bool) -> dict[str, list[str]]:
        conditions = list(self.dataset.conditions)
        return {"all": conditions} if pooled else {condition: [condition] for condition in conditions}

    def _others(self, condition: str) -> list[str]:
        return [other for other in self.dataset.conditions if other != condition]

    def _groups(self, conditions: list[str]) -> list[list[int]]:
        keys = [(condition, label) for condition in conditions for label in self.dataset.classes]
        return [self.groups[key] for key in keys if key in self.groups]

    def _samples(self, index: int) -> Samples:
        recording, length = self.dataset.recordings[index], self.protocol.sample_length
        if recording.length < length:
            raise DataError(
                f"{recording.name} has {recording.length} points, and one sample needs {length}; "
                "lower window or nodes."
            )
        return disjoint_samples(self.dataset, index, length, GAP if self.dataset.band_limited else 0)

    def _whole(self, groups: list[list[int]]) -> Samples:
        nothing = Samples(np.empty(0, np.int64), np.empty(0, np.int64), self.protocol.sample_length)
        return Samples.join([nothing, *(self._samples(index) for group in groups for index in group)])

    def _units(self, group: list[int], least: int) -> Units:
        """What moves between the sides as one: whole recordings where there are several, else samples."""
        units = [self._samples(index) for index in group]
        first, folds = self.dataset.recordings[group[0]], self.protocol.folds
        where = f"Class {first.label} under condition {first.condition}"
        if (count := sum(map(len, units))) < least:
            raise DataError(
                f"{where} gives {count} samples of {self.protocol.sample_length} points, and "
                f"split={self.protocol.split} needs {least}; lower window or nodes, or record for longer."
            )
        if self.protocol.split == "random":
            units = _singles(Samples.join(units))
            identity = int(units[0].ids(self.dataset)[0])
            order = np.random.default_rng([self.protocol.split_seed, identity]).permutation(len(units))
            units = [units[i] for i in order]
        elif len(units) == 1:
            units = _singles(units[0])
        if folds and self.protocol.split != "specimen" and folds > len(units):
            raise DataError(
                f"{where} has {len(units)} parts to hold out, too few for folds={folds}; lower folds."
            )
        return units

    def _three_ways(self, units: Units, fold: int) -> tuple[Samples, Samples, Samples]:
        if self.protocol.folds:
            first, stop = (len(units) * f // self.protocol.folds for f in (fold, fold + 1))
        else:
            first, stop = len(units) - _share(units, 1 / 5), len(units)
        # Rotated, so that validation is always the block just before the test block.
        return *_hold_out_end(units[stop:] + units[:first], 1 / 4), Samples.join(units[first:stop])

    def _two_ways(self, groups: list[list[int]]) -> tuple[Samples, Samples]:
        sides = [_hold_out_end(self._units(group, least=2), 1 / 5) for group in groups if group]
        return Samples.join(side[0] for side in sides), Samples.join(side[1] for side in sides)


def _share(units: Units, fraction: float) -> int:
    return max(1, int(len(units) * fraction + 0.5))


def _singles(samples: Samples) -> Units:
    return [samples[i : i + 1] for i in range(len(samples))]


def _hold_out_end(units: Units, fraction: float) -> tuple[Samples, Samples]:
    if len(units) < 3:  # one of two recordings would be half of the training side
        units = _singles(Samples.join(units))
    kept = len(units) - _share(units, fraction)
    return Samples.join([units[0][:0], *units[:kept]]), Samples.join(units[kept:])


def _specimen_folds(dataset: Dataset, folds: int | None) -> NDArray[np.int64]:
    """The fold of each recording. A specimen has one fold, even if it was recorded in several states."""
    specimens: dict[str, dict[str, None]] = {label: {} for label in dataset.classes}
    for recording in dataset.recordings:
        if recording.specimen is None:
            raise DataError(
                f"split=specimen needs the physical part of each recording, and {recording.name} has none; "
                "add a specimen column to manifest.csv, or use another split."
            )
        specimens[recording.label][recording.specimen] = None
    scarcest = min(specimens, key=lambda label: len(specimens[label]))
    available = len(specimens[scarcest])
    if available < (folds or 2):
        cure = "lower folds" if available > 1 else "use another split"
        raise DataError(
            f"split=specimen needs {folds or 2} specimens of each class, "
            f"and {scarcest} has {available}; {cure}."
        )
    fold_of: dict[str | None, int] = {}
    for names in sorted(specimens.values(), key=len):
        load = Counter(fold_of[name] for name in names if name in fold_of)
        for name in names:
            if name not in fold_of:
                fold_of[name] = min(range(folds or min(available, 5)), key=load.__getitem__)
                load[fold_of[name]] += 1
    return np.array([fold_of[recording.specimen] for recording in dataset.recordings])
