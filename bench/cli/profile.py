"""`faultgraph profile`: speed measurements."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from faultgraph.bench.cli.flags import Input, read_flags

app = typer.Typer(help="Measure speed. Without a command, that of the kernel.")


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
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    threads: Annotated[
        int | None, typer.Option(min=1, max=1024, help="CPU threads; by default torch's own.")
    ] = None,
    rounds: Annotated[int, typer.Option(min=1, help="Turns that each contender gets.")] = 9,
    out: Annotated[
        Path | None, typer.Option(file_okay=False, help="Folder for kernel.json, .md and .png.")
    ] = None,
) -> None:
    """Time the graph operators beside torch, DGL, PyG and a plain copy."""
    from faultgraph.bench.errors import UsageError
    from faultgraph.bench.profiling.kernel import cases

    selection = cases.Selection.parse(",".join(only or []))
    shapes = [cases.Shape.parse(text) for text in shape or []]
    if once and out:
        raise UsageError("--once times nothing, so --out would stay empty; drop one of them.")

    import torch

    from faultgraph.bench.profiling.kernel import report
    from faultgraph.bench.profiling.kernel.contenders import DisagreementError
    from faultgraph.bench.profiling.kernel.measure import Profiler, choose_device, require_room
    from faultgraph.bench.profiling.timing import steady_allocator

    chosen_device = choose_device(device)
    if full:
        shapes += cases.GPU_SHAPES if chosen_device.type == "cuda" else cases.ALL_SHAPES
    chosen_cases = selection.cases(shapes or cases.QUICK_SHAPES)
    require_room(chosen_cases, chosen_device)
    if out:
        out.mkdir(parents=True, exist_ok=True)
    if threads:
        torch.set_num_threads(threads)
    steady_allocator()

    environment = report.profile_environment(chosen_device)
    print(report.describe(environment), flush=True)
    profiler = Profiler(chosen_device, selection.contenders)
    if once:
        for case in chosen_cases:
            print(f"{case.name}: called {', '.join(profiler.call_once(case))}")
        return

    measurements = []
    try:
        for case in chosen_cases:
            measurements.append(profiler.measure(case, rounds))
            print(f"\n{report.case_text(measurements[-1])}", flush=True)
    except DisagreementError as error:
        print(f"Error: {error}", file=sys.stderr)
        raise typer.Exit(1) from error
    finally:
        if out and measurements:  # an interrupted sweep keeps what it measured
            print("\nWrote", *report.write_files(measurements, environment, out))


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
    channels: Annotated[int, typer.Option(min=1, max=1024, help="How many sensors.")] = 1,
    classes: Annotated[int, typer.Option(min=2, max=10_000, help="How many classes.")] = 10,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    threads: Annotated[
        int | None, typer.Option(min=1, max=1024, help="CPU threads; by default torch's own.")
    ] = None,
    seconds: Annotated[float, typer.Option(min=0, max=3600, help="Time to spend on each latency.")] = 1.0,
    out: Annotated[
        Path | None, typer.Option(file_okay=False, help="Folder for models.json and a Chrome trace.")
    ] = None,
) -> None:
    """Break a training step and an inference call into stages, with FLOPs, memory and latency."""
    changes = read_flags({"models": names, "input": input_}, assignments)
    batches = read_flags({"batch": batch}, None)["batch"]

    import torch

    from faultgraph.bench.profiling.kernel.measure import choose_device
    from faultgraph.bench.profiling.networks.profile import profile_models
    from faultgraph.bench.profiling.networks.subjects import find_subjects
    from faultgraph.bench.profiling.timing import steady_allocator

    subjects = find_subjects(changes, channels, classes)
    if threads:
        torch.set_num_threads(threads)
    steady_allocator()
    profile_models(
        subjects, batches if isinstance(batches, list) else [batches], choose_device(device), seconds, out
    )
