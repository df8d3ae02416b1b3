"""A profile of several models from start to end."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from rich.console import Console

from faultgraph.bench.errors import UsageError
from faultgraph.bench.hardware.devices import use_device
from faultgraph.bench.profiling.conditions import conditions, describe
from faultgraph.bench.profiling.document import require_free, write_profile
from faultgraph.bench.profiling.networks import report
from faultgraph.bench.profiling.networks.measure import measure, write_trace
from faultgraph.bench.profiling.networks.subjects import ProfiledModel, find_subjects
from faultgraph.bench.profiling.networks.workloads import InferenceCall, TrainingStep, require_room
from faultgraph.datasets.readers.request import MAX_CHANNELS
from faultgraph.models import errors
from faultgraph.models.ops.products import fast_products

MAX_BATCH = 65_536


def profile_models(
    models: Any = ("sa_lgcn", "gin_st", "gcn"),
    batch: int | Sequence[int] = (1, 16, 64),
    *,
    settings: Mapping[str, Any] | None = None,
    channels: int = 1,
    classes: int = 10,
    seconds: float = 1.0,
    device: str | None = None,
    threads: int | None = None,
    out: str | Path | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """`faultgraph profile models`, with a row per model, kind of call and batch size.

    `models` and `settings` are as in a `Study`. With `progress`, each model's tables are printed as it ends.
    `out` gets models.json, and trace.json with the largest batch.
    """
    sizes = sorted(set(map(_batch_size, batch if isinstance(batch, list | tuple | range) else [batch])))
    if not sizes:
        raise UsageError("--batch is empty; give sizes such as 1,16,64.")
    for name, value, least, most in [
        ("channels", channels, 1, MAX_CHANNELS),
        ("classes", classes, 2, 10_000),
        ("seconds", seconds, 0, 3600),
    ]:
        if not least <= value <= most:
            raise UsageError(f"{name}={value} is outside the range from {least} to {most:,}.")
    subjects = find_subjects({**(settings or {}), "models": models}, channels, classes)
    hardware, folder = use_device(device), Path(out) if out else None
    for subject in subjects:
        with _explaining_errors(subject):
            require_room(subject, sizes[-1], hardware)
    if folder:
        require_free(folder, "models", "trace.json")

    show, rows = Console(quiet=not progress, highlight=False).out, []
    with conditions(hardware, threads) as environment, fast_products():
        show(describe(environment))
        for subject in subjects:
            with _explaining_errors(subject):
                measured = [measure(work, seconds) for work in _workloads(subject, sizes, hardware)]
            show(f"\n{report.model_text(measured)}")
            rows += report.as_rows(measured)
            if folder:  # after each model, so that an interrupted profile keeps what it measured
                write_profile(folder, "models", environment, rows)
        show(f"\n{report.LEGEND}")
        if folder:
            largest = (work for subject in subjects for work in _workloads(subject, sizes[-1:], hardware))
            write_trace(largest, folder / "trace.json")
            show("Wrote", folder / "models.json", folder / "trace.json")
    return pd.DataFrame(rows)


def _batch_size(value: object) -> int:
    if type(value) is not int or not 1 <= value <= MAX_BATCH:
        raise UsageError(
            f"--batch takes whole numbers from 1 to {MAX_BATCH:,}, such as 1,16,64; got {value!r}."
        )
    return value


def _workloads(subject: ProfiledModel, sizes: Sequence[int], device: torch.device) -> Iterator[InferenceCall]:
    yield from (InferenceCall(subject, size, device) for size in sizes)
    # No study trains on one sample, which batch normalisation cannot take.
    yield from (TrainingStep(subject, size, device) for size in sizes if size > 1)


@contextmanager
def _explaining_errors(subject: ProfiledModel) -> Iterator[None]:
    """Turns an error in a user's model into one line that names its place."""
    try:
        yield
    except (UsageError, errors.ModelError, OSError):
        raise
    except Exception as error:
        raise errors.ModelError(
            f"{subject.name} failed: {errors.describe(error, subject.spec.file)}"
        ) from error
