"""The splits. They share out disjoint samples; only afterwards is the training side cut with overlap."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Le, Lt

from faultgraph.datasets.dataset import Dataset, LabelledRecording
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.names import listing
from faultgraph.datasets.resampling import GAP
from faultgraph.datasets.samples import Samples, disjoint_samples

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Protocol:
    """Which samples a model trains on and is tested on. docs/evaluation.md explains each setting."""

    split: Literal["time", "condition", "transfer", "specimen", "rig", "random"] = "time"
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

    def domain_of(self, recording: LabelledRecording) -> str:
        """The rig of a recording where rigs are held out, and otherwise its condition."""
        return (recording.rig or "all") if self.split == "rig" else recording.condition


@dataclass(frozen=True, eq=False)
class Partition:
    """Disjoint samples for one trained model. Partitions with equal names are folds of one result."""

    train_on: str
    train: Samples
    validation: Samples
    tests: dict[str, Samples]
    notes: tuple[str, ...] = ()


Group = list[int]  # the recordings of one class in one domain, in their order
Units = list[Samples]  # what moves between the sides as one: whole recordings, or single samples


class Splitter:
    """Makes a protocol's partitions, group by group."""

    def __init__(self, dataset: Dataset, protocol: Protocol) -> None:
        self.dataset, self.protocol = dataset, protocol
        self.groups: dict[tuple[str, str], Group] = defaultdict(list)
        seen: dict[tuple[str, str, str], str] = {}
        for index, r in enumerate(dataset.recordings):
            domain = protocol.domain_of(r)
            if original := seen.get((domain, r.label, r.digest)):
                log.warning("%s is a copy of %s, and is left out.", r.name, original)
            else:
                seen[domain, r.label, r.digest] = r.name
                self.groups[domain, r.label].append(index)
        rigs = dict.fromkeys(domain for domain, _ in self.groups)
        self.domains = list(rigs if protocol.split == "rig" else dataset.conditions)

    def partitions(self) -> list[Partition]:
        split, folds = self.protocol.split, self.protocol.folds
        if split in ("time", "random"):
            return list(self._within_conditions())
        if split == "specimen":
            return list(self._leave_specimens_out())
        if folds:
            raise DataError(f"folds={folds} has no effect on split={split}, which tests every sample once.")
        if len(self.domains) < 2:
            kind, cure = (
                ("rigs", "give several data sets") if split == "rig" else ("conditions", "use split=time")
            )
            raise DataError(
                f"split={split} needs at least 2 {kind}, and {self.dataset.name} has only "
                f"{self.domains[0]}; {cure}, or give the recordings {kind}."
            )
        return list(self._transfer() if split == "transfer" else self._leave_domain_out())

    def _within_conditions(self) -> Iterator[Partition]:
        folds = self.protocol.folds
        for name, conditions in self._scopes(pooled=bool(self.protocol.pooled)).items():
            series, short = self._series(self._groups(conditions), least=3)
            if folds and folds > len(fewest := min(series, key=len)):
                raise DataError(
                    f"{self._describe(fewest[0])} has {len(fewest)} parts to hold out, "
                    f"too few for folds={folds}; lower folds."
                )
            names = dict.fromkeys(self.dataset.recordings[index].name for index in short.recordings)
            notes = (f"Too short to divide, and so never tested: {listing(names, 5)}.",) if names else ()
            for fold in range(folds or 1):
                train, validation, test = zip(
                    *(_three_ways(units, fold, folds) for units in series), strict=True
                )
                tests = {name: Samples.join(test)}
                yield Partition(name, Samples.join([*train, short]), Samples.join(validation), tests, notes)

    def _leave_domain_out(self) -> Iterator[Partition]:
        for held_out in self.domains:
            train, validation = self._two_ways(self._groups(self._others(held_out)))
            name = "all" if self.protocol.pooled else held_out
            yield Partition("others", train, validation, {name: self._whole(self._groups([held_out]))})

    def _transfer(self) -> Iterator[Partition]:
        for source in self.domains:
            others = self._others(source)
            targets = {"others": others} if self.protocol.pooled else {other: [other] for other in others}
            tests = {name: self._whole(self._groups(conditions)) for name, conditions in targets.items()}
            yield Partition(source, *self._two_ways(self._groups([source])), tests)

    def _leave_specimens_out(self) -> Iterator[Partition]:
        recordings, single = self.dataset.recordings, single_parts(self.dataset)
        fold_of = _specimen_folds(self.dataset, single, self.protocol.folds)
        folds = max(fold_of.values()) + 1
        notes = tuple(
            f"Class {label} has a single part, so it is split in time: its test is of a part already seen."
            for label in single
        )
        for name, conditions in self._scopes(pooled=self.protocol.pooled is not False).items():
            groups = [g for g in self._groups(conditions) if recordings[g[0]].label not in single]
            in_time = [self._units(g) for g in self._groups(conditions) if recordings[g[0]].label in single]
            for fold in range(folds):
                known = [[i for i in g if fold_of.get(recordings[i].specimen) != fold] for g in groups]
                unseen = [[i for i in g if fold_of.get(recordings[i].specimen) == fold] for g in groups]
                sides = [(*self._two_ways(known), self._whole(unseen))]
                sides += [_three_ways(u if len(u) >= folds else _singles(u), fold, folds) for u in in_time]
                train, validation, test = (Samples.join(side) for side in zip(*sides, strict=True))
                test_on = f"fold {fold + 1}" if name == "all" else f"{name} fold {fold + 1}"
                yield Partition("others", train, validation, {test_on: test}, notes)

    def _scopes(self, pooled: bool) -> dict[str, list[str]]:
        return {"all": self.domains} if pooled else {condition: [condition] for condition in self.domains}

    def _others(self, domain: str) -> list[str]:
        return [other for other in self.domains if other != domain]

    def _groups(self, domains: list[str]) -> list[Group]:
        keys = [(domain, label) for domain in domains for label in self.dataset.classes]
        return [self.groups[key] for key in keys if key in self.groups]

    def _describe(self, samples: Samples) -> str:
        first = self.dataset.recordings[samples.recordings[0]]
        where = "on rig" if self.protocol.split == "rig" else "under condition"
        return f"Class {first.label} {where} {self.protocol.domain_of(first)}"

    def _samples(self, index: int) -> Samples:
        recording, length = self.dataset.recordings[index], self.protocol.sample_length
        if recording.length < length:
            raise DataError(
                f"{recording.name} has {recording.length} points, and one sample needs {length}; "
                "lower window or nodes."
            )
        return disjoint_samples(self.dataset, index, length, GAP if self.dataset.band_limited else 0)

    def _join(self, parts: Iterable[Samples]) -> Samples:
        nothing = Samples(np.empty(0, np.int64), np.empty(0, np.int64), self.protocol.sample_length)
        return Samples.join([nothing, *parts])

    def _whole(self, groups: list[Group]) -> Samples:
        return self._join(self._samples(index) for group in groups for index in group)

    def _units(self, group: Group) -> Units:
        """Whole recordings where there are several, and otherwise samples."""
        units = [self._samples(index) for index in group]
        if self.protocol.split == "random":
            units = _singles(units)
            identity = int(units[0].ids(self.dataset)[0])
            order = np.random.default_rng([self.protocol.split_seed, identity]).permutation(len(units))
            return [units[i] for i in order]
        return _singles(units) if len(units) == 1 else units

    def _series(self, groups: list[Group], least: int) -> tuple[list[Units], Samples]:
        """The runs of units to divide, of `least` samples or more, and the samples that can only train.

        Each subclass is divided by itself, or a merged class would be trained without its last kind.
        """
        series, short = [], []
        for group in filter(None, groups):
            subclasses = defaultdict(list)
            for index in group:
                subclasses[self.dataset.recordings[index].subclass].append(index)
            parts = [self._units(subclass) for subclass in subclasses.values()]
            if (count := sum(map(_count, parts))) < least:
                raise DataError(
                    f"{self._describe(parts[0][0])} gives {count} samples of {self.protocol.sample_length} "
                    f"points, and split={self.protocol.split} needs {least}; "
                    "lower window or nodes, or record for longer."
                )
            if long := [units for units in parts if _count(units) >= least]:
                series += long
                short += [unit for units in parts if _count(units) < least for unit in units]
            else:  # the first sample of each comes first, and so trains
                series.append(
                    [unit for rank in range(least) for p in parts for unit in _singles(p)[rank:][:1]]
                )
        return series, self._join(short)

    def _two_ways(self, groups: list[Group]) -> tuple[Samples, Samples]:
        series, short = self._series(groups, least=2)
        sides = [_hold_out_end(units, 1 / 5) for units in series]
        return self._join([*(side[0] for side in sides), short]), self._join(side[1] for side in sides)


def _count(units: Units) -> int:
    return sum(map(len, units))


def _share(units: Units, fraction: float) -> int:
    return max(1, int(len(units) * fraction + 0.5))


def _singles(units: Sequence[Samples]) -> Units:
    return [unit[i : i + 1] for unit in units for i in range(len(unit))]


def _three_ways(units: Units, fold: int, folds: int | None) -> tuple[Samples, Samples, Samples]:
    if folds:
        first, stop = (len(units) * f // folds for f in (fold, fold + 1))
    else:
        first, stop = len(units) - _share(units, 1 / 5), len(units)
    nothing = units[0][:0]
    # Rotated, so that validation is always the block just before the test block.
    rest = units[stop:] + units[:first]
    train, validation = _hold_out_end(rest, 1 / 4) if rest else (nothing, nothing)
    return train, validation, Samples.join([nothing, *units[first:stop]])


def _hold_out_end(units: Units, fraction: float) -> tuple[Samples, Samples]:
    if len(units) < 3:  # one of two recordings would be half of the training side
        units = _singles(units)
    kept = len(units) - _share(units, fraction)
    return Samples.join([units[0][:0], *units[:kept]]), Samples.join(units[kept:])


def _specimens(dataset: Dataset) -> dict[str, list[str]]:
    """The names of each class's physical parts."""
    specimens: dict[str, dict[str, None]] = {label: {} for label in dataset.classes}
    for recording in dataset.recordings:
        if recording.specimen is None:
            raise DataError(
                f"split=specimen needs the physical part of each recording, and {recording.name} has none; "
                "add a specimen column to manifest.csv, or use another split."
            )
        specimens[recording.label][recording.specimen] = None
    return {label: list(names) for label, names in specimens.items()}


def single_parts(dataset: Dataset) -> dict[str, str]:
    """The classes that have a single part, with its name. `split=specimen` divides them in time."""
    return {label: names[0] for label, names in _specimens(dataset).items() if len(names) == 1}


def _specimen_folds(dataset: Dataset, single: dict[str, str], folds: int | None) -> dict[str | None, int]:
    """The fold of each part that is held out. A part has one fold, even if it was recorded in several states.

    A class's single part is trained on in every fold, so it is not held out in its other states either.
    """
    specimens = {
        label: [name for name in names if name not in single.values()]
        for label, names in _specimens(dataset).items()
        if label not in single
    }
    if not specimens:
        raise DataError(
            f"split=specimen needs 2 specimens of a class, and each class of {dataset.name} has 1; "
            "use another split, or merge classes (--set classes=NEW:OLD+OLD)."
        )
    scarcest = min(specimens, key=lambda label: len(specimens[label]))
    available = len(specimens[scarcest])
    if available < (folds or 2):
        cure = "lower folds" if available > 1 else "use another split"
        raise DataError(
            f"split=specimen needs {folds or 2} specimens of {scarcest} to hold out, "
            f"and there {'is' if available == 1 else 'are'} {available}; {cure}."
        )
    fold_of: dict[str | None, int] = {}
    for names in sorted(specimens.values(), key=len):
        load = Counter(fold_of[name] for name in names if name in fold_of)
        for name in names:
            if name not in fold_of:
                fold_of[name] = min(range(folds or min(available, 5)), key=load.__getitem__)
                load[fold_of[name]] += 1
    return fold_of
