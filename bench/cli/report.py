"""`faultgraph report`."""

from pathlib import Path
from typing import Annotated

import typer


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The --out folder of `faultgraph run`.")],
    models: Annotated[
        str | None,
        typer.Option(help="Models that get figures of their own.", show_default="yours and the papers'"),
    ] = None,
    condition: Annotated[
        str | None, typer.Option(help="The test condition of curves, confusion, t-SNE and attention.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="The seed of confusion, t-SNE and attention.", show_default="the first")
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Draw every figure for every data set, split and swept value.")
    ] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Write it again even if it is up to date.")] = False,
) -> None:
    """Write report.html, tables/ and figures/ from stored results. Trains nothing."""
    from rich.console import Console

    from faultgraph.bench.report.build import write_report
    from faultgraph.bench.report.choices import Choices
    from faultgraph.bench.report.terminal import print_summary
    from faultgraph.bench.results.store import Store
    from faultgraph.bench.results.study_results import StudyResults

    names = tuple(filter(None, map(str.strip, (models or "").split(","))))
    store = Store(folder)
    store.load_manifest()  # taking the lock would turn a mistyped path into a new folder
    with store.locked():
        results = StudyResults(folder)
        page = write_report(results, Choices(names, condition, seed, everything), fresh)
    print_summary(results, Console())
    print(f"Report: {page}")
