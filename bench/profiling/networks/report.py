"""Measurements of models as text and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from faultgraph.bench.profiling.networks.measure import ModelMeasurement
from faultgraph.bench.profiling.networks.stages import STAGES
from faultgraph.bench.tables.plain import to_text
from faultgraph.bench.tables.table import table_of

CALLS_FOR_P99 = 100
SHOWN_MODULES = 5
LEGEND = (
    f"* From fewer than {CALLS_FOR_P99} calls, so about the slowest of them; raise --seconds.\n"
    "A study computes features once, so a training step's time leaves them out."
)


def model_text(measurements: Sequence[ModelMeasurement]) -> str:
    """One model's whole calls, their stages, and what is slowest at the largest batch."""
    calls, stages = [], []
    for one in measurements:
        case = {"": one.kind, "batch": str(one.batch)}
        calls.append(
            case
            | {
                "median ms": f"{one.median_ms:.3f}",
                "p99 ms": f"{one.p99_ms:.3f}" + "*" * (len(one.calls_ms) < CALLS_FOR_P99),
                "samples/s": f"{one.samples_per_s:,.0f}",
                "MFLOP": f"{one.flops / 1e6:,.1f}",
                "GFLOP/s": f"{one.flops / one.median_ms / 1e6:,.1f}",
                "peak MB": f"{one.peak_memory_mb:,.1f}",
            }
        )
        times = {
            f"{name} ms": f"{one.stages_ms[name]:.3f}" if name in one.stages_ms else "" for name in STAGES
        }
        stages.append(case | times)
    tables = [
        to_text(table_of(list(rows[0]), [list(row.values()) for row in rows])) for rows in (calls, stages)
    ]
    return "\n\n".join(
        [f"{measurements[0].model} on {measurements[0].device}", *tables, _slowest(measurements)]
    )


def _slowest(measurements: Sequence[ModelMeasurement]) -> str:
    lines = []
    for one in {one.kind: one for one in measurements}.values():
        stages = {name: ms for name, ms in one.stages_ms.items() if one.includes(name)}
        name = max(stages, key=stages.__getitem__)
        share = stages[name] / sum(stages.values())
        lines.append(f"Slowest stage of {one.kind} at batch {one.batch}: {name}, {share:.0%}.")
    last = [one for one in measurements if one.modules_ms][-1]
    lines.append(f"Slowest modules of a forward pass at batch {last.batch}, each without those inside it:")
    lines += [
        f"{ms:10.3f} ms{ms / sum(last.modules_ms.values()):5.0%}  {module}"
        for module, ms in list(last.modules_ms.items())[:SHOWN_MODULES]
    ]
    return "\n".join(lines)


def as_rows(measurements: Sequence[ModelMeasurement]) -> list[dict[str, Any]]:
    return [
        {name: value for name, value in asdict(one).items() if name != "calls_ms"}
        | {
            "contender": "ours",
            "samples_ms": one.rounds_ms,
            "calls": len(one.calls_ms),
            "median_ms": one.median_ms,
            "p99_ms": one.p99_ms,
            "samples_per_s": one.samples_per_s,
            "flops": one.flops,
        }
        for one in measurements
    ]
