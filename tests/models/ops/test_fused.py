"""The fused layers: each variant of their kernels against plain torch in float64, and against NumPy."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from faultgraph.models import create_model
from faultgraph.models.layers.nodes import NodeNorm
from faultgraph.models.ops import _kernel, fused, native

SHAPES = st.tuples(st.integers(1, 9), st.integers(2, 21), st.sampled_from([1, 3, 16, 37, 128]))
quickly = settings(max_examples=15, deadline=None, derandomize=True)


@pytest.fixture(params=list(_kernel.dense), scope="module")
def variant(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(native, "cpu_variant", request.param)
        yield


def derivatives(outputs, inputs):
    """The outputs, and first and second derivatives of a random function of them."""
    generator = torch.Generator().manual_seed(1)
    loss = sum((each.sin() * torch.randn(each.shape, generator=generator)).sum() for each in outputs)
    first = torch.autograd.grad(loss, inputs, retain_graph=True)
    again = sum(each.sum() for each in torch.autograd.grad(loss, inputs, create_graph=True))
    return [*outputs, *first, *torch.autograd.grad(again, inputs)]


def assert_agree(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours - theirs).abs().max() <= 3e-4 * (1 + theirs.abs().max())


def as_float64(tensors):
    return [each.detach().double().requires_grad_(each.requires_grad) for each in tensors]


@quickly
@given(SHAPES, st.booleans(), st.booleans(), st.sampled_from([0.1, 0.0, None]), st.sampled_from([0, 1, None]))
def test_the_norm_is_torchs(variant, shape, training, relu, momentum, used):
    torch.manual_seed(0)
    norm, x = NodeNorm(shape[2], relu).train(training), torch.randn(shape[0] + 1, *shape[1:]) * 2 + 1
    norm.momentum = momentum
    for each in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
        each.data.uniform_(0.5, 1.5)
    results = []
    for layer, values in [(norm, x), (copy.deepcopy(norm).double(), x.double())]:
        layer(values + 1)
        outputs = layer.with_means(torch.empty(0), values.requires_grad_())
        assert (type(outputs[0].grad_fn).__name__ == "NormalizeBackward") == (layer is norm)
        outputs = outputs if used is None else [outputs[used]]
        results.append([*derivatives(outputs, [values, *layer.parameters()]), *layer.buffers()])
    assert_agree(*results)


def test_the_norm_survives_an_offset_and_many_rows(variant):
    x = 1000 + torch.randn(20_000, 10, 3, generator=torch.Generator().manual_seed(0))
    rows = x.double().numpy()
    expected = (rows - rows.mean((0, 1))) / np.sqrt(rows.var((0, 1)) + 1e-5)
    np.testing.assert_allclose(NodeNorm(3, relu=False)(x).detach(), expected, atol=1e-4)


@quickly
@given(SHAPES, st.floats(0, 1))
def test_pooling_keeps_the_best(variant, shape, share):
    torch.manual_seed(0)
    x, adjacency = torch.randn(shape, requires_grad=True), torch.rand(*shape[:2], shape[1])
    scores, size = torch.randn(shape[:2]).round().requires_grad_(), max(1, round(share * shape[1]))
    y, edges, kept = fused.KeepBest.apply(x, scores, adjacency, size)
    exact = as_float64([x, scores, adjacency])
    expected = fused.KeepBest.formula(*exact, size)
    assert kept.tolist() == np.argsort(-scores.detach().numpy(), kind="stable")[:, :size].tolist()
    assert_agree(
        [edges, *derivatives([y], [x, scores])], [expected[1], *derivatives(expected[:1], exact[:2])]
    )


@quickly
@given(SHAPES, st.integers(1, 3))
def test_attention_follows_its_formula(variant, shape, heads):
    torch.manual_seed(0)
    graphs, nodes, width = shape
    vectors = torch.randn(2, 1, heads, width) / width**0.5
    inputs = [each.clone().requires_grad_() for each in (torch.randn(graphs, nodes, heads * width), *vectors)]
    adjacency = torch.rand(graphs, nodes, nodes) * (torch.rand(graphs, nodes, nodes) < 0.4)
    exact = as_float64(inputs)
    expected = derivatives([fused.Attend.formula(*exact, adjacency.double())], exact)
    assert_agree(derivatives([fused.Attend.apply(*inputs, adjacency)], inputs), expected)


@pytest.mark.parametrize("name", ["gat", "sa_lgcn"])
def test_threads_change_no_bit(name, monkeypatch):
    torch.manual_seed(0)
    model, x, results = create_model(name, 8, 3, hidden=200, dropout=0), torch.randn(330, 10, 8), []
    for threads in (1, 3):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        results.append(torch.autograd.grad(model(x).square().sum(), list(model.parameters())))
    assert all(map(torch.equal, *results))


def test_hooks_see_the_norm():
    model, seen = create_model("gcn", 8, 3, hidden=4), []
    model.blocks[0].norm.register_forward_hook(lambda layer, inputs, output: seen.append(output.shape))
    model(torch.randn(2, 10, 8))
    assert seen == [(2, 10, 4)]


def test_nan_shows_in_the_result():
    x, adjacency, vector = torch.ones(1, 4, 2), torch.ones(1, 4, 4), torch.ones(1, 1, 2)
    assert fused.keep_best(x, torch.tensor([[1, 2, torch.nan, 0]]), adjacency, 1)[0].isnan().all()
    x[0, 0, 0] = torch.nan
    assert fused.attend(x, vector, vector, adjacency).isnan().all()
    assert NodeNorm(2)(x)[..., 0].isnan().all()


def test_wrong_shapes_never_reach_a_kernel():
    x, vector = torch.ones(2, 4, 6), torch.ones(1, 1, 6)
    for call in (
        lambda: NodeNorm(7)(x),
        lambda: fused.attend(x, vector, vector, torch.ones(2, 3, 3)),
        lambda: fused.keep_best(x, torch.ones(2, 3), torch.ones(2, 4, 4), 2),
    ):
        with pytest.raises(RuntimeError):
            call()
