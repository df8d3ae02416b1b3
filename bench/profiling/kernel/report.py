"""Measurements as text, JSON, a Markdown table and a plot."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from faultgraph.bench.profiling.conditions import describe
from faultgraph.bench.profiling.document import write_profile
from faultgraph.bench.profiling.kernel.cases import CONTENDERS
from faultgraph.bench.profiling.kernel.measure import KernelMeasurement
from faultgraph.bench.tables.plain import to_markdown, to_text
from faultgraph.bench.tables.table import Table, table_of

MARKERS = dict(zip(CONTENDERS[1:], "osD^v|", strict=True))


def case_text(measurement: KernelMeasurement) -> str:
    rows = []
    for name, timing in measurement.wall.items():
        row = {"": name, "median ms": f"{timing.median_ms:.4f}", "spread": f"{timing.spread:.0%}"}
        if measurement.flushed:
            row["warm ms"] = f"{measurement.warm[name].median_ms:.4f}"
            row["flushed ms"] = f"{measurement.flushed[name].median_ms:.4f}"
        row["time / ours"] = _times(measurement.ratio(name))
        row["GB/s"] = f"{measurement.gigabytes_per_second(name):.1f}"
        rows.append(row)
    return to_text(_table(rows, measurement.case.name))


def write_files(
    measurements: Sequence[KernelMeasurement], environment: dict[str, Any], folder: Path
) -> list[Path]:
    json_path = write_profile(folder, "kernel", environment, as_rows(measurements))
    table_path, plot_path = json_path.with_suffix(".md"), json_path.with_suffix(".png")
    table_path.write_text(f"{describe(environment)}\n\n{markdown_table(measurements)}\n")
    plot(measurements, describe(environment)).savefig(plot_path, dpi=130)
    return [json_path, table_path, plot_path]


def as_rows(measurements: Sequence[KernelMeasurement]) -> list[dict[str, Any]]:
    timings = []
    for measurement in measurements:
        for name, timing in measurement.wall.items():
            entry = {
                "case": measurement.case.name,
                "contender": name,
                "samples_ms": list(timing.samples_ms),
                "median_ms": timing.median_ms,
                "spread": timing.spread,
                "time_over_ours": measurement.ratio(name),
                "gb_per_s": measurement.gigabytes_per_second(name),
            }
            if measurement.flushed:
                entry["event_warm_ms"] = list(measurement.warm[name].samples_ms)
                entry["event_flushed_ms"] = list(measurement.flushed[name].samples_ms)
            timings.append(entry)
    return timings


def markdown_table(measurements: Sequence[KernelMeasurement]) -> str:
    rows = []
    for measurement in measurements:
        case = measurement.case
        row = {"Shape": str(case.shape), "Operator": case.operator + " backward" * case.is_backward}
        if ours := measurement.wall.get("ours"):
            row |= {"ms": f"{ours.median_ms:.3f}", "Spread": f"{ours.spread:.0%}"}
            if measurement.flushed:
                row["Warm ms"] = f"{measurement.warm['ours'].median_ms:.3f}"
                row["Flushed ms"] = f"{measurement.flushed['ours'].median_ms:.3f}"
            row["GB/s"] = f"{measurement.gigabytes_per_second('ours'):.1f}"
        row |= {name: _times(measurement.ratio(name)) for name in measurement.wall if name != "ours"}
        rows.append(row)
    return to_markdown(_table(rows))


def plot(measurements: Sequence[KernelMeasurement], title: str) -> Figure:
    figure = Figure((9, 1.9 + 0.22 * len(measurements)), layout="constrained")
    axes = figure.subplots()
    for colour, (name, marker) in enumerate(MARKERS.items()):
        points = [(ratio, row) for row, one in enumerate(measurements) if (ratio := one.ratio(name))]
        if points:
            axes.plot(*zip(*points, strict=True), marker, color=f"C{colour}", label=name, alpha=0.85, mew=1.5)
    axes.axvline(1, color="black", linewidth=1, label="ours")
    axes.set_yticks(range(len(measurements)), [one.case.name for one in measurements], fontsize=8)
    axes.set(xscale="log", ylim=(len(measurements) - 0.5, -0.5))
    axes.set_xlabel("Time relative to ours (left of the line is faster)")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda ratio, _: f"{ratio:g}x"))
    axes.grid(alpha=0.25)
    axes.set_title(title, fontsize=9)
    figure.legend(loc="outside lower center", ncols=len(CONTENDERS), frameon=False)
    return figure


def _table(rows: list[dict[str, str]], caption: str = "") -> Table:
    headers = list(dict.fromkeys(header for row in rows for header in row))
    return table_of(headers, [[row.get(header, "") for header in headers] for row in rows], caption)


def _times(ratio: float | None) -> str:
    if ratio is None:
        return ""
    return f"{ratio:.{0 if ratio >= 100 else 1 if ratio >= 10 else 2}f}x"
