"""Bringing recordings to one sample rate and one band, so that nothing shows which were resampled.

Two filters do it, and every recording of a set passes both. The first changes the rate without aliasing. The
second ends the band below the first one's slope and below recorders' own.
"""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import lru_cache
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from faultgraph.datasets.errors import DataError
from faultgraph.datasets.memory import BLOCK, allocate, blocks

# Files round their time steps, so rates this close are one rate.
RATE_TOLERANCE = 1e-4
# Clocks that were set to one rate run up to this far apart.
DRIFT_TOLERANCE = 5e-3
MAX_RATIO = 10_000

# Raised with any change to the filters, since a filtered recording is known by its source and this number.
VERSION = 1
# As shares of the Nyquist frequency: the band that is kept, and where nothing is left.
PASS_BAND, STOP_BAND = 0.8, 0.88
# How many points each filter reaches either way. The second's stop band lies below float32's rounding.
RATE_REACH, BAND_REACH = 32, 136
# Samples of a band-limited recording that lie this many points apart share no recorded point.
GAP = 3 * RATE_REACH + 2 * BAND_REACH


def checked_rate(rate: object) -> float | None:
    if rate is None:
        return None
    if isinstance(rate, bool) or not isinstance(rate, Real) or not 0 < float(rate) < math.inf:
        raise DataError(f"The sample rate must be a positive number of Hz, got {rate!r}.")
    return float(rate)


def same_rate(first: float | None, second: float | None, tolerance: float = RATE_TOLERANCE) -> bool:
    if first is None or second is None:
        return first is second
    return math.isclose(first, second, rel_tol=tolerance)


def same_clock(first: float | None, second: float | None) -> bool:
    """Whether two rates differ by no more than a clock's drift."""
    return same_rate(first, second, DRIFT_TOLERANCE)


def lowest_rate(rates: Iterable[float | None]) -> float | None:
    return min((rate for rate in rates if rate is not None), default=None)


def resampled_length(length: int, rate: float | None, target: float | None) -> int:
    if rate is None or target is None or same_rate(rate, target):
        return length
    return math.ceil(length / _ratio(rate, target))


def resample(samples: NDArray[np.float32], rate: float, target: float) -> NDArray[np.float32]:
    """`[channels, time]` at the rate `target`, limited to the common band even if that is its rate."""
    result = allocate((len(samples), resampled_length(samples.shape[1], rate, target)), np.float32)
    done = 0
    for block in resampled_blocks(samples, rate, target, band_limited=True):
        result[:, done : done + block.shape[1]] = block
        done += block.shape[1]
    return result


def resampled_blocks(
    samples: NDArray[np.float32], rate: float, target: float, band_limited: bool = False
) -> Iterator[NDArray[np.float32]]:
    """Consecutive parts of the resampled signal, each of bounded size, as one pass would give them.

    Unless it is `band_limited`, the band reaches the Nyquist frequency, as that of a set with one rate does.
    """
    ratio = Fraction(1) if same_rate(rate, target) else _ratio(rate, target)
    down, up = ratio.as_integer_ratio()
    channels, length = samples.shape
    # The filter's phases differ slightly in gain, which would turn an offset into a tone.
    offset = sum(samples[:, b].sum(1, np.float64, keepdims=True) for b in blocks(length)) / max(length, 1)
    total = math.ceil(length / ratio)

    def at_new_rate(first: int, stop: int) -> NDArray[np.float64]:
        from scipy.signal import convolve, resample_poly

        # A piece starts where both grids have a point. SciPy's own filter reaches 10 points.
        margin = math.ceil((RATE_REACH + 1) * max(up, down) / down)
        skipped = max(first - margin, 0) // up * up
        piece = samples[:, skipped // up * down : math.ceil((stop + margin) * ratio)] - offset
        if not band_limited:
            piece = resample_poly(piece, up, down, axis=1, padtype="symmetric")
        elif up == down:
            piece = convolve(piece, _low_pass(1.0, RATE_REACH)[None], "same")
        else:
            piece = resample_poly(piece, up, down, axis=1, window=_low_pass(1.0, RATE_REACH, max(up, down)))
        return piece[:, first - skipped : stop - skipped]

    def in_common_band(first: int, stop: int) -> NDArray[np.float64]:
        from scipy.signal import oaconvolve

        # Where the first filter overhangs the file, its output depends on the old rate. A mirror image of
        # the points further in stands there instead.
        edge = min(math.ceil(RATE_REACH * max(up, down) / down), (total - 1) // 2)
        inner = total - 2 * edge
        places = (np.arange(first - BAND_REACH, stop + BAND_REACH) - edge) % (2 * inner)
        places = edge + np.minimum(places, 2 * inner - 1 - places)
        piece = at_new_rate(places.min(), places.max() + 1)[:, places - places.min()]
        return oaconvolve(piece, _low_pass(STOP_BAND, BAND_REACH)[None], "valid", axes=1)

    make = in_common_band if band_limited else at_new_rate
    for block in blocks(total, up * math.ceil(BLOCK / (channels * max(up, down)))):
        yield (make(block.start, block.stop) + offset).astype(np.float32)


def band_filter() -> NDArray[np.float64]:
    """The taps that give the common band to a signal that already has the set's rate."""
    return np.convolve(_low_pass(1.0, RATE_REACH), _low_pass(STOP_BAND, BAND_REACH))


@lru_cache(maxsize=4)
def _low_pass(stop_band: float, reach: int, oversampling: int = 1) -> NDArray[np.float64]:
    """The taps of a Kaiser filter that is flat up to `PASS_BAND`, as deep as its `reach` allows."""
    from scipy.signal import firwin

    cutoff, width = (stop_band + PASS_BAND) / 2, stop_band - PASS_BAND
    return firwin(2 * reach * oversampling + 1, cutoff / oversampling, width=width / oversampling)


def _ratio(rate: float, target: float) -> Fraction:
    """`rate / target` as a small fraction, since the filter's length grows with its terms."""
    exact = rate / target
    if not 1 / MAX_RATIO <= exact <= MAX_RATIO:
        raise DataError(
            f"Cannot resample {rate:g} Hz to {target:g} Hz: they differ by more than {MAX_RATIO} times. "
            "Check that both rates are in Hz."
        )
    options = [Fraction(exact).limit_denominator(10**digits) for digits in range(6)]
    return next((ratio for ratio in options if math.isclose(ratio, exact, rel_tol=1e-6)), options[-1])
