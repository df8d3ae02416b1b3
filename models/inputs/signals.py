"""Steps that inputs and augmentation share."""

import torch
from torch import Tensor

_TINY = 1e-30


def centre(signal: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Split a signal, along its last axis, into a shape of unit deviation, that deviation and the mean."""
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


def power(spectrum: Tensor) -> Tensor:
    """|z|^2, without the square root that `abs` would take."""
    parts = torch.view_as_real(spectrum)
    return parts[..., 0].square() + parts[..., 1].square()
