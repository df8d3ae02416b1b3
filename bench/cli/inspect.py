"""`faultgraph inspect`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from faultgraph.bench.cli.flags import Channels, names_in


def inspect(
    data: Annotated[str, typer.Argument(help="A data set's name, a folder of recordings or a manifest.")],
    channels: Channels = None,
    conditions: Annotated[str | None, typer.Option(help="Conditions to read, such as 0hp,1hp.")] = None,
    sample_rate: Annotated[float | None, typer.Option(metavar="HZ", help="The recordings' rate.")] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON, and draw only if --out is given.")
    ] = False,
    figures: Annotated[bool, typer.Option(help="Draw each class's signal.")] = True,
    out: Annotated[
        Path | None, typer.Option(help="The figures' folder.", show_default="results/inspect")
    ] = None,
) -> None:
    """Describe a data set, draw its classes, and name the traps that would flatter a model."""
    from rich.console import Console

    from faultgraph.bench.inspection.summary import inspect_dataset
    from faultgraph.bench.inspection.terminal import print_summary

    folder = out or (None if as_json else Path("results/inspect"))
    reading = {"channels": names_in(channels), "conditions": names_in(conditions), "sample_rate": sample_rate}
    summary = inspect_dataset(data, folder if figures else None, **reading)
    if as_json:
        print(json.dumps(summary, indent=2, allow_nan=False))
        return
    print_summary(summary, Console())
    if summary["figures"]:
        print(f"\nFigures: {', '.join(summary['figures'])}")
