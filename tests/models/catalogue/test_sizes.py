import pytest
from torch import nn

from faultgraph.models import ModelError, build_network, create_features, find_model


def build(signature, layers):
    """A model for 16 features and 10 classes, which many constructors have as their default."""
    builder = eval(f"lambda {signature}: nn.Sequential({layers})", vars(nn) | {"nn": nn})
    return build_network(find_model(builder), create_features("fft", window=32), 10).model


@pytest.mark.parametrize(
    ("signature", "inputs", "hidden", "classes"),
    [
        ("d, c, hidden=32", "d", "hidden", "c"),
        ("d=512, c=4, hidden=32", "d", "hidden", "c"),
        ("width, /, c, out_dim=32", "width", "out_dim", "c"),
        ("width, hidden_dim=32, out_dim=2", "width", "hidden_dim", "out_dim"),
        ("nfeat, nhid=32, nclass=2", "nfeat", "nhid", "nclass"),
        ("in_channels, hidden_channels=32, out_channels=2", "in_channels", "hidden_channels", "out_channels"),
        ("in_size, hid_size=32, n_output=2", "in_size", "hid_size", "n_output"),
        ("feature, out_channel, h=32", "feature", "h", "out_channel"),
        ("num_classes, in_features, h=32", "in_features", "h", "num_classes"),
        ("out_dim, in_dim, h=32", "in_dim", "h", "out_dim"),
        ("pretrained=False, in_dim=1, out_dim=10", "in_dim", "32 + pretrained", "out_dim"),
        ("growth=32, input_size=16, n_cls=10", "input_size", "growth", "n_cls"),
        ("use_bn=1, n_out=10, n_in=1", "n_in", "32 * use_bn", "n_out"),
        ("in_features, dropout=0.5, out_features=10", "in_features", "int(64 * dropout)", "out_features"),
        ("in_dim, num_layers=2, output_size=10", "in_dim", "16 * num_layers", "output_size"),
        ("hidden=32, num_node_features=16, num_classes=10", "num_node_features", "hidden", "num_classes"),
        ("hidden=32, num_classes=10", "16", "hidden", "num_classes"),
        ("*, num_classes, in_features", "in_features", "32", "num_classes"),
    ],
)
def test_the_sizes_go_to_the_parameters_that_mean_them(signature, inputs, hidden, classes):
    first, last = build(signature, f"Linear({inputs}, {hidden}), Linear({hidden}, {classes})")
    assert (first.in_features, first.out_features, last.out_features) == (16, 32, 10)


@pytest.mark.parametrize(
    ("signature", "layers", "message"),
    [
        (
            "width=64, num_classes=10",
            "Linear(16, width), Linear(width, num_classes)",
            r"width would get.*\(16\)",
        ),
        (
            "in_dim, width, out_dim=10",
            "Linear(in_dim, width), Linear(width, out_dim)",
            r"width would get.*\(10\)",
        ),
        (
            "in_dim, out_channels=64",
            "Linear(in_dim, out_channels), Linear(out_channels, 10)",
            "out_channels would",
        ),
        ("growth, num_classes", "LazyLinear(growth), Linear(growth, num_classes)", "growth would get"),
        ("pretrained=False, **kwargs", "", "has no parameters that are named for"),
    ],
)
def test_a_guess_that_would_run_but_is_wrong_is_refused(signature, layers, message):
    with pytest.raises(ModelError, match=f"{message}.*def build"):
        build(signature, layers)
