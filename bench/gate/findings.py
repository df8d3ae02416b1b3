"""What the gate was asked, and what it found."""

from dataclasses import dataclass, field
from math import inf, nan
from typing import Literal

from faultgraph.bench.errors import UsageError

Measure = Literal["runs", "score", "accuracy", "spread", "training", "inference", "time"]
Verdict = Literal["worse", "better", "not enough evidence", "within margin", "identical", "missing", "failed"]


@dataclass(frozen=True)
class Margins:
    """The largest changes that still pass. `time_percent=None` leaves times unjudged."""

    accuracy_points: float = 1.0
    spread_points: float = 2.0
    time_percent: float | None = 50.0

    def __post_init__(self) -> None:
        limits = [
            ("accuracy", self.accuracy_points, 100, "from 0 to below 100 points"),
            ("spread", self.spread_points, 100, "from 0 to below 100 points"),
            ("time", self.time_percent, inf, "a percentage of 0 or more"),
        ]
        for name, value, limit, expected in limits:
            if value is not None and not 0 <= value < limit:
                raise UsageError(f"The {name} margin must be {expected}, got {value:g}.")


@dataclass(frozen=True)
class Finding:
    """One check. A benchmark's score, accuracy and spread (the deviation over seeds) are shares, training
    is in seconds, and inference and a profile's time are in milliseconds.

    `smallest` is the least worsening that would have failed: a share, or for times a ratio.
    """

    model: str
    where: str
    measure: Measure
    verdict: Verdict
    base: float = nan
    new: float = nan
    smallest: float = nan
    detail: str = ""

    @property
    def is_regression(self) -> bool:
        return self.verdict in ("worse", "missing", "failed")


@dataclass(frozen=True)
class Comparison:
    """The gate's findings on two studies or profiles. `notes` say what was not checked."""

    margins: Margins
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def regressions(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_regression]


def verdict_of(beyond_margin: bool, worse: bool, proven: bool) -> Verdict:
    if not beyond_margin:
        return "within margin"
    if not proven:
        return "not enough evidence"
    return "worse" if worse else "better"
