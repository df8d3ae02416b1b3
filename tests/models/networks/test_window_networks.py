import math

import pytest
import torch

from faultgraph.models import create_features, create_model
from faultgraph.models.errors import ModelError
from faultgraph.models.networks.dca_bigru import MetaACON

SHORTEST = {"cnn": 26, "wdcnn": 256, "dca_bigru": 40, "resnet18": 33, "transformer": 32}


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


@pytest.mark.parametrize("name", ["resnet18", "transformer"])
@pytest.mark.parametrize(("input", "classes"), [("fft", 2), ("fft", 10), ("time", 4)])
def test_training_starts_near_the_loss_of_chance(name, input, classes):
    torch.manual_seed(0)
    x = create_features(input, nodes=1)(torch.randn(2 * classes, 1, 1, 1024))
    logits = create_model(name, x.shape[-1], classes)(x)
    loss = torch.nn.functional.cross_entropy(logits, torch.arange(len(x)) % classes)
    assert loss.item() == pytest.approx(math.log(classes), rel=0.3)


def test_resnet18_has_the_layers_of_its_paper():
    layers = [
        each for each in create_model("resnet18", 512, 10).modules() if isinstance(each, torch.nn.Conv2d)
    ]
    main = [(each.out_channels, each.kernel_size[1]) for each in layers if each.kernel_size[1] > 1]
    assert main == [(64, 7), *((width, 3) for width in (64, 128, 256, 512) for _ in range(4))]
    assert [each.out_channels for each in layers if each.stride[1] == 2] == [64, 128, 128, 256, 256, 512, 512]


def test_meta_acon_follows_its_formula():
    layer, x = MetaACON(5), torch.randn(4, 5, 1, 7)
    beta, d = layer.beta(x.mean((2, 3)))[..., None, None], (layer.p1 - layer.p2) * x
    torch.testing.assert_close(layer(x), d * (beta * d).sigmoid() + layer.p2 * x, atol=1e-4, rtol=1e-4)
