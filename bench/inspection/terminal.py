"""A data set's summary as tables."""

from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text


def print_summary(summary: dict[str, Any], console: Console) -> None:
    rate = summary["sample_rate_hz"]
    about = [
        f"{len(summary['classes'])} classes",
        f"{len(summary['conditions'])} condition{'s' * (len(summary['conditions']) > 1)}",
        f"{summary['recordings']} recordings",
        _duration(summary),
        "rate unknown" if rate is None else f"{rate:g} Hz" + " (inferred)" * summary["rate_inferred"],
    ]
    name = _plain(summary["name"]) + " (simulated)" * summary["simulated"]
    console.print(Text.assemble((name, "bold"), f": {', '.join(about)}"))
    console.print(Text(_plain(f"Channels: {', '.join(summary['channels'])}")))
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
    traps = Table.grid(padding=(0, 1))
    for trap in summary["traps"]:
        traps.add_row("-", Text(_plain(trap["message"]), overflow="fold"))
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
    """A table too wide for the terminal is printed in parts, each with the first column."""
    console.print(Text(f"\n{_plain(title)}", "bold"))
    widths = [2 + max(map(cell_len, column)) for column in zip(header, *rows, strict=True)]
    parts = [[0]]
    for column in range(1, len(header)):
        if len(parts[-1]) > 1 and sum(widths[place] for place in [*parts[-1], column]) > console.width + 2:
            parts.append([0])
        parts[-1].append(column)
    for part in parts:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1), pad_edge=False)
        for place in part:
            table.add_column(
                Text(_plain(header[place])), justify="right" if place else "left", overflow="fold"
            )
        for row in rows:
            table.add_row(*(Text(_plain(row[place])) for place in part))
        console.print(table, new_line_start=part is not parts[0])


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


def _plain(text: str) -> str:
    """Names come from files, and must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
