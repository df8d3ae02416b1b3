"""A network that starts far from chance spends its first steps unlearning, and loses any short comparison."""

import math

import pytest
import torch

from faultgraph.models import build_network, create_features, find_model, list_models


@pytest.mark.parametrize("name", [name for name in list_models() if not find_model(name).estimator])
@pytest.mark.parametrize(
    ("classes", "input", "scaling"), [(10, "fft", "sample"), (2, "fft", "none"), (2, "time", "sample")]
)
def test_every_network_starts_within_30_percent_of_the_loss_of_chance(name, classes, input, scaling):
    """At its own size. Without scaling, the signal is faint and about 0.5, as after min-max scaling."""
    torch.manual_seed(0)
    spec = find_model(name)
    features = create_features(spec.input or input, scaling=scaling)
    x = features(0.5 + 0.1 * torch.randn(4, *features.sample_shape), features.example_metadata(4))
    with torch.no_grad():
        logits = build_network(spec, features, classes, {}).train()(x).logits
    loss = -logits.log_softmax(-1).mean()  # over every label that each sample could have
    assert loss <= 1.3 * math.log(classes)
