"""Steps that inputs and augmentation share. On a CPU, each is one pass of a kernel."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from faultgraph.models.ops import fused, native

_TINY = 1e-30
SMOOTHED_BINS = 4


def _suits_kernel(values: Tensor) -> bool:
    return fused.suits(values) and not values.requires_grad


def centre(signal: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Split a signal, along its last axis, into a shape of unit deviation, that deviation and the mean."""
    if _suits_kernel(signal):
        shape, (deviation, mean) = torch.empty_like(signal), signal.new_empty(2, *signal.shape[:-1], 1)
        native.run_dense("centre", mean.numel(), signal.shape[-1], signal, shape, deviation, mean)
        return shape, deviation, mean
    # Taking the first point away is exact under a large offset, and makes a constant signal exactly zero.
    first = signal[..., :1]
    shifted = signal - first
    mean = shifted.mean(-1, keepdim=True)
    centred = shifted - mean
    # Dividing by the peak first keeps the squares in range, whatever the units.
    peak = centred.abs().amax(-1, keepdim=True).clamp_min(_TINY)
    bounded = centred / peak
    deviation = bounded.square().mean(-1, keepdim=True).sqrt()
    return bounded / deviation.clamp_min(_TINY), deviation * peak, first + mean


def magnitudes(signal: Tensor) -> Tensor:
    """|DFT| / sqrt(length) below the Nyquist bin."""
    length = signal.shape[-1]
    if not _suits_kernel(signal):
        return torch.fft.rfft(signal, norm="ortho").abs()[..., : length // 2]
    spectrum, result = torch.fft.rfft(signal).contiguous(), signal.new_empty(*signal.shape[:-1], length // 2)
    native.run_dense("magnitudes", signal.numel() // length, length, spectrum, result)
    return result


def power(spectrum: Tensor, smoothed: bool = False) -> Tensor:
    """|z|^2 or, if `smoothed`, its mean over each run of `SMOOTHED_BINS` bins. The last may be short."""
    parts, bins = torch.view_as_real(spectrum), spectrum.shape[-1]
    if _suits_kernel(parts):
        result = parts.new_empty(*spectrum.shape[:-1], -(-bins // SMOOTHED_BINS) if smoothed else bins)
        native.run_dense("powers", spectrum.numel() // bins, bins, smoothed, parts, result)
        return result
    squares = parts[..., 0].square() + parts[..., 1].square()
    if not smoothed:
        return squares
    means = F.avg_pool1d(squares.reshape(-1, 1, bins), SMOOTHED_BINS, ceil_mode=True)
    return means.view(*squares.shape[:-1], means.shape[-1])


def highest(values: Tensor, count: int) -> Tensor:
    """The `count` highest values along the last axis, in falling order."""
    if not _suits_kernel(values):
        return values.topk(count).values
    top = np.partition(values.numpy(), -count)[..., -count:]  # vectorised, as torch's is not
    return torch.from_numpy(np.sort(top)).flip(-1)
