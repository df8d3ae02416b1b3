"""`faultgraph inspect`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from faultgraph.bench.cli.flags import Channels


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
    from faultgraph.bench.inspection.summary import summarise
    from faultgraph.datasets import load_dataset

    dataset = load_dataset(
        data, channels=_names(channels), sample_rate=sample_rate, conditions=_names(conditions)
    )
    summary = summarise(dataset)
    if not as_json:
        from rich.console import Console

        from faultgraph.bench.inspection.terminal import print_summary

        print_summary(summary, Console())
    drawn = []
    if figures and (out or not as_json):
        from faultgraph.bench.inspection.figures import draw_classes

        drawn = [str(path) for path in draw_classes(dataset, out or Path("results/inspect"))]
    if as_json:
        print(json.dumps(summary | {"figures": drawn}, indent=2, allow_nan=False))
    elif drawn:
        print(f"\nFigures: {', '.join(drawn)}")


def _names(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]
