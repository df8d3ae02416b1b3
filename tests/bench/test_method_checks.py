import numpy as np
import pytest
import torch
from torch import nn

from faultgraph.bench.checks import check_model, run_checks
from faultgraph.bench.checks.methods import METHOD_CHECKS
from faultgraph.models.errors import ModelError
from faultgraph.models.methods.base import Method
from faultgraph.models.methods.registry import list_methods


@pytest.mark.parametrize("name", list_methods())
def test_every_method_passes(name):
    assert [result.check for result in check_model(name, window=128).findings] == list(METHOD_CHECKS)


class Centres(Method):
    def __init__(self, embedding_size, num_classes, weight: float = 0.01):
        super().__init__()
        self.centres, self.weight = nn.Parameter(torch.zeros(num_classes, embedding_size)), weight

    def term(self, batch):
        return (batch.embeddings - self.centres[batch.labels]).square().mean()

    def loss(self, batch):
        return batch.cross_entropy + self.weight * self.term(batch)


class Writing(Centres):
    def before_epoch(self, network, data):
        data.unlabelled.mul_(0.99)


class Detached(Centres):
    def term(self, batch):
        return (batch.embeddings.detach() - self.centres[batch.labels]).square().mean()


class EveryClass(Centres):
    def term(self, batch):
        if len(batch.labels) > 2:
            return super().term(batch)
        return batch.embeddings[batch.labels == 1].mean()


class Forgetful(Centres):
    def loss(self, batch):
        return self.term(batch) + batch.logits.sum(0)[0]


class Unseeded(Centres):
    def term(self, batch):
        return np.random.default_rng().uniform(0.5, 1) * super().term(batch)


class Hooking(Method):
    def after_training(self, network, data):
        network.model.classifier.register_forward_hook(lambda layer, inputs, logits: 2 * logits)


BROKEN = dict(zip([Writing, Detached, EveryClass, Forgetful, Unseeded, Hooking], METHOD_CHECKS, strict=True))


@pytest.mark.parametrize("method", BROKEN)
def test_each_bug_fails_its_own_check_and_no_other(method):
    assert run_checks(method, window=128).failed == [BROKEN[method]]


def test_a_method_is_checked_on_a_model_with_the_settings_of_both():
    report = run_checks("mlp", method=Centres, hidden=16, weight=0, window=128)
    assert report.failed == ["method gradients"] and "output shape" in str(report)
    with pytest.raises(ModelError, match="Did you mean 'weight'"):
        run_checks(Centres, wieght=1)


def test_the_command_checks_a_loop_of_ones_own_and_names_a_failing_line(cli, tmp_path):
    (tmp_path / "my.py").write_text(
        "import torch\n"
        "from faultgraph.models.methods.base import Method\n"
        "class Own(Method):\n"
        "    def fit(self, network, data):\n"
        "        adam = torch.optim.Adam(network.parameters())\n"
        "        for _ in range(data.recipe.epochs):\n"
        "            adam.zero_grad()\n"
        "            torch.nn.functional.cross_entropy(network(data.x).logits, data.labels).backward()\n"
        "            adam.step()\n"
        "class Typo(Method):\n"
        "    def loss(self, batch):\n"
        "        return batch.entropy\n"
    )
    status, output, _ = cli("check", f"{tmp_path}/my.py:Own", "--set", "window=128")
    assert status == 0 and "Own passed every check" in output
    status, output, _ = cli("check", "gcn", "--set", "hidden=16", "--set", f"method={tmp_path}/my.py:Typo")
    assert status == 1 and "(my.py, line 12)" in output
