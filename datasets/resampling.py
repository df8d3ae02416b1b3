"""Bringing recordings to one sample rate."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from fractions import Fraction
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from faultgraph.datasets.errors import DataError
from faultgraph.datasets.memory import BLOCK, allocate, blocks

log = logging.getLogger(__name__)

# Files round their time steps, so rates this close are one rate.
RATE_TOLERANCE = 1e-4
MAX_RATIO = 10_000


def checked_rate(rate: object) -> float | None:
    if rate is None:
        return None
    if isinstance(rate, bool) or not isinstance(rate, Real) or not 0 < float(rate) < math.inf:
        raise DataError(f"The sample rate must be a positive number of Hz, got {rate!r}.")
    return float(rate)


def same_rate(first: float | None, second: float | None) -> bool:
    if first is None or second is None:
        return first is second
    return math.isclose(first, second, rel_tol=RATE_TOLERANCE)


def lowest_rate(rates: Iterable[float | None]) -> float | None:
    return min((rate for rate in rates if rate is not None), default=None)


def log_resampling(rates: Iterable[float | None], target: float | None) -> None:
    for rate, count in Counter(rate for rate in rates if not same_rate(rate, target)).items():
        log.info(
            "Resampled %d recording%s from %g Hz to %g Hz, the lowest rate in the set.",
            *(count, "s" * (count != 1), rate, target),
        )


def resampled_length(length: int, rate: float | None, target: float | None) -> int:
    if rate is None or target is None or same_rate(rate, target):
        return length
    return math.ceil(length / _ratio(rate, target))


def resample(samples: NDArray[np.float32], rate: float, target: float) -> NDArray[np.float32]:
    """Polyphase resampling of `[channels, time]`, block by block, with the result of a single pass."""
    result = allocate((len(samples), resampled_length(samples.shape[1], rate, target)), np.float32)
    done = 0
    for block in resampled_blocks(samples, rate, target):
        result[:, done : done + block.shape[1]] = block
        done += block.shape[1]
    return result


def resampled_blocks(
    samples: NDArray[np.float32], rate: float, target: float
) -> Iterator[NDArray[np.float32]]:
    """The consecutive parts of what `resample` gives, each of bounded size."""
    from scipy.signal import resample_poly

    down, up = _ratio(rate, target).as_integer_ratio()
    length = samples.shape[1]
    # The filter reaches ten periods of the lower rate each way. Blocks start where both grids have a sample.
    margin = down * math.ceil(11 * max(up, down) / (up * down))
    # The filter's phases differ slightly in gain, which would turn an offset into a tone.
    offset = sum(samples[:, b].sum(1, np.float64, keepdims=True) for b in blocks(length)) / max(length, 1)
    for block in blocks(length, down * math.ceil(BLOCK / (len(samples) * max(up, down)))):
        start = max(block.start - margin, 0)
        piece = samples[:, start : block.stop + margin] - offset
        piece = resample_poly(piece, up, down, axis=1, padtype="symmetric")
        first, last, skipped = block.start // down * up, -(-block.stop * up // down), start // down * up
        yield (piece[:, first - skipped : last - skipped] + offset).astype(np.float32)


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
