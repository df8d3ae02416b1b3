"""Fourier transforms as matrix products, for export.

onnxruntime's DFT operator is slow, and inexact unless the length is a power of two. One Cooley-Tukey step
makes a transform of n = a b points two small products, which every runtime does well. With j = j1 b + j2,
k = k1 + a k2 and w = exp(-2 pi i / n):

    X[k] = sum over j2 of w^(a j2 k2) w^(j2 k1) (sum over j1 of w^(b j1 k1) x[j])
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.overrides import TorchFunctionMode

# A length with a larger prime factor would need too large a matrix, and keeps the operator.
MAX_FACTOR = 2048


class FourierByProducts(TorchFunctionMode):
    """Within it, `fft`, `ifft`, `rfft` and `irfft` of `torch.fft` use no FFT operator."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if func in _ONE_SIDED_AND_INVERSE:
            return _replacement(func, *args, **kwargs or {})
        return func(*args, **kwargs or {})


_ONE_SIDED_AND_INVERSE: dict[Callable[..., Any], tuple[bool, bool]] = {
    torch.fft.fft: (False, False),
    torch.fft.ifft: (False, True),
    torch.fft.rfft: (True, False),
    torch.fft.irfft: (True, True),
}


def _replacement(
    original: Callable[..., Tensor],
    input: Tensor,
    n: int | None = None,
    dim: int = -1,
    norm: str | None = None,
) -> Tensor:
    one_sided, inverse = _ONE_SIDED_AND_INVERSE[original]
    to_real = one_sided and inverse
    n = n or (2 * (input.shape[dim] - 1) if to_real else input.shape[dim])
    if not isinstance(n, int) or dim not in (-1, input.ndim - 1) or n // _small_factor(n) > MAX_FACTOR:
        return original(input, n, dim, norm)

    parts = torch.view_as_real(input).mT if input.is_complex() else input.unsqueeze(-2)
    parts = parts[..., : n // 2 + 1 if to_real else n]
    if to_real:  # each bin also stands for its mirror image
        parts = parts * _constant(np.where(2 * np.arange(parts.shape[-1]) % n, 2, 1), parts)
    if parts.shape[-1] < n:
        parts = torch.nn.functional.pad(parts, (0, n - parts.shape[-1]))
    scale = n**-0.5 if norm == "ortho" else 1 / n if (norm == "forward") != inverse else 1.0
    result = _transform(parts, n // 2 + 1 if one_sided and not inverse else n, inverse, scale)
    return result[..., 0] if to_real else torch.view_as_complex(result.contiguous())


def _transform(parts: Tensor, bins: int, inverse: bool, scale: float) -> Tensor:
    """From `[..., 1 or 2, n]`, the real and any imaginary part, to the first bins as `[..., bins, 2]`."""
    *lead, count, n = parts.shape
    a = _small_factor(n)
    b = n // a
    k1, j2, k2 = np.arange(a), np.arange(b), np.arange(math.ceil(bins / a))
    constant = partial(_constant, like=parts)

    def roots(exponents: NDArray[np.int64]) -> NDArray[np.complex128]:
        return np.exp((2j if inverse else -2j) * np.pi * (exponents % n) / n)

    def columns(matrix: NDArray[np.complex128]) -> Tensor:
        rows = np.stack([matrix.real, matrix.imag], 1).reshape(2 * a, count * a)
        return (constant(rows) @ parts.reshape(-1, count * a, b)).reshape(-1, a, 2 * b)

    first = np.hstack([roots(b * np.outer(k1, k1)) * unit for unit in (1, 1j)[:count]])
    twiddle = np.tile(roots(np.outer(k1, j2)), 2)
    turned = columns(first) * constant(twiddle.real) + columns(1j * first) * constant(twiddle.imag)
    second = np.vstack([roots(a * np.outer(j2, k2)) * scale * unit for unit in (1, 1j)])
    spectrum = turned @ constant(second.view(np.float64))
    return spectrum.unflatten(2, (-1, 2)).transpose(1, 2).reshape(*lead, a * len(k2), 2)[..., :bins, :]


def _small_factor(n: int) -> int:
    return max(factor for factor in range(1, math.isqrt(n) + 1) if n % factor == 0)


def _constant(values: NDArray[Any], like: Tensor) -> Tensor:
    return torch.from_numpy(
        np.ascontiguousarray(values, np.float64 if like.dtype is torch.float64 else np.float32)
    )
