"""`faultgraph profile`: speed measurements."""

from pathlib import Path
from typing import Annotated

import typer

from faultgraph.bench.cli.flags import Device, Input, read_flags

app = typer.Typer(help="Measure speed. Without a command, that of the kernel.")
Threads = Annotated[int | None, typer.Option(help="CPU threads.", show_default="torch's own")]


@app.callback(invoke_without_command=True)
def default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        kernel()


@app.command()
def kernel(
    shape: Annotated[
        list[str] | None,
        typer.Option(
            metavar="GxNxFxO", help="Graphs, nodes, features and order, such as 64x10x1024x3. Repeatable."
        ),
    ] = None,
    full: Annotated[
        bool, typer.Option("--full", help="Sweep batch 1 to 4096 and 5 to 1024 nodes; takes minutes.")
    ] = False,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WORDS",
            help="Keep these operators (knn_legendre, knn_graph, legendre_basis), directions (forward,"
            " backward) or contenders (ours, torch, compiled, captured, dgl, pyg, floor).",
        ),
    ] = None,
    once: Annotated[
        bool, typer.Option("--once", help="Make one call and time nothing, for Nsight Compute.")
    ] = False,
    device: Device = None,
    threads: Threads = None,
    rounds: Annotated[int, typer.Option(help="Turns that each contender gets.")] = 9,
    out: Annotated[Path | None, typer.Option(help="Folder for kernel.json, .md and .png.")] = None,
) -> None:
    """Time the graph operators beside torch, DGL, PyG and a plain copy."""
    from faultgraph.bench.profiling.kernel.profile import profile_kernel

    profile_kernel(
        shape or (),
        only=",".join(only or []),
        full=full,
        once=once,
        rounds=rounds,
        device=device,
        threads=threads,
        out=out,
    )


@app.command()
def models(
    names: Annotated[
        str, typer.Option("--models", help="Such as sa_lgcn,gcn,my_net.py:MyNet.")
    ] = "sa_lgcn,gin_st,gcn",
    batch: Annotated[str, typer.Option(metavar="N,N", help="Batch sizes.")] = "1,16,64",
    input_: Input = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="A model's setting, such as hidden=128,1024, or window, nodes, sensors or precision.",
        ),
    ] = None,
    channels: Annotated[int, typer.Option(help="How many sensors.")] = 1,
    classes: Annotated[int, typer.Option(help="How many classes.")] = 10,
    device: Device = None,
    threads: Threads = None,
    seconds: Annotated[float, typer.Option(help="Time to spend on each latency.")] = 1.0,
    out: Annotated[Path | None, typer.Option(help="Folder for models.json and a Chrome trace.")] = None,
) -> None:
    """Break a training step and an inference call into stages, with FLOPs, memory and latency."""
    settings = read_flags({"models": names, "batch": batch, "input": input_}, assignments)
    from faultgraph.bench.profiling.networks.profile import profile_models

    chosen, batches = settings.pop("models"), settings.pop("batch")
    profile_models(
        chosen,
        batches,
        settings=settings,
        channels=channels,
        classes=classes,
        seconds=seconds,
        device=device,
        threads=threads,
        out=out,
    )
