"""The `orders` input: frequency bands as nodes, each with what its envelope does per turn of the shaft."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from faultgraph.models.errors import ModelError
from faultgraph.models.inputs.order_search import (
    HARMONICS,
    SHAFT_HARMONICS,
    Match,
    match_faults,
    strike_orders,
)
from faultgraph.models.inputs.order_spectra import BANDS, BandSpectra, Floats, band_spectra
from faultgraph.models.inputs.registry import Input, register_input
from faultgraph.models.inputs.signals import centre

MIN_TURNS = 15
# Over more turns, the drift of an ordinary machine's speed smears the lines.
MAX_TURNS = 80
# The whole range up to Nyquist must hold this many harmonics of the fastest fault.
MIN_HARMONICS = 6
WIDTH = 182
# The columns of a node with the prominence of the faults' harmonics, and of their first sidebands.
PROMINENCES, SIDEBANDS = slice(0, 40), slice(82, 100)


@dataclass(frozen=True)
class OrderAnalysis:
    """One stretch of signal: its spectra, where the faults fit best, and the features `[bands, WIDTH]`."""

    spectra: BandSpectra
    match: Match
    features: Floats


def stretches(points: int, sample_rate: float, speed_rpm: float, fault_orders: Floats) -> list[slice]:
    """The fewest equal parts of a signal that have at most `MAX_TURNS` turns. Too few are refused."""
    per_turn, fastest = 60 * sample_rate / speed_rpm, strike_orders(fault_orders).max()
    if per_turn < (least := max(2 * MIN_HARMONICS * fastest, 48)):
        raise ModelError(
            f"{sample_rate:g} Hz is too low a sample rate for this bearing at {speed_rpm:g} rpm: its impacts "
            f"need at least {math.ceil(least * speed_rpm / 60):,} Hz."
        )
    if points < (needed := math.floor(MIN_TURNS * per_turn)):
        raise ModelError(
            f"{points:,} points are {math.floor(10 * points / per_turn) / 10:g} turns at {speed_rpm:g} rpm, "
            f"and orders need {MIN_TURNS}: {needed:,} points, or {needed / sample_rate:.3g} s."
        )
    count = math.ceil(points / per_turn / MAX_TURNS)
    return [slice(part * (points // count), (part + 1) * (points // count)) for part in range(count)]


def analyse(signal: Tensor, turns: float, fault_orders: Floats) -> OrderAnalysis:
    """`turns` is by the stated speed, and `fault_orders` are BPFO, BPFI, BSF and FTF per turn."""
    top = 1.12 * max(HARMONICS[-1] * strike_orders(fault_orders).max() + 2, SHAFT_HARMONICS[-1] + 1)
    spectra = band_spectra(centre(signal)[0].float().numpy(), turns, top)
    match = match_faults(spectra, fault_orders)
    return OrderAnalysis(spectra, match, _features(spectra, match, strike_orders(fault_orders)))


def harmonic_scores(features: Floats) -> Floats:
    """`[..., 3]`: each fault's mean log amplitude over the floor, at three harmonics and their sidebands."""
    harmonics = features[..., PROMINENCES].reshape(*features.shape[:-1], 2, 4, -1)[..., :3, :3].mean(-1)
    sidebands = features[..., SIDEBANDS].reshape(*features.shape[:-1], 2, 3, 3).mean(-1)
    # An outer race has no sidebands. For the others they confirm, and tell one from the other.
    return ((harmonics + sidebands * [0, 0.5, 0.5]) / [1, 1.3, 1.3]).max(-2)


def _features(spectra: BandSpectra, match: Match, orders: Floats) -> Floats:
    lines = spectra.envelopes
    rates = orders * match.rates
    centres = rates[:, None] * HARMONICS
    # A defect passes through the load zone once a turn on the inner race, and with the cage on a ball.
    spacing = np.r_[match.speeds[:2], orders[3] * match.rates[2]]
    sidebands = centres[:3, :3, None] + spacing[:, None, None] * [-1, 1, -2, 2]
    nearest = np.rint(centres[:3, :2] / match.shaft_speed)

    def prominence(at: Floats) -> Floats:
        return np.log(np.divide(*lines.read(at)).clip(1, 1e4)) / 2

    def depth(at: Floats) -> Floats:
        power, floor = lines.read(at)
        return _compressed(np.maximum(power - 2 * floor, 0))

    shaft = prominence(match.shaft_speed * SHAFT_HARMONICS)
    sides = prominence(sidebands).reshape(len(BANDS), 2, 3, 3, 2, 2)
    excess = lines.power - 4 * lines.floor
    slow, fast = lines.index(np.array([0.15, 1.5]))
    # A ball that rolls now on and now off its defect makes a hump, not a line.
    humps = lines.index(centres[:3, :2, None] + np.linspace(-0.2, 0.2, 17))
    around = lines.index(centres[:3, :2, None] + np.linspace(-1.5, 1.5, 49))
    by_band = [
        prominence(centres),
        depth(centres[:, :3]),
        sides[..., 0, :].min(-1),
        sides.mean(-1)[..., 0],
        sides[..., 1, :].mean((-1, -2)),
        prominence(rates[0] + rates[0] * orders[3] / orders[0] * np.array([[-1, 1], [-2, 2]])).mean(-1),
        prominence(rates[2] * np.array([0.5, 1.5])),
        prominence(match.shaft_speed * (nearest[:, 0, None] + [-1, 1])).mean(-1),
        np.log((lines.power[..., humps].mean(-1) + 1e-9) / (lines.power[..., around].mean(-1) + 1e-9)).clip(
            -1
        ),
        shaft[..., :3],
        shaft[..., 3:].mean(-1),
        depth(match.shaft_speed * HARMONICS[:2]),
        _compressed(excess[..., slow:fast].max(-1, initial=0)),
        _compressed(excess[..., fast:].max(-1, initial=0)),
        _compressed(lines.power[..., 1:slow].sum(-1)),
        _compressed(lines.floor[..., lines.index(np.r_[0.5, rates[1]])]),
        np.log(spectra.impulsiveness / [0.22, 0.8] + 0.1),
        (spectra.levels - np.median(spectra.levels)).clip(-4, 4) / 2,
        np.log2(np.diff(BANDS)) / 4,
    ]
    bins_from_shaft = np.abs(centres[:3, :2] - nearest * match.shaft_speed) * lines.turns
    shared = np.concatenate(
        [
            np.exp(-bins_from_shaft.ravel()),
            50 * np.abs(np.log(match.rates / match.speeds)),
            np.tanh(30 * np.abs(np.log(match.speeds))),
            np.log1p(match.costs),
            np.log1p(match.gains.clip(0)),
            [np.log1p(match.shaft_lead), np.log(lines.turns / 30)],
        ]
    )
    columns = [each.reshape(len(BANDS), -1) for each in by_band]
    return np.concatenate([*columns, np.tile(shared, (len(BANDS), 1))], 1, dtype=np.float32)


def _compressed(power: Floats) -> Floats:
    """A depth of modulation on a scale that is linear up to 5% and logarithmic above."""
    return np.log1p(np.sqrt(power) / 0.05) / 2


@register_input("orders")
class Orders(Input):
    """A node is a frequency band of the whole sample, and holds the lines of its envelope spectrum.

    They are read at each fault's harmonics and sidebands, and at those of the shaft and cage, so a feature
    means the same at any sample rate, speed and geometry.
    """

    description = "envelope spectra of frequency bands, read at the bearing's fault rates"
    reads = ("sample_rate", "speed_rpm", "fault_orders")
    min_points = 1024
    width = WIDTH

    def __init__(self, window: int, nodes: int) -> None:
        super().__init__(window, len(BANDS))
        self.points = window * nodes

    def example_metadata(self, batch: int) -> dict[str, Tensor]:
        return {
            "sample_rate": torch.full((batch,), float(self.points)),
            "speed_rpm": torch.full((batch,), 60.0 * (MIN_TURNS + 0.5)),
            "fault_orders": torch.tensor([3.585, 5.415, 2.357, 0.398]).expand(batch, 4),
        }

    def forward(
        self, windows: Tensor, sample_rate: Tensor, speed_rpm: Tensor, fault_orders: Tensor
    ) -> Tensor:
        # Each sample has its own number of turns, and so its own sizes: they cannot share one batch.
        values = np.empty((*windows.shape[:2], self.nodes, self.width), np.float32)
        facts = zip(sample_rate.tolist(), speed_rpm.tolist(), np.array(fault_orders.tolist()), strict=True)
        for row, sample, (rate, rpm, orders) in zip(
            values, windows.detach().flatten(2).cpu(), facts, strict=True
        ):
            parts = stretches(self.points, rate, rpm, orders)
            turns = parts[0].stop * rpm / 60 / rate
            for channel, signal in enumerate(sample):
                row[channel] = np.mean([analyse(signal[part], turns, orders).features for part in parts], 0)
        return torch.from_numpy(values).to(windows.device)
