"""Deciding whether two aligned signals are one.

They are if they differ by no more than a gain, an offset and their rounding, and if what they share could not
have been made twice: a tone, a ramp or a pulse train could.
"""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

# A short stretch is quick and fits into a short shared piece. A long one holds more evidence.
STRETCHES = (512, 4096)
MIN_POINTS = 32
# What is the same as this many points earlier, or can be foretold from there, counts as repeating.
HORIZON = 256
MAX_PERIOD = 1 << 16
# In nats: about six values that are known to a tenth of their spread.
MIN_EVIDENCE = 25
# Near taps make up for a period that is no whole number of points, and far ones tell close tones apart.
_TAPS = np.array(
    [0, *(sign * tap for tap in (*range(1, 9), 12, 18, 27, 40, 60, 89, 128) for sign in (1, -1))]
)


class Channel:
    """One channel of a recording, with what comparisons need to know of it."""

    def __init__(self, values: NDArray[np.float32]) -> None:
        self.values = values
        self._periods: dict[int, int] = {}

    @cached_property
    def rounding(self) -> float:
        """The variance of its rounding error, from the gaps between the levels that it takes."""
        levels, counts = np.unique(self.values[:: len(self.values) // 8192 + 1], return_counts=True)
        gaps = np.diff(levels.astype(float))
        if not len(gaps):
            return 0.0
        # Rounding to so many digits has a step that grows with the value. It shows at levels that recur.
        nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
        return float(np.average(np.where(counts > 1, nearest, gaps.min()) ** 2, weights=counts)) / 12

    def read(self, start: int, stop: int, order: int = 0) -> Values:
        """A stretch about its mean: the values for `order` 0, and their differences for 1."""
        values = np.diff(self.values[start : stop + order].astype(float), order)
        return values - values.mean()

    def innovation(self, start: int, stop: int, order: int) -> Values:
        """What a linear filter cannot foretell of a stretch from one period earlier, or later."""
        period, length = self._period(order), len(self.values) - order
        taps = _TAPS[: 1 + (stop - start) // 16]
        taps = taps[np.abs(taps) <= period // 2]
        span = int(np.abs(taps).max())
        before, after = max(start, period + span), min(stop, length - period - span)
        start, stop, lag = (
            (before, stop, -period) if stop - before > after - start else (start, after, period)
        )
        if stop - start < MIN_POINTS // 2:
            return np.zeros(1)
        source = self.read(start + lag - span, stop + lag + span, order)
        shifted = source[np.arange(span, span + stop - start)[:, None] + taps]
        shifted, target = shifted - shifted.mean(0), self.read(start, stop, order)
        return target - shifted @ np.linalg.lstsq(shifted, target, rcond=None)[0]

    def _period(self, order: int) -> int:
        """The lag at which the channel is most like itself, short enough to fit beside any point."""
        if order not in self._periods:
            x = self.read(0, 2 * MAX_PERIOD, order)
            size = 2 << (len(x) - 1).bit_length()
            lags = np.arange(min(HORIZON, len(x) // 4), max(len(x) // 3, len(x) // 2 - _TAPS.max()))
            products = np.fft.irfft(np.abs(np.fft.rfft(x, size)) ** 2)[lags]
            energy = np.append(0, np.cumsum(x**2))
            likeness = np.abs(products) / (energy[len(x) - lags] + energy[-1] - energy[lags] + 1e-300)
            self._periods[order] = int(lags[likeness.argmax()])
        return self._periods[order]


def is_copy(first: Channel, second: Channel, place: int, lag: int, tolerance: float) -> bool:
    """Whether `first` about `place` is `second` about `place + lag`.

    `tolerance` is the share of their variance by which they may differ beyond their rounding.
    """
    low, high = max(0, -lag), min(len(first.values), len(second.values) - lag) - 1
    for length in sorted({min(length, high - low) for length in STRETCHES if high - low >= MIN_POINTS}):
        start = min(max(low, place - length // 4), high - length)
        x, y = first.read(start, start + length), second.read(start + lag, start + lag + length)
        # An export may have clipped the peaks.
        inside = (x > x.min()) & (x < x.max()) & (y > y.min()) & (y < y.max())
        gain, error = _fit(x[inside], y[inside]) if inside.mean() > 0.75 else (0.0, 0.0)
        gain, error = (gain, error) if gain else _fit(x, y)
        rounding = first.rounding + gain**2 * second.rounding
        if not gain or error > 2 * rounding + tolerance * x.var():
            return False
        # Differences bring out a faint signal under a slow drift, and double the rounding's variance.
        for order, mismatch in enumerate([error, _fit(np.diff(x), np.diff(y))[1]]):
            variance = np.diff(x, order).var()
            innovation = first.innovation(start, start + length, order)
            # A generated pulse train has no noise floor, but is not foretold at edges between two points.
            if 100 * np.median((innovation - np.median(innovation)) ** 2) < innovation.var() < variance / 4:
                continue
            noise = max(3 * mismatch, min(2 * first.rounding * 2**order, variance / 2), 1e-5 * variance)
            if _evidence(innovation, noise) > MIN_EVIDENCE:
                return True
    return False


def _fit(x: Values, y: Values) -> tuple[float, float]:
    """The gain that best turns `y` into `x`, and the variance that is left."""
    x, y = x - x.mean(), y - y.mean()
    gain = float(x @ y / (y @ y)) if np.ptp(y) else 0.0
    return gain, float(np.mean((x - gain * y) ** 2))


def _evidence(innovation: Values, noise: float) -> float:
    """How unlikely it is that two signals share `innovation` by chance, to within the variance `noise`."""
    variance = float(np.mean(innovation**2))
    if not variance > noise > 0:
        return 0.0
    # A spike has few independent values in time, a step has few changes, and a tone has few frequencies.
    scaled = innovation / math.sqrt(variance)
    powers = scaled**2, np.diff(scaled) ** 2, np.abs(np.fft.rfft(scaled)) ** 2
    values = min(power.sum() ** 2 / (power @ power) for power in powers)
    return float(values * math.log(min(variance / noise, 100)))
