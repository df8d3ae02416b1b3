"""The one evaluator: every reported measure of accuracy comes from here."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from faultgraph.bench.errors import UsageError

CALIBRATION_BINS = 15


@dataclass(frozen=True, eq=False)
class Scores:
    """The measures of one test, from 0 to 1. `confusion[i, j]` counts the samples of class i called j.

    `recall` is NaN for a class without test samples, and the class averages leave it out. `auroc` is the mean
    area under the ROC curve of each class against the rest, and NaN if only one class was tested.
    """

    accuracy: float
    balanced_accuracy: float
    macro_f1: float
    auroc: float
    calibration_error: float
    majority_baseline: float
    recall: NDArray[np.float64]
    confusion: NDArray[np.int64]


def evaluate(labels: ArrayLike, probabilities: ArrayLike) -> Scores:
    """Scores `[samples, classes]` probabilities against the true class indices."""
    labels, probabilities = _checked(labels, probabilities)
    classes = probabilities.shape[1]
    predicted = probabilities.argmax(1)
    confusion = np.bincount(labels * classes + predicted, minlength=classes**2).reshape(classes, classes)
    hits, support, called = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
    present = support > 0
    recall = np.divide(hits, support, out=np.full(classes, np.nan), where=present)
    return Scores(
        accuracy=float(hits.sum() / len(labels)),
        balanced_accuracy=float(recall[present].mean()),
        macro_f1=float((2 * hits[present] / (support + called)[present]).mean()),
        auroc=_macro_auroc(labels, probabilities),
        calibration_error=_calibration_error(probabilities.max(1), predicted == labels),
        majority_baseline=float(support.max() / len(labels)),
        recall=recall,
        confusion=confusion,
    )


def balanced_weights(labels: NDArray[np.integer]) -> NDArray[np.float64]:
    """Each sample's share of a balanced accuracy."""
    support = np.bincount(labels)
    return 1 / (np.count_nonzero(support) * support[labels])


def share_below(values: NDArray[np.floating], others: NDArray[np.floating]) -> NDArray[np.float64]:
    """For each of `values`, the share of `others` that lie below it. A tie counts half."""
    ordered = np.sort(others)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / (2 * len(others))


def _macro_auroc(labels: NDArray[np.int64], probabilities: NDArray[np.float64]) -> float:
    areas = [
        share_below(probabilities[labels == label, label], probabilities[labels != label, label]).mean()
        for label in np.unique(labels)
        if (labels != label).any()
    ]
    return float(np.mean(areas)) if areas else np.nan


def _calibration_error(confidence: NDArray[np.float64], correct: NDArray[np.bool_]) -> float:
    """The gap between confidence and accuracy, averaged over bins of confidence by their share of samples."""
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, weights=correct - confidence)).sum() / len(correct))


def _checked(labels: ArrayLike, probabilities: ArrayLike) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    truth, shares = np.asarray(labels), np.asarray(probabilities, dtype=np.float64)
    if truth.ndim != 1 or shares.ndim != 2 or len(truth) != len(shares) or not len(truth):
        raise UsageError(
            "evaluate needs labels [samples] and probabilities [samples, classes] for at least one sample, "
            f"got {list(truth.shape)} and {list(shares.shape)}."
        )
    if truth.dtype.kind not in "iu" or truth.min() < 0 or truth.max() >= shares.shape[1]:
        raise UsageError(f"Labels must be class indices from 0 to {shares.shape[1] - 1}.")
    if not ((shares >= 0).all() and (np.abs(shares.sum(1) - 1) < 1e-2).all()):
        raise UsageError(
            "Probabilities must be finite and sum to 1 for each sample; apply softmax to logits."
        )
    return truth.astype(np.int64), shares
