import pytest
import torch

from faultgraph.models import create_model
from faultgraph.models.errors import ModelError
from faultgraph.models.networks.dca_bigru import MetaACON

SHORTEST = {"cnn": 26, "wdcnn": 256, "dca_bigru": 40}


@pytest.mark.parametrize(("name", "length", "published"), [("cnn", 1024, 181_642), ("wdcnn", 2048, 54_510)])
def test_parameter_counts_are_the_published_ones(name, length, published):
    assert sum(each.numel() for each in create_model(name, length, 10).parameters()) == published


@pytest.mark.parametrize("name", SHORTEST)
def test_any_length_from_the_shortest_up_works(name):
    shortest = SHORTEST[name]
    for length in [*range(shortest, shortest + 9), 320, 512, 800, 1023, 1024, 1300]:
        assert create_model(name, length, 3)(torch.randn(1, 2, length)).shape == (1, 3)
    with pytest.raises(
        ModelError, match=f"at least {shortest} features from each sensor, got {shortest - 1}"
    ):
        create_model(name, 2 * (shortest - 1), 3, num_sensors=2)


@pytest.mark.parametrize("name", SHORTEST)
def test_a_call_averages_windows_that_are_judged_alone(name):
    model, x = create_model(name, 512, 3, num_sensors=2).eval(), torch.randn(2, 3, 512)
    alone = torch.stack([model(x[:, [window]]) for window in range(3)], 1)
    torch.testing.assert_close(model.output(x).logits, alone)
    torch.testing.assert_close(model(x), alone.mean(1))


def test_meta_acon_follows_its_formula():
    layer, x = MetaACON(5), torch.randn(4, 5, 1, 7)
    beta, d = layer.beta(x.mean((2, 3)))[..., None, None], (layer.p1 - layer.p2) * x
    torch.testing.assert_close(layer(x), d * (beta * d).sigmoid() + layer.p2 * x, atol=1e-4, rtol=1e-4)
