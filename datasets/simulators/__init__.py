"""Seeded physical models of random bearings, and of the two papers' rigs, whose recordings are not public."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from faultgraph.datasets import cache
from faultgraph.datasets.dataset import Dataset, LabelledRecording
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.names import choose_conditions
from faultgraph.datasets.readers.request import Channel, Request
from faultgraph.datasets.simulators.bearings import BEARINGS
from faultgraph.datasets.simulators.gearbox import GEARBOX
from faultgraph.datasets.simulators.pump import PUMP
from faultgraph.datasets.simulators.rig import Rig, Wave
from faultgraph.datasets.sources.assembly import dataset_of

SIMULATORS = {rig.name: rig for rig in (GEARBOX, PUMP, BEARINGS)}
LENGTH = 30720


def load_simulated(
    rig: Rig,
    channels: tuple[Channel, ...] | None,
    sample_rate: float | None,
    conditions: Iterable[str] | None,
    min_length: int,
) -> Dataset:
    try:
        Request(channels).choose([rig.channel])
    except DataError as error:
        raise DataError(f"{rig.name}: {error}") from error
    if sample_rate not in (None, rig.sample_rate):
        raise DataError(
            f"{rig.name} is simulated at {rig.sample_rate:g} Hz. Leave out sample_rate={sample_rate:g}."
        )
    if min_length > LENGTH:
        raise DataError(
            f"The recordings of {rig.name} have {LENGTH} points, and one sample needs {min_length}. "
            "Use fewer or shorter windows."
        )
    recordings = []
    for condition in choose_conditions(rig.conditions, conditions, rig.name):
        stored = cache.cached(("simulated", rig.name, condition), partial(_simulate, rig, condition))
        for row, (label, take, specimen) in enumerate(_schedule(rig)):
            recordings.append(
                LabelledRecording(
                    f"{condition}/{label}/take{take + 1}_part{specimen + 1}",
                    stored.samples[row : row + 1],
                    cache.joint_digest(stored.row_digests[row : row + 1]),
                    *(label, condition, f"{label}_{specimen + 1}", rig.sample_rate),
                    speed_rpm=60 * rig.conditions[condition][0],
                    bearing_type=rig.bearing_type(label, specimen) if rig.bearing_type else None,
                )
            )
    return replace(dataset_of(rig.name, recordings, [rig.channel], rig.sample_rate), simulated=True)


def _schedule(rig: Rig) -> Iterable[tuple[str, int, int]]:
    """Each take goes round all specimens, so that holding out late recordings holds out time, not parts."""
    return product(rig.classes, range(rig.takes), range(rig.specimens))


def _simulate(rig: Rig, condition: str) -> tuple[Wave, dict[str, Any]]:
    speed, load = rig.conditions[condition]
    # The lead-in lets the resonances build up.
    lead_in = 1024
    waves = [
        rig.simulate(label, speed, load, part, take, lead_in + LENGTH) for label, take, part in _schedule(rig)
    ]
    return np.stack([wave[lead_in:] for wave in waves]), {}
