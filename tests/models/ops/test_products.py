"""The kernel for matrix products, against float64 NumPy, and torch's operators while it stands in."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from faultgraph.models import create_model
from faultgraph.models.adapter.flops import count_flops
from faultgraph.models.ops import _kernel, native, products

SIZES = st.one_of(st.integers(1, 20), st.sampled_from([63, 64, 65, 128, 255, 257, 300, 515]))
LAYOUTS = st.sampled_from(["plain", "transposed", "spaced", "repeated"])


def operand(shape, layout):
    """A view of that layout in the midst of NaN, which would show in a product that strayed."""
    *batch, rows, columns = shape
    if layout == "transposed":
        return operand((*batch, columns, rows), "plain").mT
    if layout == "repeated":
        return torch.randn(*batch, rows, 1).expand(shape)
    step = 2 if layout == "spaced" else 1
    view = torch.full((*batch, rows + 2, step * columns + 2), torch.nan)[..., 1:-1, 1:-1:step]
    return view.normal_()


@pytest.fixture
def calls(monkeypatch):
    """Makes the kernel stand in on any processor, and lists its calls."""
    calls, multiply = [], products.multiply
    monkeypatch.setattr(products, "WORTHWHILE", True)
    monkeypatch.setattr(products, "multiply", lambda *operands: calls.append(1) or multiply(*operands))
    return calls


@pytest.mark.parametrize("variant", _kernel.dense)
@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.sampled_from([(), (1,), (3,)]), SIZES, SIZES, SIZES, LAYOUTS, LAYOUTS, st.booleans())
@example((), 131, 300, 515, "transposed", "transposed", True)
def test_products_are_those_of_numpy(variant, batch, rows, depth, columns, first, second, adds):
    torch.manual_seed(0)
    left, right = operand((*batch, rows, depth), first), operand((*batch, depth, columns), second)
    addend = torch.randn(columns) if adds else None
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(native, "cpu_variant", variant)
        found = products.multiply(left, right, addend).numpy()
    a, b, c = left.double().numpy(), right.double().numpy(), addend.double().numpy() if adds else 0
    assert (np.abs(found - (a @ b + c)) <= 1e-5 * (np.abs(a) @ np.abs(b) + np.abs(c))).all()


@pytest.mark.parametrize("shape", [(100, 300, 384), (100, 300, 200), (3, 3000, 512), (5, 60, 300, 70)])
def test_threads_change_no_bit(shape, monkeypatch):
    left, right = torch.randn(shape[:-1]), torch.randn(*shape[:-3], *shape[-2:])
    results = []
    for threads in (1, 3, 4):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        results.append(products.multiply(left, right))
    assert all(torch.equal(results[0], each) for each in results)


@pytest.mark.parametrize("name", ["gat", "gin_st", "sa_lgcn"])
def test_networks_have_the_same_gradients_and_operation_counts(name, calls):
    torch.manual_seed(0)
    model, x = create_model(name, 24, 3, hidden=16, dropout=0), torch.randn(9, 10, 24, requires_grad=True)
    results = []
    for context in (nullcontext, products.fast_products):
        with context():
            [first] = torch.autograd.grad(model(x).square().sum(), x, create_graph=True)
            results.append([first, *torch.autograd.grad(first.square().sum(), x), count_flops(model, x)])
    assert calls
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)


def test_other_products_are_left_to_torch(calls):
    a, empty = torch.randn(9, 9), torch.ones(9, 0)
    cases = [
        lambda: a.double() @ a.double(),
        lambda: a.bfloat16() @ a.bfloat16(),
        lambda: a.cfloat().conj() @ a.cfloat(),
        lambda: a.long() @ a.long(),
        lambda: a[:1] @ a,
        lambda: empty @ empty.T,
        lambda: a @ empty,
        lambda: a[None][:0].bmm(a[None][:0]),
        lambda: a.addmm(a, a, alpha=2),
        lambda: a.baddbmm(a[None], a[None], beta=0),
    ]
    expected = [case() for case in cases]
    with products.fast_products():
        assert all(torch.equal(case(), each) for case, each in zip(cases, expected, strict=True))
        for left, right in [(a, a[:8]), (a, a.double()), (a[None], a[None])]:
            with pytest.raises(RuntimeError):
                torch.mm(left, right)
        with pytest.raises(RuntimeError):
            torch.bmm(a[None], a.expand(2, 9, 9))
    assert not calls


def test_torch_gets_its_operators_back(calls):
    a = torch.randn(9, 9)
    with pytest.raises(KeyError), products.fast_products():
        with products.fast_products():
            a @ a
        a @ a
        raise KeyError
    a @ a
    assert len(calls) == 2
