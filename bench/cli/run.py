"""`faultgraph run`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from faultgraph.bench.cli.flags import Channels, Device, Epochs, Input, Set, read_flags


def run(
    study: Annotated[
        str | None,
        typer.Argument(help="A TOML file or a built-in study. Flags override it.", show_default="quick"),
    ] = None,
    data: Annotated[str | None, typer.Option(help="A data set's name, or a folder of recordings.")] = None,
    models: Annotated[str | None, typer.Option(help="Such as sa_lgcn,gcn,my_net.py:MyNet.")] = None,
    split: Annotated[
        str | None, typer.Option(help="time, condition, transfer, specimen, rig or random.")
    ] = None,
    input_: Input = None,
    channels: Channels = None,
    seeds: Annotated[str | None, typer.Option(metavar="N", help="Runs of each model on each task.")] = None,
    epochs: Epochs = None,
    folds: Annotated[str | None, typer.Option(metavar="N", help="Test on each of N blocks in turn.")] = None,
    snr: Annotated[str | None, typer.Option(help="Noise levels in dB, such as --snr=-4,0.")] = None,
    assignments: Set = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Train everything again, stored or not.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the study and list its runs.")] = False,
    report: Annotated[bool, typer.Option(help="Write report.html, tables and figures.")] = True,
    device: Device = None,
    jobs: Annotated[
        int | None, typer.Option(help="Runs at a time; 0 stays in this process.", show_default="one per core")
    ] = None,
    threads: Annotated[
        int | None, typer.Option(help="Threads of a run.", show_default="cores / jobs")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on.")
    ] = None,
    time_limit: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Fail a run that takes longer.")
    ] = None,
    out: Annotated[Path, typer.Option(help="The result folder.")] = Path("results"),
) -> None:
    """Train and compare models. Repeating a command runs only what is missing."""
    from rich.console import Console

    from faultgraph.bench.study.study import Study

    flags = {"data": data, "models": models, "split": split, "input": input_, "channels": channels}
    changes = read_flags(flags | {"seeds": seeds, "epochs": epochs, "folds": folds, "snr": snr}, assignments)
    base = Study.load(study or "quick")
    if study is None and "models" in changes:
        # The default study shrinks its models and their training. Whoever names models means them whole.
        base = Study(base.data, changes["models"])
    asked = base.override(**changes)

    from faultgraph.bench.execution.resources import Resources
    from faultgraph.bench.report.build import report_page
    from faultgraph.bench.report.terminal import print_summary
    from faultgraph.bench.runner import Runner
    from faultgraph.bench.tables.plain import to_text
    from faultgraph.bench.tables.table import table_of

    runner = Runner(asked, out, Resources(device, jobs, threads, scheduler, time_limit), fresh)
    if dry_run:
        runs = runner.listing()
        shown = runs.astype(object).where(runs.notna(), "").loc[:, lambda t: (t != "").any()].astype(str)
        print(to_text(table_of(list(shown), shown.to_numpy().tolist())))
        print(f"{len(runs)} runs, of which {runs['stored'].sum()} are stored in {out}.")
        return
    try:
        results = runner.complete(shlex.join(["faultgraph", *sys.argv[1:]]), Console(stderr=True), report)
    except KeyboardInterrupt:
        how = "repeat the command without --fresh" if fresh else "repeat the command"
        print(f"Stopped. Finished runs are kept in {out}; {how} to go on.", file=sys.stderr)
        raise typer.Exit(130) from None
    print_summary(results, Console())
    print(f"Results: {out / 'results.csv'}" + (f"\nReport: {report_page(out)}" if report else ""))
    if (results.table["status"] == "failed").any():
        print(f"Some runs failed; their tracebacks are in {out / 'failures'}.", file=sys.stderr)
        raise typer.Exit(1)
