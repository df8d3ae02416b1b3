"""Properties of a data set that let a model score well without diagnosing anything."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faultgraph.bench.inspection.measures import NEAR_POINTS, ChannelMeasures, Measured, measure_dataset
from faultgraph.datasets import cache
from faultgraph.datasets.copies import shared_signals
from faultgraph.datasets.dataset import Dataset
from faultgraph.datasets.names import listing
from faultgraph.datasets.resampling import same_clock

SHOWN = 8
# What a split deals with by itself.
OUTSIDE_SPLIT = {
    "specimen": {"unknown_specimens"},
    "rig": {"unknown_specimens", "one_specimen", "missing_class"},
}


@dataclass(frozen=True)
class Trap:
    """One such property. `subjects` are all the channels, classes or recordings that it concerns."""

    kind: str
    message: str
    subjects: list[str]


def find_traps(dataset: Dataset, measured: Measured) -> list[Trap]:
    return [*_in_signals(dataset, measured), *_duplicates(dataset), *_in_labels(dataset)]


def result_traps(dataset: Dataset, split: str) -> list[str]:
    """The messages of the traps that bear on a study's result. Duplicates do not, as a study refuses them."""

    def measure_once() -> tuple[NDArray[np.float32], dict[str, Any]]:
        found = _in_signals(dataset, measure_dataset(dataset))
        return np.zeros((1, 1), np.float32), {"traps": [asdict(trap) for trap in found]}

    code = [Path(__file__).with_name(name).read_bytes() for name in ("traps.py", "measures.py")]
    names = [recording.name for recording in dataset.recordings]
    stored = cache.cached(("traps", code, dataset.fingerprint, dataset.channels, names), measure_once)
    traps = [*(Trap(**trap) for trap in stored.notes["traps"]), *_in_labels(dataset)]
    return [trap.message for trap in traps if trap.kind not in OUTSIDE_SPLIT.get(split, ())]


def _in_signals(dataset: Dataset, measured: Measured) -> list[Trap]:
    return [*_level(dataset, measured), *_clipping(dataset, measured), *_flat(dataset, measured)]


def _in_labels(dataset: Dataset) -> list[Trap]:
    if dataset.windowed:
        message = (
            "The data are windows that were cut beforehand. Nothing is known of their order or overlap, "
            "so test windows may share signal with training windows, and scores may be too high."
        )
        return [Trap("windows", message, list(dataset.classes))]
    return [*_sample_rate(dataset), *_missing_classes(dataset), *_specimens(dataset)]


def _level(dataset: Dataset, measured: Measured) -> Iterator[Trap]:
    """The trap of a channel whose RMS alone gets at least halfway from chance to a perfect score."""
    from scipy.special import bdtrc

    scores = {}
    for channel, name in enumerate(dataset.channels):
        levels: dict[str, dict[str, list[NDArray[np.float64]]]] = defaultdict(lambda: defaultdict(list))
        for recording, measures in measured:
            levels[recording.condition][recording.label].append(measures[channel].rms)
        trials = [trial for classes in levels.values() for trial in _classify_by_level(classes)]
        if not trials:
            continue
        right, tested, guessed = np.array(trials).T
        accuracy, chance = float(np.mean(right / tested)), float(guessed.mean())
        by_luck = bdtrc(round(accuracy * tested.sum()) - 1, round(tested.sum()), chance)
        if accuracy >= (1 + chance) / 2 and by_luck < 0.01 / len(dataset.channels):
            scores[name] = (accuracy, chance)
    if scores:
        ranked = sorted(scores, key=lambda name: -scores[name][0])
        shown = listing((f"{scores[name][0]:.0%} on {name}" for name in ranked), SHOWN)
        yield Trap(
            "level",
            "Level alone gives the label: within a condition, the accuracy of RMS alone is "
            f"{shown} (chance {scores[ranked[0]][1]:.0%}). Keep the default scaling, which removes level.",
            ranked,
        )


def _classify_by_level(classes: dict[str, list[NDArray[np.float64]]]) -> Iterator[tuple[float, int, float]]:
    """Each class's hits, trials and chance, when its later half goes to the nearest earlier half."""
    levels = [np.log(np.concatenate(parts) + 1e-300) for parts in classes.values()]
    halves = [np.array_split(level, 2) for level in levels if len(level) > 1]
    if len(halves) < 2:
        return
    centres = np.array([np.median(earlier) for earlier, _ in halves])
    for place, (_, later) in enumerate(halves):
        right = np.abs(later[:, None] - centres).argmin(axis=1) == place
        yield float(right.sum()), len(later), 1 / len(halves)


def _sample_rate(dataset: Dataset) -> Iterator[Trap]:
    classes_at: dict[float, dict[str, None]] = {}
    for recording in dataset.recordings:
        if (rate := recording.original_rate) is not None:
            rate = next((known for known in classes_at if same_clock(known, rate)), rate)
            classes_at.setdefault(rate, {})[recording.label] = None
    partial = {rate: list(names) for rate, names in classes_at.items() if len(names) < len(dataset.classes)}
    if partial:
        rate = min(partial, key=lambda rate: len(partial[rate]))
        yield Trap(
            "sample_rate",
            f"The sample rate follows the label: only {listing(partial[rate], SHOWN)} was recorded at "
            f"{rate:g} Hz. All recordings now have one rate and one band, but the recorder's other settings, "
            "such as its noise, may still show.",
            partial[rate],
        )


def _clipping(dataset: Dataset, measured: Measured) -> Iterator[Trap]:
    for channel, name in enumerate(dataset.channels):
        varying = {one.name: all_[channel] for one, all_ in measured if not _is_flat(all_[channel])}
        at_ceiling = set() if dataset.windowed else _sharing_the_ceiling(varying)
        if clipped := [file for file, one in varying.items() if _piles_up(one) or file in at_ceiling]:
            yield Trap(
                "clipping",
                f"Clipping on {name}: the peaks of {listing(clipped, SHOWN)} stop at a limit. "
                "A model can learn the recorder's range in place of the fault.",
                clipped,
            )


def _piles_up(measures: ChannelMeasures) -> bool:
    """Whether more points lie at an extreme than just short of it, and more than chance would put there."""
    ends = (measures.lowest, measures.highest)
    return any(
        end.count > max(3, end.next_count) and _chance_of_tie(end.count, end.repeats) < 1e-4 for end in ends
    )


def _chance_of_tie(count: int, repeats: float) -> float:
    """The Poisson probability that a value occurs `count` times or more, where values have `repeats`."""
    from scipy.special import pdtrc

    return float(pdtrc(count - 2, repeats))


def _sharing_the_ceiling(varying: dict[str, ChannelMeasures]) -> set[str]:
    """Three or more recordings whose peaks, too rare to pile up, end at exactly the set's extreme."""
    # A coarse signal has so few levels that its peaks agree by chance, and so do copies'.
    fine = {file: one for file, one in varying.items() if one.fine}
    found = set()
    for end, most in (("lowest", min), ("highest", max)):
        peaks = {file: getattr(one, end).value for file, one in fine.items()}
        ceiling = most(peaks.values(), default=0.0)
        files = [file for file, peak in peaks.items() if peak == ceiling]
        impulsive = [file for file in files if abs(ceiling - fine[file].mean) > 2 * fine[file].rms.max()]
        count = len({fine[file].mean for file in impulsive})
        # Among many recordings, peaks agree as often as those just below the ceiling do.
        lower = sorted(peaks.values(), reverse=most is max)[len(files) :][:NEAR_POINTS]
        repeats = [getattr(fine[file], end).repeats for file in impulsive]
        ties = len(lower) / max(1, len(set(lower))) - 1
        if count >= 3 and _chance_of_tie(count, max(ties, float(np.median(repeats)))) < 0.01:
            found.update(impulsive)
    return found


def _is_flat(measures: ChannelMeasures) -> bool:
    return measures.lowest.value == measures.highest.value


def _flat(dataset: Dataset, measured: Measured) -> Iterator[Trap]:
    for channel, name in enumerate(dataset.channels):
        if files := [recording.name for recording, measures in measured if _is_flat(measures[channel])]:
            yield Trap("flat", f"No signal on {name}: it is constant in {listing(files, SHOWN)}.", files)


def _duplicates(dataset: Dataset) -> Iterator[Trap]:
    pairs = {(min(group), other) for group in shared_signals(dataset) for other in sorted(group)[1:]}
    if pairs:
        twins = [(dataset.recordings[first], dataset.recordings[second]) for first, second in sorted(pairs)]
        shown = (f"{b.name} {'equals' if a.digest == b.digest else 'overlaps'} {a.name}" for a, b in twins)
        yield Trap(
            "duplicates",
            f"Duplicate recordings: {listing(shown, SHOWN)}. "
            "Keep one of each, or a model is tested on what it was trained on.",
            list(dict.fromkeys(recording.name for pair in twins for recording in pair)),
        )


def _missing_classes(dataset: Dataset) -> Iterator[Trap]:
    present = {(recording.label, recording.condition) for recording in dataset.recordings}
    gaps = [
        f"{label} under {condition}"
        for condition in dataset.conditions
        for label in dataset.classes
        if (label, condition) not in present
    ]
    if gaps:
        yield Trap(
            "missing_class",
            f"A class is missing from a condition: there is no {listing(gaps, SHOWN)}. "
            "Pooled, the condition hints at the label; keep the conditions that have every class.",
            gaps,
        )


def _specimens(dataset: Dataset) -> Iterator[Trap]:
    specimens: dict[str, list[str | None]] = {label: [] for label in dataset.classes}
    for recording in dataset.recordings:
        specimens[recording.label].append(recording.specimen)
    single = [
        label for label, parts in specimens.items() if len(parts) == 1 or (len({*parts}) == 1 and parts[0])
    ]
    if single:
        which = "every class" if len(single) == len(specimens) else listing(single, SHOWN)
        yield Trap(
            "one_specimen",
            f"One specimen per class ({which}): no split can tell a model that knows the fault from one that "
            "knows the part.",
            single,
        )
    if unknown := [label for label, parts in specimens.items() if None in parts and label not in single]:
        yield Trap(
            "unknown_specimens",
            f"No specimen is given for {listing(unknown, SHOWN)}, so each may be one physical part. "
            "A specimen column in manifest.csv allows testing on unseen parts.",
            unknown,
        )
