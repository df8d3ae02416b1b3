"""A data set's summary as tables."""

from textwrap import wrap
from typing import Any

from rich.console import Console
from rich.text import Text

from faultgraph.bench.tables.table import table_of
from faultgraph.bench.tables.terminal import print_tables
from faultgraph.bench.tables.text import count, one_line


def print_summary(summary: dict[str, Any], console: Console) -> None:
    rate = summary["sample_rate_hz"]
    about = [
        count(len(summary["classes"]), "class", "classes"),
        count(len(summary["conditions"]), "condition"),
        count(summary["recordings"], "recording"),
        _duration(summary),
        "rate unknown" if rate is None else f"{rate:g} Hz" + " (inferred)" * summary["rate_inferred"],
    ]
    name = one_line(summary["name"]) + " (simulated)" * summary["simulated"]
    console.print(Text.assemble((name, "bold"), f": {', '.join(about)}"))
    console.print(Text(one_line(f"Channels: {', '.join(summary['channels'])}")))
    if summary["citation"]:
        console.print(Text(f"Cite: {summary['citation']}", "dim"))

    tables = [table_of(*_contents(summary), f"Recordings (total {'duration' if rate else 'points'})")]
    for channel in summary["channels"]:
        title = (
            f"{channel}: median (5th to 95th percentile) over segments of {summary['segment_points']} points"
        )
        measures = [(one["label"], one["channels"][channel]) for one in summary["by_class"]]
        rows = [[label, *map(_spread, found.values())] for label, found in measures]
        centroid = f"centroid, {'Hz' if rate else 'cycles/point'}"
        tables.append(table_of(["class", "RMS", "kurtosis", centroid], rows, title))
    print_tables(tables, console)

    console.print(Text("\nTraps" if summary["traps"] else "\nNo traps found.", "bold"))
    for trap in summary["traps"]:
        lines = wrap(one_line(trap["message"]), console.width - 2, break_on_hyphens=False)
        console.print(Text("- " + "\n  ".join(lines)))


def _contents(summary: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    cells = {
        (cell["label"], cell["condition"]): f"{cell['recordings']} ({_duration(cell, unit='')})"
        for cell in summary["cells"]
    }
    rows = [
        [
            one["label"],
            str(one["specimens"] or "?"),
            "/".join(f"{rate:g}" for rate in one["recorded_at_hz"]) or "?",
            *(cells.get((one["label"], condition), "none") for condition in summary["conditions"]),
        ]
        for one in summary["by_class"]
    ]
    return ["class", "specimens", "Hz", *summary["conditions"]], rows


def _duration(extent: dict[str, Any], unit: str = " points") -> str:
    if extent["seconds"] is None:
        return f"{extent['points']:,}{unit}"
    return f"{_number(extent['seconds'])} s"


def _spread(spread: dict[str, float] | None) -> str:
    if spread is None:
        return "flat"
    return f"{_number(spread['median'])} ({_number(spread['p5'])} to {_number(spread['p95'])})"


def _number(value: float) -> str:
    return f"{value:.0f}" if 100 <= value < 1e7 else f"{value:#.3g}".rstrip(".")
