"""From rows of a study to per-sample scores."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from faultgraph.bench.errors import UsageError
from faultgraph.bench.results.records import Predictions
from faultgraph.bench.results.study_results import StudyResults
from faultgraph.bench.statistics.crossed import Outcomes

# A slice of `StudyResults.table` with its index intact, or the row numbers themselves.
Rows: TypeAlias = pd.DataFrame | Iterable[int]

PER_SAMPLE_MEASURES = ("accuracy", "balanced_accuracy", "macro_f1", "window_accuracy")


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
    elif measure != "accuracy":
        support = np.bincount(labels)
        weights = 1 / (np.count_nonzero(support) * support[labels])
        if measure == "macro_f1":
            scores = _linearised_macro_f1(predictions, weights)
    order = np.argsort(predictions.ids, kind="stable")
    seed = results.manifest.rows[row].seed
    return Outcomes(seed, _units(predictions)[order], weights[order], scores[order])


def same_samples(first: Predictions, second: Predictions) -> bool:
    one, other = np.argsort(first.ids, kind="stable"), np.argsort(second.ids, kind="stable")
    return np.array_equal(first.ids[one], second.ids[other]) and np.array_equal(
        first.labels[one], second.labels[other]
    )


def distinct_samples(results: StudyResults, rows: Sequence[int]) -> NDArray[np.uint64]:
    """The ids of the test samples behind those of the rows that have not failed."""
    ids = [results.predictions(row).ids for row in rows if not results.manifest.rows[row].error]
    return np.unique(np.concatenate(ids)) if ids else np.empty(0, np.uint64)


def population(runs: Sequence[Outcomes], samples: NDArray[np.uint64]) -> str:
    """What an interval from these runs speaks of, to follow the words "expected over"."""
    is_sample = np.isin(np.unique(np.concatenate([run.units for run in runs])), samples)
    if is_sample.all():
        data = "new samples of the same recordings"
    elif is_sample.any():
        data = "new recordings of the classes that have several, and new samples of the others"
    else:
        data = "new recordings under the same conditions"
    return f"new seeds and {data}" if len({run.seed for run in runs}) > 1 else f"{data}, for this seed only"


def _units(predictions: Predictions) -> NDArray[np.uint64]:
    """Recordings where a class has several. A lone one cannot show how recordings differ, so its samples
    count.
    """
    labels, recordings = predictions.labels, predictions.recordings
    one_of_class = np.zeros(labels.max() + 1, recordings.dtype)
    one_of_class[labels] = recordings
    has_several = np.bincount(labels, recordings != one_of_class[labels]) > 0
    return np.where(has_several[labels], recordings, predictions.ids)


def _linearised_macro_f1(predictions: Predictions, weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """Macro F1 is no mean over samples, so each gets the F1 plus its own first-order influence on it."""
    labels, correct = predictions.labels, predictions.correct
    called, classes = predictions.probabilities.argmax(1), predictions.probabilities.shape[1]
    support = np.bincount(labels, minlength=classes)
    involved = np.maximum(support + np.bincount(called, minlength=classes), 1)
    f1 = 2 * np.bincount(labels, correct, classes) / involved
    influence = (2 * correct - f1[labels]) / involved[labels] - f1[called] / involved[called]
    return (f1.sum() + influence / weights) / np.count_nonzero(support)
