"""The speed that the kernel aims for, and whether a measurement reaches it."""

from faultgraph.bench.profiling.kernel.cases import HEADLINE_SHAPES, Case
from faultgraph.bench.profiling.kernel.measure import Measurement

NEAR_THE_FLOOR = 1.5
COPY_BANDWIDTH_SHARE = 0.75


def verdict(measurement: Measurement) -> str:
    """Such as "met: 3x" or "missed: 12x, 50x DGL"; empty if ours or torch was not timed."""
    over_torch = measurement.ratio_to_best_torch
    if over_torch is None:
        return ""
    goals = (_gpu_goals if measurement.flushed else _cpu_goals)(measurement, over_torch)
    missed = [goal for goal, is_met in goals.items() if not is_met]
    if not missed:
        return f"met: {', '.join(goals)}"
    if not measurement.flushed and (measurement.ratio("floor") or 0) >= 1 / NEAR_THE_FLOOR:
        return "met: floor"
    return f"missed: {', '.join(missed)}"


def _is_headline(case: Case) -> bool:
    return case.shape in HEADLINE_SHAPES and case.operator == "knn_legendre" and not case.is_backward


def _cpu_goals(measurement: Measurement, over_torch: float) -> dict[str, bool]:
    case = measurement.case
    if _is_headline(case):
        over_dgl = measurement.ratio("dgl")
        return {"12x": over_torch >= 12} | ({"50x DGL": over_dgl >= 50} if over_dgl else {})
    if case.shape.nodes > 64:
        return {"1x": over_torch >= 1}
    factor = 5 if case.shape.graphs == 1 and not case.is_backward else 3
    return {f"{factor}x": over_torch >= factor}


def _gpu_goals(measurement: Measurement, over_torch: float) -> dict[str, bool]:
    goals = {"1x": over_torch >= 1}
    if _is_headline(measurement.case):
        for contender, factor in (("torch", 10), ("captured", 3)):
            if ratio := measurement.ratio(contender):
                goals[f"{factor}x {contender}"] = ratio >= factor
    if measurement.case.shape.graphs >= 4096 and "floor" in measurement.flushed:
        share = measurement.gigabytes_per_second("ours") / measurement.gigabytes_per_second("floor")
        goals[f"{COPY_BANDWIDTH_SHARE:.0%} of a copy"] = share >= COPY_BANDWIDTH_SHARE
    return goals
