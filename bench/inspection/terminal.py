"""A data set's summary as tables."""

from typing import Any

from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from faultgraph.bench.tables.table import Cell, Column, Table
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

    _print_table(f"Recordings (total {'duration' if rate else 'points'})", *_contents(summary), console)
    for channel in summary["channels"]:
        title = (
            f"{channel}: median (5th to 95th percentile) over segments of {summary['segment_points']} points"
        )
        measures = [(one["label"], one["channels"][channel]) for one in summary["by_class"]]
        rows = [[label, *map(_spread, found.values())] for label, found in measures]
        _print_table(
            title,
            ["class", "RMS", "kurtosis", f"centroid, {'Hz' if rate else 'cycles/point'}"],
            rows,
            console,
        )

    console.print(Text("\nTraps" if summary["traps"] else "\nNo traps found.", "bold"))
    traps = RichTable.grid(padding=(0, 1))
    for trap in summary["traps"]:
        traps.add_row("-", Text(one_line(trap["message"]), overflow="fold"))
    if summary["traps"]:
        console.print(traps)


def _contents(summary: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    cells = {
        (
            cell["label"],
            cell["condition"],
        ): f"{cell['recordings']} ({_duration(cell).removesuffix(' points')})"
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


def _print_table(title: str, header: list[str], rows: list[list[str]], console: Console) -> None:
    columns = [
        Column(name, list(map(Cell, cells)), prose=place == 0)
        for place, (name, *cells) in enumerate(zip(header, *rows, strict=True))
    ]
    print_tables([Table("", title, columns)], console)


def _duration(extent: dict[str, Any]) -> str:
    if extent["seconds"] is None:
        return f"{extent['points']:,} points"
    return f"{_number(extent['seconds'])} s"


def _spread(spread: dict[str, float] | None) -> str:
    if spread is None:
        return "flat"
    return f"{_number(spread['median'])} ({_number(spread['p5'])} to {_number(spread['p95'])})"


def _number(value: float) -> str:
    return f"{value:.0f}" if 100 <= value < 1e7 else f"{value:#.3g}".rstrip(".")
