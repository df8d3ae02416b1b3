"""`faultgraph run`."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from faultgraph.bench.cli import flags

if TYPE_CHECKING:
    from faultgraph.bench.runner import Runner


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
    input_: flags.Input = None,
    channels: flags.Channels = None,
    seeds: Annotated[str | None, typer.Option(metavar="N", help="Runs of each model on each task.")] = None,
    epochs: flags.Epochs = None,
    folds: Annotated[str | None, typer.Option(metavar="N", help="Test on each of N blocks in turn.")] = None,
    snr: Annotated[str | None, typer.Option(help="Noise levels in dB, such as --snr=-4,0.")] = None,
    assignments: flags.Set = None,
    fresh: flags.Fresh = False,
    dry_run: flags.DryRun = False,
    report: flags.Report = True,
    device: flags.Device = None,
    jobs: flags.Jobs = None,
    threads: flags.Threads = None,
    scheduler: flags.Scheduler = None,
    time_limit: flags.TimeLimit = None,
    out: Annotated[Path, typer.Option(help="The result folder.")] = Path("results"),
) -> None:
    """Train and compare models. Repeating a command runs only what is missing."""
    from faultgraph.bench.study.study import Study

    named = {"data": data, "models": models, "split": split, "input": input_, "channels": channels}
    changes = flags.read_flags(
        named | {"seeds": seeds, "epochs": epochs, "folds": folds, "snr": snr}, assignments
    )
    base = Study.load(study or "quick")
    if study is None and "models" in changes:
        # The default study shrinks its models and their training. Whoever names models means them whole.
        base = Study(base.data, changes["models"])
    asked = base.override(**changes)

    from faultgraph.bench.execution.resources import Resources
    from faultgraph.bench.runner import Runner

    carry_out(
        Runner(asked, out, Resources(device, jobs, threads, scheduler, time_limit), fresh), dry_run, report
    )


def carry_out(runner: "Runner", dry_run: bool, report: bool) -> None:
    """Lists a study's runs, or completes it and prints its results."""
    from rich.console import Console

    from faultgraph.bench.report.build import report_page
    from faultgraph.bench.report.terminal import print_summary
    from faultgraph.bench.tables.plain import to_text
    from faultgraph.bench.tables.table import table_of

    out = runner.store.folder
    if dry_run:
        runs = runner.listing()
        shown = runs.astype(object).where(runs.notna(), "").loc[:, lambda t: (t != "").any()].astype(str)
        print(to_text(table_of(list(shown), shown.to_numpy().tolist())))
        print(f"{len(runs)} runs, of which {runs['stored'].sum()} are stored in {out}.")
        return
    try:
        results = runner.complete(shlex.join(["faultgraph", *sys.argv[1:]]), Console(stderr=True), report)
    except KeyboardInterrupt:
        how = "repeat the command without --fresh" if runner.fresh else "repeat the command"
        print(f"Stopped. Finished runs are kept in {out}; {how} to go on.", file=sys.stderr)
        raise typer.Exit(130) from None
    print_summary(results, Console())
    print(
        f"Results: {', '.join(str(out / name) for name in runner.tables)}"
        + (f"\nReport: {report_page(out)}" if report else "")
    )
    if (results.table["status"] == "failed").any():
        print(f"Some runs failed; their tracebacks are in {out / 'failures'}.", file=sys.stderr)
        raise typer.Exit(1)
