"""`faultgraph benchmark`."""

from pathlib import Path
from typing import Annotated

import typer

from faultgraph.bench.cli import flags
from faultgraph.bench.cli.run import carry_out


def benchmark(
    model: Annotated[str, typer.Argument(help="A built-in model, or yours as my_net.py:MyNet.")],
    input_: flags.Input = None,
    epochs: flags.Epochs = None,
    assignments: flags.Set = None,
    seeds: Annotated[
        str | None, typer.Option(metavar="N", help="Any other number is unofficial.", show_default="3")
    ] = None,
    snr: Annotated[
        str | None, typer.Option(help="Further noise levels in dB, for the report. They are not scored.")
    ] = None,
    fresh: flags.Fresh = False,
    dry_run: flags.DryRun = False,
    report: flags.Report = True,
    device: flags.Device = None,
    jobs: flags.Jobs = None,
    threads: flags.Threads = None,
    scheduler: flags.Scheduler = None,
    time_limit: flags.TimeLimit = None,
    out: Annotated[Path, typer.Option(help="The result folder.")] = Path("benchmark"),
) -> None:
    """Score one model on the frozen suite, and place it among the reference models."""
    settings = flags.read_flags({"input": input_, "epochs": epochs, "seeds": seeds, "snr": snr}, assignments)

    from faultgraph.bench.execution.resources import Resources
    from faultgraph.bench.suite_runner import BenchmarkRunner

    resources = Resources(device, jobs, threads, scheduler, time_limit)
    carry_out(BenchmarkRunner(model, settings, out, resources, fresh), dry_run, report)
