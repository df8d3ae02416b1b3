"""`faultgraph report`."""

from pathlib import Path
from typing import Annotated

import typer

from faultgraph.bench.cli.flags import names_in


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
    from faultgraph.bench.report.terminal import print_summary
    from faultgraph.bench.results.study_results import StudyResults

    results = StudyResults(folder)
    page = write_report(
        results,
        models=names_in(models) or (),
        condition=condition,
        seed=seed,
        everything=everything,
        fresh=fresh,
    )
    print_summary(results, Console())
    print(f"Report: {page}")
