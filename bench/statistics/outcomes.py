"""From rows of a study to per-sample scores, and to the units that are independent of each other."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from faultgraph.bench.errors import UsageError
from faultgraph.bench.results.metrics import balanced_weights, share_below
from faultgraph.bench.results.records import Predictions
from faultgraph.bench.results.study_results import StudyResults
from faultgraph.bench.statistics.crossed import Outcomes

# A slice of `StudyResults.table` with its index intact, or the row numbers themselves.
Rows: TypeAlias = pd.DataFrame | Iterable[int]

PER_SAMPLE_MEASURES = ("accuracy", "balanced_accuracy", "macro_f1", "auroc", "window_accuracy")
HELD_OUT = {"specimen": "part", "rig": "rig"}
# From the largest unit to the smallest, with what an interval over each speaks of.
POPULATIONS = {
    "rig": "new rigs",
    "part": "new parts",
    "recording": "new recordings of the same parts under the same conditions",
    "sample": "new samples of the same recordings",
}


@dataclass(frozen=True, eq=False)
class Design:
    """What some rows were tested on.

    `unit` is the largest kind of independent unit among them, and `units` its number. `population` is what an
    interval speaks of, to follow the words "expected over". `strata` has each part's class and -1 for other
    units, in the order of the units' ids.
    """

    test_samples: int = 0
    unit: str = ""
    units: int = 0
    population: str = ""
    strata: NDArray[np.int64] | None = None


def design_of(results: StudyResults, rows: Sequence[int]) -> Design:
    """The design of those of the rows that have not failed."""
    about = results.manifest.rows
    finished = [row for row in rows if not about[row].error]
    if not finished:
        return Design()
    tests, kinds = [], []
    # Rows of one task differ in their predictions alone.
    for row in {(about[row].scenario, about[row].task): row for row in finished}.values():
        test, largest = results.predictions(row), HELD_OUT.get(about[row].split, "recording")
        own = _units(test, about[row].split)
        tests.append((test.ids, own, test.labels))
        kinds.append(np.select([own == test.ids, own == test.recordings], ["sample", "recording"], largest))
    samples, units, labels = (np.concatenate(column) for column in zip(*tests, strict=True))
    _, first = np.unique(units, return_index=True)
    kind = np.concatenate(kinds)[first]
    unit, *smaller = (name for name in POPULATIONS if name in kind)
    data = POPULATIONS[unit]
    if smaller:
        data += f" (new {smaller[0]}s in classes with a single {unit})"
    several_seeds = len({about[row].seed for row in rows}) > 1
    return Design(
        test_samples=len(np.unique(samples)),
        unit=unit,
        units=int(np.count_nonzero(kind == unit)),
        population=f"new seeds and {data}" if several_seeds else f"{data}, for this seed only",
        strata=np.where(kind == "part", labels[first], -1),
    )


def row_numbers(results: StudyResults, rows: Rows | None) -> list[int]:
    if rows is None:
        return list(range(len(results.manifest.rows)))
    numbers = [int(row) for row in (rows.index if isinstance(rows, pd.DataFrame) else rows)]
    if not numbers:
        raise UsageError(f"The selection holds no rows of {results.folder}.")
    return numbers


def measure_values(results: StudyResults, measure: str) -> NDArray[np.float64]:
    """One number per row of the study, NaN where it has none."""
    try:
        return results.table[measure].to_numpy(dtype=float, na_value=np.nan)
    except (KeyError, ValueError):
        known = ", ".join(results.table.select_dtypes("number"))
        raise UsageError(
            f"{measure!r} is not a numeric column of the results; choose from {known}."
        ) from None


def outcomes(results: StudyResults, row: int, measure: str) -> Outcomes:
    """Scores whose weighted mean is the row's `measure`, in the order of the samples' ids."""
    predictions = results.predictions(row)
    labels = predictions.labels
    weights = np.full(len(labels), 1 / len(labels))
    scores = predictions.correct.astype(float)
    if measure == "window_accuracy":
        scores = np.asarray(predictions.window_accuracy, dtype=float)
    elif measure == "auroc":
        scores, weights = _ordered_pairs(predictions)
    elif measure != "accuracy":
        weights = balanced_weights(labels)
        if measure == "macro_f1":
            scores = _linearised_macro_f1(predictions, weights)
    order = np.argsort(predictions.ids, kind="stable")
    about = results.manifest.rows[row]
    return Outcomes(about.seed, _units(predictions, about.split)[order], weights[order], scores[order])


def influence_of(measure: str) -> float:
    """How many times its weight a sample moves the measure. AUROC scores pairs, which move with either."""
    return 2 if measure == "auroc" else 1


def same_samples(first: Predictions, second: Predictions) -> bool:
    one, other = np.argsort(first.ids, kind="stable"), np.argsort(second.ids, kind="stable")
    return np.array_equal(first.ids[one], second.ids[other]) and np.array_equal(
        first.labels[one], second.labels[other]
    )


def _units(predictions: Predictions, split: str) -> NDArray[np.uint64]:
    """Each sample's independent unit, which is what the split holds out: its rig, part or recording.

    In time or at random, samples are held out. They count where a class has only one recording in the test.
    """
    labels, recordings, units = predictions.labels, predictions.recordings, predictions.units
    if split in ("condition", "transfer"):
        return recordings
    one_of_class = np.zeros(labels.max() + 1, recordings.dtype)
    one_of_class[labels] = recordings
    has_several = np.bincount(labels, recordings != one_of_class[labels]) > 0
    return np.where(has_several[labels] | (units != recordings), units, predictions.ids)


def _linearised_macro_f1(predictions: Predictions, weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each sample's first-order influence on macro F1, which is no mean over samples, plus the F1 itself."""
    labels, correct = predictions.labels, predictions.correct
    called, classes = predictions.probabilities.argmax(1), predictions.probabilities.shape[1]
    support = np.bincount(labels, minlength=classes)
    involved = np.maximum(support + np.bincount(called, minlength=classes), 1)
    f1 = 2 * np.bincount(labels, correct, classes) / involved
    influence = (2 * correct - f1[labels]) / involved[labels] - f1[called] / involved[called]
    return (f1.sum() + influence / weights) / np.count_nonzero(support)


def _ordered_pairs(predictions: Predictions) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For each sample, the share of its pairs in macro AUROC that are ordered rightly, and their weight."""
    right, weights = np.zeros((2, len(predictions.labels)))
    for label in np.unique(predictions.labels):
        inside, values = predictions.labels == label, predictions.probabilities[:, label]
        for side, signed in [(inside, values), (~inside, -values)]:
            right[side] += share_below(signed[side], signed[~side]) / side.sum()
            weights[side] += 1 / side.sum()
    return right / weights, weights / weights.sum()
