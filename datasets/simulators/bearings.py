"""Random machines with random bearings: the set `sim_bearing`, and samples that join a training."""

import tempfile
from collections.abc import Callable

import numpy as np

from faultgraph.datasets.bearings import parse_bearing
from faultgraph.datasets.cache import joint_digest, row_digests
from faultgraph.datasets.dataset import Dataset, LabelledRecording
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.memory import map_new_array
from faultgraph.datasets.names import fold, listing
from faultgraph.datasets.simulators.machine import CLASSES, Machine, log_uniform
from faultgraph.datasets.simulators.rig import Rig, Wave, generator

SAMPLE_RATE = 12_000.0
TURNS = (15.1, 80)
POINTS_PER_STRIKE, MIN_POINTS = 13, 3072  # enough for six harmonics of the fastest fault


def random_geometry(rng: np.random.Generator) -> str:
    """A bearing type of 7 to 22 elements, which fill from half to nearly all of their pitch circle."""
    elements = int(log_uniform(rng, 7, 23))
    diameter = 100 * rng.uniform(0.55, 0.95) * min(np.sin(np.pi / elements), 0.31)
    return f"elements={elements},diameter={diameter:.2f},pitch=100,angle={rng.choice([0, 0, 15, 30])}"


def bearing_states(classes: tuple[str, ...]) -> list[str]:
    """The simulated state that each class names."""
    states = [fold(label).replace("normal", "healthy") for label in classes]
    if unknown := [label for label, state in zip(classes, states, strict=True) if state not in CLASSES]:
        raise DataError(
            f"Simulated bearings are {listing(CLASSES)}, and these data have {listing(unknown, 5)}. Use a "
            "task such as cwru:fault, rename the classes, or set simulated=0."
        )
    return states


def random_bearings(
    count: int,
    length: int,
    sample_rate: float | None,
    seed: int,
    classes: tuple[str, ...] = CLASSES,
    channels: int = 1,
    on_progress: Callable[[], None] = lambda: None,
) -> Dataset:
    """`count` machines, each with one recording of `length` points, going round `classes`.

    Their speeds give 15 to 80 turns. A quarter of the stated speeds are up to 8% off, and the rest near 1%.
    """
    states = bearing_states(classes)
    if length < MIN_POINTS:
        raise DataError(f"Simulated bearings need samples of {MIN_POINTS:,} points, got {length:,}.")
    rate = sample_rate or SAMPLE_RATE
    with tempfile.TemporaryFile() as file:
        samples = map_new_array(file, (count, channels, length), np.float32)
    recordings = []
    for index, signals in enumerate(samples):
        on_progress()
        rng, place = generator("random bearing", seed, index), index % len(classes)
        geometry = random_geometry(rng)
        bearing = parse_bearing(geometry)
        most = min(TURNS[1], length / POINTS_PER_STRIKE / max(bearing.bpfi, 2 * bearing.bsf))
        stated = log_uniform(rng, TURNS[0], most) * rate / length
        error = rng.uniform(-0.08, 0.08) if rng.random() < 0.25 else rng.normal(0, 0.008)
        machine = Machine(bearing, stated / (1 + error), length, rate, rng)
        signals[:] = [machine.record(states[place]) for _ in range(channels)]
        name, digest = f"machine{index + 1}", joint_digest(row_digests(signals))
        recordings.append(
            LabelledRecording(
                name, signals, digest, classes[place], speed_rpm=60 * stated, bearing_type=geometry
            )
        )
    names = tuple(f"acceleration{channel + 1}" for channel in range(channels))
    return Dataset("random bearings", tuple(recordings), classes, ("all",), names, rate, simulated=True)


def _bearing_type(label: str, specimen: int) -> str:
    return random_geometry(generator("bearing type", label, specimen))


def simulate(label: str, speed: float, load: float, specimen: int, take: int, length: int) -> Wave:
    """A specimen keeps its bearing and structure at every speed, and turns up to 3% slower than set."""
    rng = generator("bearing", label, specimen)
    bearing = parse_bearing(_bearing_type(label, specimen))
    machine = Machine(bearing, speed * rng.uniform(0.97, 1), length, SAMPLE_RATE, rng)
    machine.rng = generator("bearing", label, specimen, speed, take)  # recordings must share no noise
    return machine.record(label)


BEARINGS = Rig(
    name="sim_bearing",
    summary="Simulated machines, each with its own bearing: 4 classes, 3 speeds, 12,000 Hz",
    sample_rate=SAMPLE_RATE,
    channel="acceleration",
    classes=CLASSES,
    conditions={f"{rpm}rpm": (rpm / 60, 1.0) for rpm in (1500, 2100, 3000)},
    simulate=simulate,
    specimens=25,
    takes=1,
    bearing_type=_bearing_type,
)
