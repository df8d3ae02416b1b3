"""Housing acceleration of a random machine whose rolling bearing may be damaged.

Forces ring the structure's resonances, and the sensor hears their sum. A defect is a train of impacts at the
rate that the bearing's geometry gives, with random slip. Everything else in here is what a healthy machine
does too, and a model must learn to ignore.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from faultgraph.datasets.bearings import Bearing
from faultgraph.datasets.simulators.rig import Turns, Wave, cosine, impulses

CLASSES = ("healthy", "outer", "inner", "ball")
# The faintest impacts that count as a defect, in dB over all other noise in the band where they are clearest.
DEFECT_DB = {"outer": -6, "inner": -6, "ball": -2}
Spectrum = NDArray[np.complex64]


class Machine:
    """One recording of one machine, at `speed` turns a second. `record` draws all else from `rng`."""

    def __init__(
        self, bearing: Bearing, speed: float, length: int, sample_rate: float, rng: np.random.Generator
    ) -> None:
        self.speed, self.length, self.rate, self.rng = speed, length, sample_rate, rng
        self.seconds = np.arange(length) / sample_rate
        self.hertz = fft.rfftfreq(length, 1 / sample_rate).astype(np.float32)
        self.total_turns = speed * length / sample_rate
        # A slipping cage lowers the outer race's rate and raises the inner's. Catalogues err too.
        cage = 1 + rng.normal(-0.001, 0.004)
        error = 1 + rng.normal(0, 0.01 if self._chance(0.2) else 0.001)
        self.cage, self.outer = bearing.ftf * cage, bearing.bpfo * cage * error
        self.inner = (bearing.bpfi + bearing.bpfo * (1 - cage)) * error
        self.ball = 2 * bearing.bsf * (1 + rng.normal(-0.002, 0.007))
        self.elements = round(bearing.bpfo + bearing.bpfi)
        self.structure = self._resonances(2, 6)
        tilt = (1 + self.hertz / self._between(100, 5000)) ** np.float32(rng.uniform(-1.2, 0.3))
        self.noise_floor = self._between(0.01, 0.7) * tilt / tilt.mean() * np.exp(0.5 * self._across(9))
        self.cutoff = self._between(0.3, 0.9) if self._chance(0.2) else 0.95  # of the Nyquist frequency
        self.background = np.hypot(np.abs(self.structure), self.noise_floor)
        wander = self._between(1e-4, 6e-3) * self._drift(2 + self.total_turns / 25)
        self.turns = rng.uniform(0, 1000) + np.cumsum(1 + wander, dtype=np.float64) * speed / sample_rate

    def record(self, label: str) -> Wave:
        spectrum = self._rolling() + self.noise_floor * fft.rfft(self._noise(), norm="ortho")
        for force, decibels, path in self._interference():
            spectrum += self._heard(force, decibels, path, spectrum)
        defects = {"outer": self._outer_defect, "inner": self._inner_defect, "ball": self._ball_defect}
        if label != "healthy":
            decibels = DEFECT_DB[label] + 50 * self.rng.random() ** 2.2
            spectrum += self._heard(defects[label](), decibels, self._path(), spectrum, getattr(self, label))
        # No surface is perfectly smooth, so sound parts strike too, but faintly.
        for part, chance in (("outer", 0.5), ("inner", 0.4), ("ball", 0.15)):
            if part != label and self._chance(chance):
                decibels = DEFECT_DB[part] - self.rng.uniform(2.5, 10)
                spectrum += self._heard(
                    defects[part](), decibels, self._path(), spectrum, getattr(self, part)
                )
        return self._digitised(spectrum + fft.rfft(self._tones(), norm="ortho"))

    def _outer_defect(self) -> Wave:
        """It stands still in the load zone, unless unbalance or a loose fit moves the load."""
        force = self._strikes(self.outer, self._between(3e-4, 0.02), self.elements)
        if self._chance(0.2):
            return force * self._load_zone(1)
        return force * (1 + self._chance(0.5) * self.rng.uniform(0, 0.5) * self._cycle(1))

    def _inner_defect(self) -> Wave:
        """It turns through the load zone with the shaft."""
        return self._strikes(self.inner, self._between(3e-4, 0.02), self.elements) * self._load_zone(1)

    def _ball_defect(self) -> Wave:
        """It strikes each race in turn as the cage carries it round, and a ball can roll clear of it."""
        rng = self.rng
        force = self._strikes(self.ball, self._between(0.002, 0.09), 2) * self._load_zone(self.cage)
        if self._chance(0.6):
            force *= np.exp(
                rng.uniform(0.3, 1.5) * self._drift(2 + self.total_turns / self._between(0.7, 10))
            )
        return force

    def _strikes(self, order: float, slip: float, strikers: int = 1) -> Wave:
        """A sharp edge, the two edges of a spall, or the rumble of a worn patch."""
        rng = self.rng
        force, period = self._impacts(order, slip, strikers), self.rate / self.speed / order
        shape = rng.random()
        if shape < 0.25:
            force += rng.uniform(0.2, 1) * np.roll(force, int(rng.uniform(0.02, 0.25) * period))
        elif shape < 0.5:
            width = max(1, int(rng.uniform(0.05, 0.5) * period))
            passed = np.cumsum(np.r_[np.zeros(width), force])
            force = (passed[width:] - passed[:-width]).astype(np.float32) * self._noise()
        return force

    def _impacts(self, order: float, slip: float, strikers: int = 1) -> Wave:
        """`order` impacts a turn, by `strikers` unequal parts in turn. Slip adds up from one to the next."""
        rng, count = self.rng, int(1.5 * order * self.total_turns) + 4
        steps = np.abs(1 + slip * rng.standard_normal(count))
        at = np.cumsum(steps) - rng.uniform(1, 2)
        at += rng.uniform(0, min(3 * slip, 0.04)) * rng.standard_normal(count)
        at += np.resize(rng.normal(0, self._between(0.001, 0.02), strikers), count)
        at = self.turns[0] + at / order
        at = at[(at > self.turns[0]) & (at < self.turns[-1])]
        sizes = rng.lognormal(0, self._between(0.03, 0.7), len(at))
        sizes *= np.resize(rng.lognormal(0, self._between(0.05, 1.2), strikers), len(at))
        return impulses(np.searchsorted(self.turns, at), sizes, self.length)

    def _load_zone(self, order: float) -> Wave:
        """Stribeck's load on a point that passes the zone `order` times a turn. Preload widens the zone."""
        extent = self._between(0.2, 4)
        load = np.maximum(1 - (1 - self._cycle(order)) / (2 * extent), 0) ** 1.5
        return (load + self._between(0.003, 0.2)).astype(np.float32)

    def _rolling(self) -> Spectrum:
        """The noise of rolling and flow. It swells with the shaft, cage, blades, and each passing element."""
        rng = self.rng
        swell = np.exp(
            self._chance(0.4)
            * rng.uniform(0, 0.4)
            * self._drift(2 + self.total_turns * self._between(0.05, 3))
        )
        for chance, order, depth in (
            (0.5, 1, 0.3),
            (0.3, int(rng.integers(2, 13)), 0.3),
            (0.3, self.cage * int(rng.integers(1, 3)), 0.2),
            (0.4, self.outer, 0.3),
            (0.2, self.outer * 2, 0.08),
            (0.15, self.inner, 0.08),
        ):
            if self._chance(chance):
                swell *= 1 + rng.uniform(0, depth) * self._cycle(order)
        return self.structure * fft.rfft(swell * self._noise(), norm="ortho")

    def _interference(self) -> list[tuple[Wave, float, Spectrum]]:
        """The forces that are no defect of this bearing, each with its level in dB and its path."""
        rng, found = self.rng, []
        if self._chance(0.4):  # looseness, a rub, a coupling or a gear tooth, in step with the shaft
            knocks = self._strikes(rng.choice([1, 1, 1, 2, 3, int(rng.integers(4, 13))]), 3e-4)
            found.append((knocks, rng.uniform(-18, 6), self._path()))
        if self._chance(0.3):  # a belt, another shaft or another bearing
            order = self._between(0.2, 25)
            ratios = np.array([[self.outer], [self.inner], [self.ball]]) / order / [0.5, 1, 2]
            if np.abs(ratios - 1).min() > 0.03:
                knocks = self._strikes(order, self._between(3e-4, 0.02))
                knocks *= self._load_zone(rng.choice([1, self._between(0.2, 2)])) if self._chance(0.4) else 1
                found.append((knocks, rng.uniform(-18, 3), self._path()))
        if self._chance(0.3):  # cavitation, dirt, or knocks from outside
            found.append((self._impacts(self._between(0.05, 10), 1.0), rng.uniform(-15, 8), self._path()))
        if self._chance(0.3):  # rectifiers and inverters, which reach the cable without the structure
            order = rng.choice([1, 2, 2, 6]) * rng.choice([self._supply(), rng.choice([50, 60]) / self.speed])
            path = np.exp(self._across(5)).astype(np.complex64)
            found.append((self._strikes(order, 1e-4), rng.uniform(-20, 0), path))
        if self._chance(0.3):  # the cage rattles as it passes in and out of load
            order = self.cage * rng.integers(1, 3)
            loose = self._impacts(self._between(3, 60), 1.0) * self._load_zone(order)
            rattle = loose if self._chance(0.6) else self._strikes(order, self._between(3e-4, 0.02))
            found.append((rattle, rng.uniform(-12, 2), self._path()))
        return found

    def _tones(self) -> Wave:
        """Unbalance, misalignment, the passing of elements, gear mesh, motor slots and an inverter."""
        rng, nyquist = self.rng, self.rate / 2
        tones = np.zeros(self.length, np.float32)

        def add(hertz: float, wave: Wave, low: float, high: float) -> None:
            # Its level is in dB over the background in a band one order wide.
            if hertz < 0.9 * nyquist:
                level = np.interp(hertz, self.hertz, self.background) * np.sqrt(2 * self.speed / nyquist)
                np.add(tones, np.float32(level * 10 ** (rng.uniform(low, high) / 20)) * wave, out=tones)

        loudness = rng.uniform(-10, 28)
        for order in (1, 2, 3, *rng.integers(4, 13, 3)):
            add(order * self.speed, self._cycle(order), loudness - 20, loudness + 5)
        for harmonic in (1, 2):
            add(harmonic * self.outer * self.speed, self._cycle(harmonic * self.outer), -35, 15)
        for _ in range(rng.integers(0, 3)):
            mesh = rng.integers(8, 70) * rng.choice([1, self._between(0.2, 4)])
            sidebands = 1 + rng.uniform(0, 0.6) * self._cycle(rng.choice([1, 2 * self._supply()]))
            sidebands += rng.uniform(0, 0.5) * self._cycle(self._between(0.2, 6))
            for harmonic in range(1, rng.integers(2, 5)):
                add(harmonic * mesh * self.speed, self._cycle(harmonic * mesh) * sidebands, 0, 30)
        if self._chance(0.3):
            carrier, supply = self._between(2000, 16000), self._supply()
            swing = rng.uniform(0.1, 0.5) * self._cycle(supply * rng.integers(1, 3))
            ripple = 1 + rng.uniform(0, 0.8) * self._cycle(supply * rng.choice([2, 6]))
            for harmonic in range(1, 5):
                add(harmonic * carrier, ripple * cosine(harmonic * (carrier * self.seconds + swing)), 10, 40)
        return tones

    def _heard(
        self, force: Wave, decibels: float, path: Spectrum, others: Spectrum, order: float = 0
    ) -> Spectrum:
        """The response to a force, `decibels` over `others` in the eighth of the range that is best."""
        response = path * fft.rfft(force.astype(np.float32), norm="ortho")
        own, rest = (np.abs(each[: len(each) // 8 * 8]).reshape(8, -1) ** 2 for each in (response, others))
        # Ringing that fills the gaps between `order` impacts a turn hides them, and does not count.
        shifted = np.roll(path, round(1.5 * order * self.total_turns)).conj()
        overlap, whole = (
            each[: own.size].reshape(8, -1).sum(1) for each in (path * shifted, np.abs(path) ** 2)
        )
        distinct = np.abs(overlap / whole).clip(0.2, 1)
        ratio = (distinct * own.sum(1) / rest.sum(1))[: int(8 * self.cutoff + 0.5)].max()
        return response * np.float32(10 ** (decibels / 20) / np.sqrt(ratio + 1e-20))

    def _digitised(self, spectrum: Spectrum) -> Wave:
        """The recorder's anti-aliasing filter, its own noise, and now and then clipping."""
        cutoff = self.cutoff * self.rate / 2
        signal = fft.irfft(spectrum / (1 + (self.hertz / np.float32(cutoff)) ** 16), self.length)
        signal = signal / signal.std() + self._between(1e-4, 0.01) * self._noise()
        limit = self.rng.uniform(4, 10) if self._chance(0.1) else np.inf
        return signal.clip(-limit, limit).astype(np.float32)

    def _path(self) -> Spectrum:
        """From an impact to the sensor: the way that noise takes, or local modes."""
        shared = self._chance(0.5)
        modes = self.structure + self.noise_floor if shared else self._resonances(1, 4)
        # A soft impact lacks treble.
        return modes / (1 + (self.hertz / np.float32(self._between(0.15, 5) * self.rate / 2)) ** 2)

    def _resonances(self, fewest: int, most: int) -> Spectrum:
        rng, response = self.rng, np.zeros(len(self.hertz), np.complex64)
        top = min(0.47 * self.rate, 30_000)
        for _ in range(rng.integers(fewest, most + 1)):
            ratio = self.hertz / np.float32(self._between(min(max(500, 25 * self.speed), top / 3), top))
            damping = np.complex64(2j * self._between(0.01, 0.12)) * ratio
            response += (
                np.float32(rng.choice([-1, 1]) * rng.lognormal(0, 0.6)) * damping / (1 - ratio**2 + damping)
            )
        return response / np.sqrt(np.mean(np.abs(response) ** 2))

    def _supply(self) -> float:
        """The supply's cycles per turn of an induction motor: its pole pairs, and a little slip."""
        return int(self.rng.integers(1, 4)) * self.rng.uniform(1.002, 1.04)

    def _cycle(self, order: float) -> Wave:
        return cosine(order * self.turns + self.rng.random())

    def _noise(self) -> Wave:
        return self.rng.standard_normal(self.length, np.float32)

    def _drift(self, knots: float) -> Wave:
        return _smooth(self.rng.standard_normal(int(knots)), self.length)

    def _across(self, knots: int) -> Wave:
        return _smooth(self.rng.standard_normal(knots), len(self.hertz))

    def _between(self, low: float, high: float) -> float:
        return log_uniform(self.rng, low, high)

    def _chance(self, probability: float) -> bool:
        return self.rng.random() < probability


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def _smooth(knots: Turns, length: int) -> Wave:
    return np.interp(np.arange(length), np.linspace(0, length, len(knots)), knots).astype(np.float32)
