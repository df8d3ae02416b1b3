"""What the simulated rigs share: their description, shaft motion, impacts and resonances."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import xxhash
from numpy.typing import NDArray

Wave = NDArray[np.float32]
Turns = NDArray[np.float64]


@dataclass(frozen=True)
class Rig:
    """`simulate(label, speed, load, specimen, take, length)` returns one recording; the speed is in Hz."""

    name: str
    summary: str
    sample_rate: float
    channel: str
    classes: tuple[str, ...]
    conditions: Mapping[str, tuple[float, float]]
    simulate: Callable[[str, float, float, int, int, int], Wave]
    specimens: int = 4
    takes: int = 5
    bearing_type: Callable[[str, int], str] | None = None  # from a label and a specimen


@dataclass(frozen=True)
class RollerSet:
    """The rollers of a bearing. Its rates are per turn of the inner race against the outer."""

    rollers: int
    roller_to_pitch: float

    @property
    def cage(self) -> float:
        return (1 - self.roller_to_pitch) / 2

    @property
    def outer_race(self) -> float:
        return self.rollers * self.cage

    @property
    def inner_race(self) -> float:
        return self.rollers * (1 - self.cage)

    @property
    def roller(self) -> float:
        """A damaged roller strikes both races in each spin."""
        return (1 - self.roller_to_pitch**2) / self.roller_to_pitch


def generator(*identity: object) -> np.random.Generator:
    """Seeded by what it is drawn for, so that no recording depends on which others are made."""
    return np.random.default_rng(xxhash.xxh3_64_intdigest(repr(identity).encode()))


def shaft_turns(speed: float, length: int, rate: float, rng: np.random.Generator) -> Turns:
    """The shaft's angle in turns, from a random start, with a speed that wanders by about 0.1%."""
    knots = np.linspace(0, length, 2 + int(4 * length / rate))
    wander = np.interp(np.arange(length), knots, 1e-3 * rng.standard_normal(len(knots)))
    return rng.uniform(0, 1000) + np.cumsum(speed / rate * (1 + wander))


def cosine(cycles: Turns) -> Wave:
    # Only the fraction goes to float32, whose cosine is several times faster.
    return np.cos(np.float32(2 * np.pi) * (cycles - np.floor(cycles)).astype(np.float32))


def passages(cycles: Turns, slip: float, rng: np.random.Generator) -> NDArray[np.float64]:
    """The points at which `cycles` completes each cycle. Slip accumulates from one to the next."""
    counts = np.arange(np.ceil(cycles[0]), cycles[-1])
    counts = counts + np.cumsum(slip * rng.standard_normal(len(counts)))
    return np.interp(counts[(counts >= cycles[0]) & (counts < cycles[-1])], cycles, np.arange(len(cycles)))


def impulses(positions: NDArray[np.float64], sizes: NDArray[np.floating], length: int) -> Wave:
    return np.bincount(np.round(positions).astype(np.intp), sizes, length).astype(np.float32)


def ring(force: Wave, modes: Sequence[tuple[float, float, float]], rate: float) -> Wave:
    """The response of modes, each (frequency in Hz, damping ratio, peak response to a unit impulse)."""
    from scipy.fft import irfft, next_fast_len, rfft

    frequency, damping, gain = np.array(modes).T[:, :, None]
    decay = 2 * np.pi * frequency * damping
    time = np.arange(int(8 * rate / decay.min())) / rate
    response = (gain * np.exp(-decay * time) * np.sin(2 * np.pi * frequency * time)).sum(axis=0)
    size = next_fast_len(len(force) + len(time), real=True)
    return irfft(rfft(force, size) * rfft(response.astype(np.float32), size), size)[: len(force)]
