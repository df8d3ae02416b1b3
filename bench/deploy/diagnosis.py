"""What is said about one recording, and how its samples' verdicts add up to that."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

UNFAMILIAR = "unfamiliar"


@dataclass(frozen=True, slots=True)
class Moment:
    """One sample of a timeline. `start` counts points of the recording as it was given."""

    start: int
    start_s: float | None
    label: str
    confidence: float
    reason: str | None


@dataclass(frozen=True)
class Diagnosis:
    """`label` is a class, or "unfamiliar" with a `reason` and a confidence of 0, or None with an `error`.

    `probabilities` is the mean over the familiar samples, and `confidence` the largest of them. An unfamiliar
    recording has them too, over all its samples, but they are not to be trusted. `sample_rate` is the rate at
    which the recording was taken to be.
    """

    file: str | None = None
    label: str | None = None
    confidence: float | None = None
    reason: str | None = None
    samples: int = 0
    unfamiliar_samples: int = 0
    sample_rate: float | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    error: str | None = None
    timeline: list[Moment] | None = None


# The starts, the probabilities and the reasons of some consecutive samples.
Verdicts = tuple[Sequence[int], NDArray[np.float32], Sequence[str | None]]


def conclude(
    verdicts: Iterable[Verdicts], classes: Sequence[str], rate: float | None, timeline: bool
) -> Diagnosis:
    """A recording is unfamiliar unless most of its samples are familiar."""
    familiar_sum, whole_sum = np.zeros((2, len(classes)))
    counts: Counter[str | None] = Counter()
    moments = []
    for starts, shares, reasons in verdicts:
        counts.update(reasons)
        whole_sum += shares.sum(0, np.float64)
        familiar_sum += shares[[reason is None for reason in reasons]].sum(0, np.float64)
        if timeline:
            moments += [
                Moment(start, start / rate if rate else None, *_verdict(row, classes, reason), reason)
                for start, row, reason in zip(starts, shares, reasons, strict=True)
            ]
    samples = counts.total()
    familiar = counts.pop(None, 0)
    reason = None if 2 * familiar > samples else counts.most_common(1)[0][0]
    mean = whole_sum / samples if reason else familiar_sum / familiar
    label, confidence = _verdict(mean, classes, reason)
    return Diagnosis(
        label=label,
        confidence=confidence,
        reason=reason,
        samples=samples,
        unfamiliar_samples=samples - familiar,
        sample_rate=rate,
        probabilities=dict(zip(classes, mean.tolist(), strict=True)),
        timeline=moments if timeline else None,
    )


def _verdict(shares: NDArray[np.floating], classes: Sequence[str], reason: str | None) -> tuple[str, float]:
    return (UNFAMILIAR, 0.0) if reason else (classes[int(shares.argmax())], float(shares.max()))
