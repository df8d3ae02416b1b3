"""A profile of several models from start to end."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch

from faultgraph.bench.errors import UsageError
from faultgraph.bench.profiling.kernel.report import describe, profile_environment
from faultgraph.bench.profiling.networks import report
from faultgraph.bench.profiling.networks.measure import Measurement, measure, write_trace
from faultgraph.bench.profiling.networks.subjects import Subject
from faultgraph.bench.profiling.networks.workloads import Inference, Training, require_room
from faultgraph.bench.results.files import write_atomically
from faultgraph.models import errors

MAX_BATCH = 65_536


def profile_models(
    subjects: Sequence[Subject],
    batches: Sequence[object],
    device: torch.device,
    seconds: float,
    out: Path | None,
) -> None:
    """Prints each model's tables. `out` gets models.json, and trace.json with the largest batch."""
    sizes = sorted(set(map(_batch_size, batches)))
    if not sizes:
        raise UsageError("--batch is empty; give sizes such as 1,16,64.")
    for subject in subjects:
        with _blaming(subject):
            require_room(subject, sizes[-1], device)
    if out:
        out.mkdir(parents=True, exist_ok=True)

    environment = profile_environment(device)
    print(describe(environment), flush=True)
    measurements: list[Measurement] = []
    for subject in subjects:
        with _blaming(subject):
            measured = [measure(work, seconds) for work in _workloads(subject, sizes, device)]
        print(f"\n{report.model_text(measured)}", flush=True)
        measurements += measured
        if out:  # after each model, so that an interrupted profile keeps what it measured
            text = json.dumps(report.as_json(measurements, environment), indent=1)
            write_atomically(out / "models.json", f"{text}\n".encode())
    print(f"\n{report.LEGEND}")
    if out:
        write_trace((w for s in subjects for w in _workloads(s, sizes[-1:], device)), out / "trace.json")
        print("Wrote", out / "models.json", out / "trace.json")


def _batch_size(value: object) -> int:
    if type(value) is not int or not 1 <= value <= MAX_BATCH:
        raise UsageError(
            f"--batch takes whole numbers from 1 to {MAX_BATCH:,}, such as 1,16,64; got {value!r}."
        )
    return value


def _workloads(subject: Subject, sizes: Sequence[int], device: torch.device) -> Iterator[Inference]:
    yield from (Inference(subject, size, device) for size in sizes)
    # No study trains on one sample, which batch normalisation cannot take.
    yield from (Training(subject, size, device) for size in sizes if size > 1)


@contextmanager
def _blaming(subject: Subject) -> Iterator[None]:
    """An error in a user's model becomes one line that names its place."""
    try:
        yield
    except (UsageError, errors.ModelError, OSError):
        raise
    except Exception as error:
        raise errors.ModelError(
            f"{subject.name} failed: {errors.describe(error, subject.spec.file)}"
        ) from error
