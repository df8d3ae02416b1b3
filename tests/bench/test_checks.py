import numpy as np
import pytest
import torch
from torch import nn

from faultgraph.bench.checks import CheckFailed, check_model, run_checks
from faultgraph.bench.checks.faults import CHECKS
from faultgraph.models import dgl, find_model, list_models
from faultgraph.models.errors import ModelError

NETWORKS = [name for name in list_models() if not find_model(name).estimator]


@pytest.mark.parametrize("name", NETWORKS)
def test_every_network_passes(name):
    # At its default size. The slowest ones get fewer and shorter windows.
    report = check_model(
        name, **({"window": 256, "nodes": 2} if name in ("dca_bigru", "resnet18", "transformer") else {})
    )
    assert report.uses_edges is (True if "graph" in find_model(name).settings else None)


class Sound(nn.Module):
    def __init__(self, in_features, num_classes):
        super().__init__()
        self.first, self.last = nn.Linear(in_features, 32), nn.Linear(32, num_classes)

    def forward(self, x):
        return self.last(self.first(x).relu().mean(1))


class Transposed(Sound):
    def forward(self, x):
        return super().forward(x).T


class Squeezed(Sound):
    def forward(self, x):
        return super().forward(x).squeeze()


class Unused(Sound):
    def __init__(self, in_features, num_classes):
        super().__init__(in_features, num_classes)
        self.spare = nn.Linear(2, 2)


class Detached(Sound):
    def forward(self, x):
        return self.last(self.first(x).detach().mean(1))


class BatchCentred(Sound):
    def forward(self, x):
        return super().forward(x - x.mean(0))


class AlwaysDropping(Sound):
    def forward(self, x):
        return super().forward(nn.functional.dropout(x, 0.2))


class Dividing(Sound):
    def forward(self, x):
        return super().forward(x / x.std(-1, keepdim=True))


class RootOfZero(Sound):
    def forward(self, x):
        energy = (x @ self.first.weight.T).square().sum((1, 2)).sqrt()
        return super().forward(x) + energy[:, None] / 100


class Unseeded(Sound):
    def __init__(self, in_features, num_classes):
        super().__init__(in_features, num_classes)
        self.register_buffer(
            "shift", torch.tensor(np.random.default_rng().normal(0, 0.1, in_features)).float()
        )

    def forward(self, x):
        return super().forward(x + self.shift)


class FromNumPy(Sound):
    def __init__(self, in_features, num_classes):
        super().__init__(in_features, num_classes)
        generator = np.random.default_rng(0)
        for weight in (self.first.weight, self.last.weight):
            weight.data = torch.tensor(generator.normal(0, 0.1, weight.shape)).float()


class Softmaxed(Sound):
    def forward(self, x):
        return super().forward(x).softmax(-1)


class PlainList(Sound):
    def __init__(self, in_features, num_classes):
        super().__init__(in_features, num_classes)
        self.layers = [nn.Linear(in_features, in_features)]

    def forward(self, x):
        return super().forward(self.layers[0](x))


BROKEN = {
    Transposed: ("output shape", r"shape [3, 6]"),
    Squeezed: ("output shape", r"shape [3] for 1 samples"),
    Unused: ("gradients", "spare.weight, spare.bias"),
    Detached: ("gradients", "first.weight, first.bias"),
    BatchCentred: ("batch mates", "when it is alone"),
    AlwaysDropping: ("batch mates", "self.training"),
    Dividing: ("constant signal", "non-finite logits"),
    RootOfZero: ("constant signal", "loss or gradient"),
    Unseeded: ("same seed", "differ"),
    FromNumPy: ("other seed", "same initial weights"),
    Softmaxed: ("tiny batch", "softmax"),
    PlainList: ("saving", "plain list"),
}


@pytest.mark.parametrize("model", BROKEN)
def test_each_bug_fails_its_own_check_and_no_other(model):
    check, words = BROKEN[model]
    report = run_checks(model, window=128)
    assert report.failed == [check]
    assert words in str(report)


def test_a_layer_that_gains_a_second_name_is_named():
    class Aliased(Sound):
        def forward(self, x):
            self.current = self.last
            return super().forward(x)

    report = run_checks(Aliased, window=128)
    assert report.failed == ["saving"] and "current.bias, current.weight" in str(report)


def test_a_model_that_seeds_torch_passes():
    def seeded(in_features, num_classes):
        torch.manual_seed(12345)
        return Sound(in_features, num_classes)

    assert "Another seed gives other" in str(check_model(seeded, window=128))


def test_every_check_has_a_broken_model():
    assert {check for check, _ in BROKEN.values()} == set(CHECKS)


def test_a_model_without_parameters_fails():
    class Hidden(nn.Module):
        def __init__(self, in_features, num_classes):
            super().__init__()
            self.layers = [Sound(in_features, num_classes)]

        def forward(self, x):
            return self.layers[0](x)

    with pytest.raises(CheckFailed, match="no trainable parameter"):
        check_model(Hidden, window=128)


class OneTermChebyNet(nn.Module):
    """With k=1, DGL's and PyG's ChebConv are plain linear layers."""

    def __init__(self, in_features, num_classes, terms: int = 1):
        super().__init__()
        self.conv = dgl.nn.ChebConv(in_features, num_classes, terms, activation=None)

    def forward(self, graph, x):
        return self.conv(graph, x, [2] * graph.batch_size)


def test_ignored_edges_and_weights_are_reported_without_failing():
    assert check_model(OneTermChebyNet, window=128).uses_edges is False
    assert check_model("chebynet", order=0, hidden=32).uses_edges is False
    report = check_model(OneTermChebyNet, window=128, terms=2)
    assert report.uses_edges is True and "but not on their weights" in str(report)


def test_the_callers_generators_are_left_alone():
    before = torch.get_rng_state()
    check_model(Sound, window=128)
    assert torch.equal(torch.get_rng_state(), before)


def test_a_bad_setting_is_an_error_and_not_a_finding():
    with pytest.raises(ModelError, match="Did you mean 'window'"):
        run_checks("gcn", windw=64)
    with pytest.raises(ModelError, match="k=12 needs at least 13 nodes"):
        run_checks("gcn", k=12, hidden=8)
    with pytest.raises(ModelError, match="at most 4,194,304 points"):
        run_checks("gcn", window=10**9)


def test_the_command_exits_with_its_verdict(cli, tmp_path):
    status, output, _ = cli("check", "gcn", "--set", "hidden=32", "--input", "envelope", "--channels", 2)
    assert status == 0 and "gcn passed every check" in output
    (tmp_path / "bad.py").write_text(
        "from torch import nn\n"
        "class Bad(nn.Linear):\n"
        "    def forward(self, x):\n"
        "        return x['logits']\n"
        "def build(in_features, num_classes):\n"
        "    return Bad(in_features, num_classes)\n"
    )
    status, output, _ = cli("check", f"{tmp_path}/bad.py:build")
    assert status == 1 and "(bad.py, line 4)" in output
    assert cli("check", "gnc")[0] == 2
