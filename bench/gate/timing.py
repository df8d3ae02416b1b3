"""Checks of time: only on equal hardware, and only beyond both the margin and the timings' own scatter."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from faultgraph.bench.gate.baseline import Baseline, Setup
from faultgraph.bench.gate.findings import Comparison, Finding, Measure, verdict_of
from faultgraph.bench.gate.pairing import Cell, Pair

# A single stall of the machine can double a shorter training.
SHORTEST_TRAINING_S = 1.0


def judge_time(
    model: str, where: str, measure: Measure, before: Sequence[float], after: Sequence[float], percent: float
) -> Finding:
    """Slower means that NEW's lower quartile is beyond BASE's upper one by the margin.

    The margin comes on top of the scatter because a machine drifts between two commands in a way that no
    repeats within one command reveal.
    """
    (base_low, base, base_high), (new_low, new, new_high) = (
        np.maximum(np.percentile(times, [25, 50, 75]), 1e-9).tolist() for times in (before, after)
    )
    factor = 1 + percent / 100
    proven = new_low > factor * base_high or base_low > factor * new_high
    verdict = verdict_of(max(new / base, base / new) > factor, new > base, proven)
    return Finding(model, where, measure, verdict, base, new, factor * (base_high / base) * (new / new_low))


def differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> str:
    """The settings that differ, in words; empty if none does."""
    return "; ".join(
        f"{key} is {before.get(key, 'absent')} in BASE and {after.get(key, 'absent')} in NEW"
        for key in {**before, **after}
        if before.get(key) != after.get(key)
    )


def check_times(cells: Sequence[Cell], base: Baseline, new: Baseline, found: Comparison) -> None:
    percent = found.margins.time_percent
    if percent is None:
        found.notes.append("Timing checks skipped, as asked.")
        return
    # One trained model serves all noise levels, so they make one check.
    trained: dict[tuple[str, str], list[Pair]] = defaultdict(list)
    for cell in cells:
        where = str(cell.scenario._replace(snr_db=None))
        trained[cell.model, where] += [pair for pairs in cell.tasks.values() for pair in pairs]

    skipped: dict[tuple[str, str], list[str]] = defaultdict(list)
    for (model, where), pairs in trained.items():
        checks: dict[Measure, tuple[list[float], list[float]] | str] = {
            "training": _training_times(pairs, base, new),
            "inference": _latencies(pairs, base, new),
        }
        for measure, times in checks.items():
            if isinstance(times, str):
                skipped[measure, times].append(model)
            else:
                found.findings.append(judge_time(model, where, measure, *times, percent))
    for (what, reason), models in skipped.items():
        found.notes.append(
            f"Timing check of {what} skipped for {', '.join(dict.fromkeys(models))}: {reason}."
        )


def _training_times(
    pairs: list[Pair], base: Baseline, new: Baseline
) -> tuple[list[float], list[float]] | str:
    """Each side's mean time by seed, or why they cannot be compared."""
    if reason := _setups_differ(pairs, base, new, ignored=set()):
        return reason
    by_seed = defaultdict(list)
    for pair in pairs:
        by_seed[pair.base.seed].append((pair.base.train_s, pair.new.train_s))
    if len(by_seed) < 2:
        return "one seed does not show how much the time varies"
    before, after = np.transpose([np.mean(times, axis=0) for times in by_seed.values()])
    if max(np.median(before), np.median(after)) < SHORTEST_TRAINING_S:
        return f"it takes under {SHORTEST_TRAINING_S:g} s, too short to time"
    return before.tolist(), after.tolist()


def _latencies(pairs: list[Pair], base: Baseline, new: Baseline) -> tuple[list[float], list[float]] | str:
    """Each side's rounds, or why they cannot be compared. Latency is measured alone, whatever `jobs` is."""
    if reason := _setups_differ(pairs, base, new, ignored={"jobs"}):
        return reason
    before = _rounds(base, {pair.base.latency for pair in pairs})
    after = _rounds(new, {pair.new.latency for pair in pairs})
    return (before, after) if before and after else "it was not measured on both sides"


def _rounds(study: Baseline, measured: set[int | None]) -> list[float]:
    return [latency for index in measured if index is not None for latency in study.latencies_ms[index]]


def _setups_differ(pairs: list[Pair], base: Baseline, new: Baseline, ignored: set[str]) -> str:
    def settings(setup: Setup) -> dict[str, Any]:
        return setup.hardware | setup.model_dump(exclude={"hardware", *ignored})

    used = sorted({(pair.base.setup, pair.new.setup) for pair in pairs})
    reasons = (differences(settings(base.setups[one]), settings(new.setups[other])) for one, other in used)
    return next(filter(None, reasons), "")
