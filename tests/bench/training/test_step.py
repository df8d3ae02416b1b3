import pytest
import torch
from torch import nn

from faultgraph.bench.hardware.memory import peak_tensor_bytes
from faultgraph.bench.training.step import Step, cross_entropy
from faultgraph.models import build_network, create_features, find_model, list_models
from faultgraph.models.ops import knn_legendre
from faultgraph.models.recipe import Recipe

NETWORKS = [name for name in list_models() if not find_model(name).estimator]


def small(name):
    spec = find_model(name)
    settings = {"hidden": 16} if "hidden" in spec.settings else {}
    return build_network(spec, create_features("time", window=256, nodes=6), 3, settings)


def test_a_model_with_nothing_to_train_is_named_as_such():
    with pytest.raises(ValueError, match="no parameter to train"):
        Step(small("gcn").requires_grad_(False), Recipe())


def test_class_weights_with_label_smoothing_give_torchs_loss_without_reading_a_value():
    torch.manual_seed(0)
    logits, y, weights = torch.randn(9, 4), torch.arange(9) % 3, torch.rand(4)
    expected = nn.functional.cross_entropy(logits, y, weights, label_smoothing=0.2)
    torch.testing.assert_close(cross_entropy(logits, y, weights, 0.2), expected)
    assert cross_entropy(logits.to("meta"), y.to("meta"), weights.to("meta"), 0.2).is_meta


@pytest.mark.parametrize("name", NETWORKS)
def test_no_built_in_step_reads_a_value_on_the_host(name):
    """A meta tensor has no values, so whatever would wait for a GPU raises here."""
    step = Step(small(name).to("meta"), Recipe(label_smoothing=0.1))
    step.forward(
        torch.empty(4, 6, 256, device="meta"), torch.empty(4, dtype=torch.long, device="meta")
    ).backward()
    assert any(parameter.grad is not None for parameter in step.parameters)


@pytest.mark.parametrize("name", NETWORKS)
def test_mixed_precision_is_close_to_float32_and_keeps_float32_weights(name):
    losses = []
    for precision in ("float32", "bfloat16"):
        torch.manual_seed(0)
        step = Step(small(name), Recipe(precision=precision))
        step(torch.randn(8, 6, 256), torch.arange(8) % 3)
        losses.append(step.totals[0].item())
        assert all(p.dtype == torch.float32 and p.isfinite().all() for p in step.network.parameters())
    assert losses[1] != losses[0]
    assert losses[1] == pytest.approx(losses[0], rel=0.1)


def test_mixed_precision_finds_neighbours_that_bfloat16_cannot_tell_apart():
    torch.manual_seed(0)
    network, x = small("gcn"), 1 + 1e-4 * torch.randn(4, 6, 256)
    network.graph_builder.k, graphs = 2, []
    network.graph_builder.register_forward_hook(lambda _, __, adjacency: graphs.append(adjacency))
    for precision in ("float32", "bfloat16"):
        Step(network, Recipe(precision=precision))(x, torch.arange(4) % 3)
    assert torch.equal(*graphs)


def test_peak_memory_counts_the_kernels_large_outputs():
    x = torch.randn(128, 10, 1024)
    assert peak_tensor_bytes(lambda: knn_legendre(x, order=2), x.device) >= 3 * x.nbytes
