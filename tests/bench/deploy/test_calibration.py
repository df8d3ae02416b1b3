import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from faultgraph.bench import evaluate
from faultgraph.bench.deploy.calibration import calibrate, calibrated


@pytest.mark.parametrize("factor", [0.2, 1, 8])
def test_a_known_temperature_is_found(factor):
    torch.manual_seed(0)
    logits = 2 * torch.randn(4000, 4)
    labels = torch.multinomial(logits.softmax(1), 1)[:, 0]
    calibration = calibrate(factor * logits[:2000], labels[:2000])
    assert calibration.temperature == pytest.approx(factor, rel=0.12)
    assert evaluate(labels[2000:], calibrated(factor * logits[2000:], calibration)).calibration_error < 0.04


@pytest.mark.parametrize("margin", [0.5, 5, 500])
def test_twenty_right_samples_vouch_for_21_in_22(margin):
    labels = torch.arange(20) % 4
    logits = margin * torch.eye(4)[labels]
    calibration = calibrate(logits, labels)
    assert 0.9 < calibrated(logits, calibration).max() <= 21 / 22 + 1e-6
    undecided = torch.tensor([[0.51, 0.5, 0, 0]]) * min(margin, 5)
    assert calibrated(undecided, calibration).max() < 0.55


def test_a_model_that_is_sure_and_guesses_loses_its_confidence():
    torch.manual_seed(0)
    logits, labels = 50 * torch.randn(200, 4), torch.arange(200) % 4
    assert calibrated(logits, calibrate(logits, labels)).amax(1).mean() < 0.35


@settings(max_examples=10)
@given(st.integers(2, 9), st.integers(1, 5), st.sampled_from([1e-2, 1, 1e3]))
def test_probabilities_sum_to_one_and_keep_the_verdict(classes, each, scale):
    labels = torch.arange(classes).repeat(each)
    logits = scale * torch.randn(len(labels), classes, generator=torch.Generator().manual_seed(each))
    shares = calibrated(logits, calibrate(logits, labels))
    torch.testing.assert_close(shares.sum(1), torch.ones(len(labels)))
    assert torch.equal(shares.argmax(1), logits.argmax(1))
