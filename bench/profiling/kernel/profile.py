"""A profile of the kernel from start to end."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from rich.console import Console

from faultgraph.bench.errors import UsageError
from faultgraph.bench.hardware.devices import use_device
from faultgraph.bench.profiling.conditions import conditions, describe
from faultgraph.bench.profiling.document import require_free
from faultgraph.bench.profiling.kernel import cases, report
from faultgraph.bench.profiling.kernel.measure import Profiler, require_room

MAX_ROUNDS = 10_000


def profile_kernel(
    shapes: str | Iterable[str] = (),
    *,
    only: str = "",
    full: bool = False,
    once: bool = False,
    rounds: int = 9,
    device: str | None = None,
    threads: int | None = None,
    out: str | Path | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """`faultgraph profile kernel`, with a row per case and contender. A shape is written as "64x10x512x2".

    With `progress`, each case is printed as it ends. From here on, malloc keeps freed blocks of up to 32 MiB.
    """
    selection, hardware = cases.CaseFilter.parse(only), use_device(device)
    chosen = [cases.Shape.parse(text) for text in ([shapes] if isinstance(shapes, str) else shapes)]
    if full:
        chosen += cases.GPU_SHAPES if hardware.type == "cuda" else cases.ALL_SHAPES
    timed = selection.cases(chosen or cases.QUICK_SHAPES)
    if not 1 <= rounds <= MAX_ROUNDS:
        raise UsageError(f"rounds={rounds} is outside the range from 1 to {MAX_ROUNDS:,}.")
    if once and out:
        raise UsageError("--once times nothing, so --out would stay empty; drop one of them.")
    require_room(timed, hardware)
    if out:
        require_free(Path(out), "kernel", "kernel.md", "kernel.png")

    show = Console(quiet=not progress, highlight=False).out
    profiler = Profiler(hardware, selection.contenders)
    measurements = []
    with conditions(hardware, threads) as environment:
        show(describe(environment))
        try:
            for case in timed:
                if once:
                    show(f"{case.name}: called {', '.join(profiler.call_once(case))}")
                else:
                    measurements.append(profiler.measure(case, rounds))
                    show(f"\n{report.case_text(measurements[-1])}")
        finally:
            if out and measurements:  # an interrupted sweep keeps what it measured
                show("\nWrote", *report.write_files(measurements, environment, Path(out)))
    return pd.DataFrame(report.as_rows(measurements))
