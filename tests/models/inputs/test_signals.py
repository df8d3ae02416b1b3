"""The steps that have a kernel: each variant of it, and the same in torch, against float64 NumPy."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from faultgraph.models.inputs import signals
from faultgraph.models.ops import _kernel, native


@pytest.mark.parametrize("variant", [*_kernel.dense, "torch"])
@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(2, 700), st.sampled_from([1e-25, 1, 1e25]), st.sampled_from([0, 1e4]))
def test_steps_agree_with_numpy(variant, length, unit, offset):
    torch.manual_seed(0)
    plain = torch.randn(2, 3, length, requires_grad=variant == "torch")
    raw, spectrum, count = unit * (offset + plain), torch.fft.rfft(plain), min(length, 32)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(native, "cpu_variant", variant)
        found = [*signals.centre(raw), signals.magnitudes(unit * plain) / unit, signals.highest(plain, count)]
        found += [signals.power(spectrum), signals.power(spectrum, smoothed=True)]
    raw, plain = raw.detach().double().numpy(), plain.detach().double().numpy()
    deviation, mean = raw.std(-1, keepdims=True), raw.mean(-1, keepdims=True)
    power = np.abs(np.fft.rfft(plain)) ** 2
    runs = np.split(power, range(signals.SMOOTHED_BINS, power.shape[-1], signals.SMOOTHED_BINS), -1)
    expected = [(raw - mean) / deviation, deviation, mean, np.sqrt(power / length)[..., : length // 2]]
    expected += [-np.sort(-plain)[..., :count], power, np.stack([run.mean(-1) for run in runs], -1)]
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours.detach(), theirs, atol=1e-5 * np.abs(theirs).max())


def test_a_constant_signal_is_zero_and_a_broken_one_nan():
    rows = torch.tensor([[0.1] * 50, [torch.inf] + [0] * 49, [0] * 49 + [torch.nan]])
    shape, deviation, _ = signals.centre(rows)
    assert not shape[0].any() and deviation[0] == 0
    assert shape[1:].isnan().all() and deviation[1:].isnan().all()
