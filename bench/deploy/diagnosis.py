"""What is said about one recording, and how its samples' verdicts add up to that."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

UNFAMILIAR, UNCLEAR = "unfamiliar", "unclear"
# A sample plainly disagrees with its recording if it is unfamiliar, or if another class is this many times as
# probable. A recording is unclear if more than this share of it does, or this many samples in a row.
PLAIN_ODDS, MAX_DISSENT, DISSENT_RUN = 3, 0.1, 5


@dataclass(frozen=True, slots=True)
class Moment:
    """One sample of a timeline. `start` counts points of the recording as it was given."""

    start: int
    start_s: float | None
    label: str
    confidence: float | None
    reason: str | None
    score: float | None = None


@dataclass(frozen=True)
class Diagnosis:
    """The answer for one recording: a class, "unfamiliar" or "unclear" with a `reason`, or an `error`.

    `probabilities` is the mean over the familiar samples, and `confidence` that of the label, or 0. An
    unfamiliar recording has them too, over all its samples, but they are not to be trusted. A healthy-only
    model gives a `score` and its `threshold` in their place. `sample_rate` is the rate at which the recording
    was taken to be.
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
    score: float | None = None
    threshold: float | None = None


@dataclass(frozen=True)
class BearingAnswer:
    """What `diagnose` says of one channel of a recording, or the `error` that prevented an answer.

    `label` is healthy, outer, inner or ball, or unclear with a `reason`. Healthy means that no bearing fault
    was found. `speed_rpm` is the speed that was found, and `band_hz` the band that shows the evidence best.
    `samples` counts the stretches of the recording, of which `unusable_samples` were flat or clipped.
    """

    file: str | None = None
    channel: str | None = None
    label: str | None = None
    confidence: float | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    speed_rpm: float | None = None
    band_hz: tuple[float, float] | None = None
    reason: str | None = None
    samples: int = 0
    unusable_samples: int = 0
    sample_rate: float | None = None
    figure: str | None = None
    error: str | None = None


class Verdicts(NamedTuple):
    """A row for each of some samples. `new` is below 1 for one that overlaps to reach the recording's end."""

    starts: NDArray[np.int64]
    new: NDArray[np.float64]
    probabilities: NDArray[np.float32]
    scores: NDArray[np.float32]
    reasons: NDArray[np.object_]  # None for a familiar sample


def conclude(
    parts: Iterable[Verdicts], classes: Sequence[str], rate: float | None, timeline: bool
) -> Diagnosis:
    """A recording gets a class if most of its samples are familiar, and few plainly disagree."""
    every = Verdicts(*map(np.concatenate, zip(*parts, strict=True)))
    starts, _, shares, scores, reasons = (column[every.new == 1] for column in every)
    familiar = ~reasons.astype(bool)
    reason = None if familiar.mean() > 0.5 else Counter(reasons[~familiar]).most_common(1)[0][0]
    mean = (shares if reason else shares[familiar]).mean(0, np.float64)
    label, confidence = _verdict(mean, classes, reason)
    if not reason and (reason := _dissent(every, classes, int(mean.argmax()))):
        label, confidence = UNCLEAR, 0.0
    found = Diagnosis(None, label, confidence, reason, len(starts), int((~familiar).sum()), rate)
    healthy_only = len(classes) == 1
    if timeline:
        moments = [
            Moment(start, start / rate if rate else None, *_verdict(row, classes, why), why)
            for start, row, why in zip(starts.tolist(), shares, reasons, strict=True)
        ]
        if healthy_only:
            moments = [
                replace(m, confidence=None, score=s) for m, s in zip(moments, scores.tolist(), strict=True)
            ]
        found = replace(found, timeline=moments)
    if not healthy_only:
        return replace(found, probabilities=dict(zip(classes, mean.tolist(), strict=True)))
    # What the worst tenth reaches is above the threshold just when more than a tenth is.
    worst = np.argsort(-every.scores)
    score = every.scores[worst[np.argmax(every.new[worst].cumsum() / every.new.sum() > MAX_DISSENT)]]
    return replace(found, confidence=None, score=float(score), threshold=1.0)


def _verdict(shares: NDArray[np.floating], classes: Sequence[str], reason: str | None) -> tuple[str, float]:
    return (UNFAMILIAR, 0.0) if reason else (classes[int(shares.argmax())], float(shares.max()))


def _dissent(verdicts: Verdicts, classes: Sequence[str], best: int) -> str | None:
    """Why the class `best` does not describe the whole recording, or None. A mean would hide that."""
    shares = verdicts.probabilities
    differs = verdicts.reasons.astype(bool) | (shares.max(1) >= PLAIN_ODDS * shares[:, best])
    share = np.average(differs, weights=verdicts.new)
    in_a_row = len(differs) >= DISSENT_RUN and sliding_window_view(differs, DISSENT_RUN).all(1).any()
    if share <= MAX_DISSENT and not in_a_row:
        return None
    others = Counter(
        f"{UNFAMILIAR} ({reason})" if reason else classes[row.argmax()]
        for reason, row in zip(verdicts.reasons[differs], shares[differs], strict=True)
    )
    kinds = " or ".join(kind for kind, _ in others.most_common(3))
    return f"mostly {classes[best]}, but {100 * share:.2g}% is {kinds}"
