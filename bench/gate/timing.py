"""Checks of time: only on equal hardware, and only beyond both the margin and the timings' own scatter."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from faultgraph.bench.gate.baseline import Baseline, TimingSetup
from faultgraph.bench.gate.findings import Comparison, Finding, Measure, verdict_of
from faultgraph.bench.gate.pairing import Matchup, RowPair
from faultgraph.bench.results.grouping import grouped

# A single stall of the machine can double a shorter training.
SHORTEST_TRAINING_S = 1.0
# A study that has the machine to itself stays below this many processes per core.
BUSY_LOAD = 1.5
BLIND_FACTOR = 4


class Times(NamedTuple):
    """The repeats of one time on both sides, and NEW's processes per core while it was measured."""

    before: list[float]
    after: list[float]
    load: float


def judge_time(
    model: str, where: str, measure: Measure, before: Sequence[float], after: Sequence[float], factor: float
) -> Finding:
    """The finding on one time.

    It has changed if even the slower side's floor is `factor` times the other's upper quartile. The margin
    comes on top of the scatter because a machine drifts between two commands, which no repeats reveal.
    """
    (base_floor, base, base_high), (new_floor, new, new_high) = _scatter(before), _scatter(after)
    proven = new_floor > factor * base_high or base_floor > factor * new_high
    verdict = verdict_of(max(new / base, base / new) > factor, new > base, proven)
    return Finding(model, where, measure, verdict, base, new, factor * (base_high / base) * (new / new_floor))


def allowed_factor(percent: float, load: float, found: Comparison) -> float:
    """The slowdown that passes. It grows with NEW's processes per core, which slow all rounds alike."""
    if load <= BUSY_LOAD:
        return 1 + percent / 100
    found.notes.append("NEW was timed on a busy machine, so the time margin was widened by its load.")
    return (1 + percent / 100) * load


def note_blind_checks(found: Comparison) -> None:
    """Announces the timing checks that passed with too much scatter to show a large slowdown."""
    times = (one for one in found.findings if one.measure in ("training", "inference", "time"))
    if blind := [one for one in times if one.smallest > BLIND_FACTOR and not one.is_regression]:
        found.notes.append(
            f"In {len(blind)} of the timing checks, a {BLIND_FACTOR}-fold slowdown would have passed; "
            "repeat on a quieter machine."
        )


def _scatter(times: Sequence[float]) -> tuple[float, float, float]:
    """The floor, the median and the upper quartile.

    Disturbances only add time, and where most rounds were disturbed the best one probably was too. So the
    floor lies as far below the best round as the upper quartile lies above it.
    """
    best, median, high = np.maximum(np.percentile(times, [0, 50, 75]), 1e-9).tolist()
    return best * best / high, median, high


def differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> str:
    """The settings that differ, in words; empty if none does."""
    return "; ".join(
        f"{key} is {before.get(key, 'absent')} in BASE and {after.get(key, 'absent')} in NEW"
        for key in {**before, **after}
        if before.get(key) != after.get(key)
    )


def check_times(matchups: Sequence[Matchup], base: Baseline, new: Baseline, found: Comparison) -> None:
    percent = found.margins.time_percent
    if percent is None:
        found.notes.append("Timing checks skipped, as asked.")
        return
    # One trained model serves all corruptions, so they make one check.
    trained: dict[tuple[str, str], list[RowPair]] = defaultdict(list)
    for matchup in matchups:
        where = str(matchup.scenario._replace(corruption="", snr_db=None))
        trained[matchup.model, where] += [pair for pairs in matchup.tasks.values() for pair in pairs]

    skipped: dict[tuple[str, str], list[str]] = defaultdict(list)
    for (model, where), pairs in trained.items():
        checks: dict[Measure, Times | str] = {
            "training": _training_times(pairs, base, new),
            "inference": _latencies(pairs, base, new),
        }
        for measure, times in checks.items():
            if isinstance(times, str):
                skipped[measure, times].append(model)
                continue
            factor = allowed_factor(percent, times.load, found)
            finding = judge_time(model, where, measure, times.before, times.after, factor)
            if measure == "training" and finding.is_regression and (when := pairs[0].new.trained_at):
                detail = f"trained on {when[:10]}, perhaps by an earlier command; run --fresh times it again"
                finding = replace(finding, detail=detail)
            found.findings.append(finding)
    for (what, reason), models in skipped.items():
        found.notes.append(
            f"Timing check of {what} skipped for {', '.join(dict.fromkeys(models))}: {reason}."
        )


def _training_times(pairs: list[RowPair], base: Baseline, new: Baseline) -> Times | str:
    """Each side's mean time by seed, or why they cannot be compared."""
    reasons = [
        "both sides hold the same cached training; run NEW with --fresh to time it"
        if old.trained_at and old.trained_at == own.trained_at
        else _incomparable(base.setups[old.setup], new.setups[own.setup])
        for old, own in pairs
    ]
    timed = [pair for pair, reason in zip(pairs, reasons, strict=True) if not reason]
    by_seed = grouped(timed, lambda pair: pair.base.seed)
    if len(by_seed) < 2:
        return next(filter(None, reasons), "one seed does not show how much the time varies")
    means = [np.mean([(old.train_s, own.train_s) for old, own in seed], axis=0) for seed in by_seed.values()]
    before, after = np.transpose(means).tolist()
    if max(np.median(before), np.median(after)) < SHORTEST_TRAINING_S:
        return f"it takes under {SHORTEST_TRAINING_S:g} s, too short to time"
    return Times(before, after, max(own.load for _, own in timed))


def _latencies(pairs: list[RowPair], base: Baseline, new: Baseline) -> Times | str:
    """Each side's rounds, or why they cannot be compared. Latency is measured alone, whatever `jobs` is."""
    before, after, load, reason = {}, {}, 0.0, "it was not measured on both sides"
    for old, own in pairs:
        if old.latency is None or own.latency is None:
            continue
        if reason := _incomparable(base.setups[old.latency_setup], new.setups[own.latency_setup], "jobs"):
            return reason
        before[old.latency], after[own.latency] = (
            base.latencies_ms[old.latency],
            new.latencies_ms[own.latency],
        )
        load = max(load, own.latency_load)
    return reason or Times([*chain(*before.values())], [*chain(*after.values())], load)


def _incomparable(before: TimingSetup, after: TimingSetup, *ignored: str) -> str:
    """Why times from these two setups cannot be compared; empty if they can."""
    old, own = (
        one.hardware | one.model_dump(exclude={"hardware", "busy", *ignored}) for one in (before, after)
    )
    busy = " and ".join(side for side, one in [("BASE", before), ("NEW", after)] if one.busy)
    return differences(old, own) or (busy and f"the machine was busy in {busy}; run again with --fresh")
