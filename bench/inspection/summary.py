"""Everything that `inspect` reports, as plain values. It is printed as JSON, or as tables."""

from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faultgraph.bench.errors import UsageError
from faultgraph.bench.files import require_writable
from faultgraph.bench.inspection.measures import Measured, measure_dataset, segment_length
from faultgraph.bench.inspection.traps import find_traps
from faultgraph.datasets import load_dataset
from faultgraph.datasets.dataset import Dataset, LabelledRecording
from faultgraph.datasets.resampling import same_clock

FORMAT_VERSION = 1


def inspect_dataset(
    data: str | Path | Dataset, out: str | Path | None = None, **reading: Any
) -> dict[str, Any]:
    """What `faultgraph inspect --json` prints. With `out`, each class is drawn into that folder.

    `data` is a name, a folder or a `Dataset`, and `reading` goes to `load_dataset`.
    """
    if out:
        require_writable(Path(out))
    if isinstance(data, Dataset) and reading:
        raise UsageError(f"{', '.join(reading)} cannot apply to a Dataset that is already loaded.")
    dataset = data if isinstance(data, Dataset) else load_dataset(data, **reading)
    summary, figures = summarise(dataset), []
    if out:
        from faultgraph.bench.inspection.figures import draw_classes

        figures = [str(path) for path in draw_classes(dataset, Path(out))]
    return summary | {"figures": figures}


def summarise(dataset: Dataset) -> dict[str, Any]:
    measured = measure_dataset(dataset)
    cells: dict[tuple[str, str], list[LabelledRecording]] = defaultdict(list)
    members: dict[str, Measured] = {label: [] for label in dataset.classes}
    for recording, measures in measured:
        cells[recording.label, recording.condition].append(recording)
        members[recording.label].append((recording, measures))
    return {
        "format_version": FORMAT_VERSION,
        "name": dataset.name,
        "simulated": dataset.simulated,
        "citation": dataset.citation,
        "sample_rate_hz": dataset.sample_rate,
        "rate_inferred": dataset.rate_inferred,
        "channels": list(dataset.channels),
        "classes": list(dataset.classes),
        "conditions": list(dataset.conditions),
        **_extent(dataset, list(dataset.recordings)),
        "cells": [
            {"label": label, "condition": condition, **_extent(dataset, recordings)}
            for (label, condition), recordings in cells.items()
        ],
        "segment_points": segment_length(dataset),
        "by_class": [_describe_class(dataset, label, found) for label, found in members.items()],
        "traps": [asdict(trap) for trap in find_traps(dataset, measured)],
    }


def _extent(dataset: Dataset, recordings: list[LabelledRecording]) -> dict[str, Any]:
    points = sum(recording.length for recording in recordings)
    seconds = points / dataset.sample_rate if dataset.sample_rate else None
    return {"recordings": len(recordings), "points": points, "seconds": seconds}


def _describe_class(dataset: Dataset, label: str, members: Measured) -> dict[str, Any]:
    def spread(channel: int, measure: str, scale: float = 1.0) -> dict[str, float] | None:
        return _spread(
            scale * np.concatenate([getattr(measures[channel], measure) for _, measures in members])
        )

    specimens = {recording.specimen for recording, _ in members}
    recorded = {recording.original_rate for recording, _ in members}
    rates = {
        dataset.sample_rate if same_clock(rate, dataset.sample_rate) else rate for rate in recorded if rate
    }
    return {
        "label": label,
        "specimens": None if None in specimens else len(specimens),
        "recorded_at_hz": sorted({float(f"{rate:.6g}") for rate in rates}),
        "channels": {
            name: {
                "rms": spread(channel, "rms"),
                "kurtosis": spread(channel, "kurtosis"),
                "centroid": spread(channel, "centroid", dataset.sample_rate or 1.0),
            }
            for channel, name in enumerate(dataset.channels)
        },
    }


def _spread(values: NDArray[np.float64]) -> dict[str, float] | None:
    values = values[np.isfinite(values)]
    if not len(values):
        return None
    return dict(zip(("p5", "median", "p95"), np.percentile(values, [5, 50, 95]).tolist(), strict=True))
