"""GIN-ST and its ablations as faultgraph 0.1.0 saved them, with the probabilities that it gave."""

from pathlib import Path

import numpy as np
import pytest

from faultgraph.bench import load_model


@pytest.mark.parametrize(
    ("name", "worn"), [("gin_st", 0.3198154), ("uwg_gin_st", 0.3963143), ("wg_gin", 0.9170972)]
)
def test_a_released_model_keeps_its_predictions(name, worn):
    signal = np.sin(2 * np.pi * 115 * np.arange(1000) / 1000) + np.random.default_rng(5).normal(0, 1, 1000)
    diagnosis = load_model(Path(__file__).with_name("v1") / name).diagnose(signal, 1000)
    assert diagnosis.probabilities["worn"] == pytest.approx(worn, abs=1e-6)
