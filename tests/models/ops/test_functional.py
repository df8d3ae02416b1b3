"""The public operators as torch code. Their values are checked against an oracle in tests/csrc."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from faultgraph.models.errors import ModelError
from faultgraph.models.ops import _kernel, backend, knn_graph, knn_legendre, legendre_basis, reference

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU, and torch sees none")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def x(request):
    return torch.randn(3, 7, 19, generator=torch.Generator().manual_seed(0)).to(request.param)


def reference_basis(x, order=2):
    return reference.legendre_basis(reference.knn_graph(x, 5), x, order)


def test_backend_names_what_runs(x):
    assert backend(x) == (next(iter(_kernel.cpu_variants)) if x.is_cpu else "cuda")
    assert backend(x.double()) == backend(x.to("meta")) == "reference"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: knn_graph(x, k=7), "k=7 needs at least 8 nodes per graph, got nodes=7"),
        (lambda x: knn_legendre(x, k=0), "at least 1, got 0"),
        (lambda x: knn_graph(x, k=2.5), "whole number.*2.5"),
        (lambda x: knn_graph(x, k=True), "whole number.*True"),
        (lambda x: knn_graph(x, bandwidth=0), "above 0, got 0"),
        (lambda x: knn_graph(x, bandwidth=float("nan")), "finite.*nan"),
        (lambda x: knn_graph(x[0]), r"3 dimensions.*\[7, 19\]"),
        (lambda x: knn_graph(x.long()), "floating-point.*int64"),
        (lambda x: knn_graph(x.cpu().numpy()), "torch tensor, got ndarray"),
        (lambda x: knn_graph(x.to_sparse()), "dense"),
        (lambda x: knn_graph(x[..., :0]), r"1 feature.*\[3, 7, 0\]"),
        (lambda x: knn_graph(x[:1, :1].expand(1, 9000, 19)), "9000 nodes.*limit is 8192"),
        (lambda x: knn_legendre(x, order=-1), "0 to 64, got -1"),
        (lambda x: knn_legendre(x, order=65), "0 to 64, got 65"),
        (lambda x: knn_legendre(x, family="hermite"), "'legendre' or 'chebyshev', got 'hermite'"),
        (lambda x: legendre_basis(x, x), r"shape \[3, 7, 7\].*got \[3, 7, 19\]"),
        (lambda x: legendre_basis(knn_graph(x).to_sparse(), x), "dense"),
        (lambda x: legendre_basis(knn_graph(x).to("meta"), x), "one device"),
    ],
)
def test_bad_arguments_give_the_value_and_the_limit(x, call, message):
    with pytest.raises(ModelError, match=message):
        call(x)


def test_numpy_numbers_serve_as_options(x):
    found = knn_legendre(x, np.int64(3), np.int32(2), bandwidth=np.float32(4), normalized=np.True_)
    torch.testing.assert_close(found, knn_legendre(x, 3, 2, bandwidth=4, normalized=True))


def test_strides_and_lazy_negation_make_no_difference(x):
    for view in (x.mT.contiguous().mT, x.repeat_interleave(2, 2)[..., ::2], torch._neg_view(-x)):
        torch.testing.assert_close(knn_legendre(view), knn_legendre(x), rtol=0, atol=0)
    shared = knn_graph(x)[:1].expand(3, 7, 7)
    torch.testing.assert_close(legendre_basis(shared, x), legendre_basis(shared.clone(), x), rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_an_empty_batch(x, dtype):
    empty = x[:0].to(dtype).requires_grad_()
    basis, adjacency = knn_legendre(empty)
    basis.sum().backward()
    assert (basis.shape, adjacency.shape, empty.grad.shape) == ((0, 7, 3, 19), (0, 7, 7), (0, 7, 19))


@pytest.mark.parametrize("learned_graph", [False, True])
def test_autocast_computes_in_float32(x, learned_graph):
    low = x.bfloat16().requires_grad_()
    adjacency = knn_graph(low).requires_grad_(learned_graph)
    with torch.autocast(x.device.type, torch.bfloat16):
        basis = legendre_basis(adjacency, low)
    torch.testing.assert_close(basis, reference_basis(low.float()))
    basis.sum().backward()
    assert low.grad.dtype == torch.bfloat16


def test_a_boolean_adjacency_has_weights_of_one(x):
    edges = knn_graph(x) > 0
    torch.testing.assert_close(legendre_basis(edges, x), legendre_basis(edges.float(), x))


def test_the_graph_is_a_constant(x):
    x.requires_grad_()
    assert not knn_graph(x).requires_grad
    assert not knn_legendre(x)[1].requires_grad
    assert not knn_legendre(x.double())[1].requires_grad


def test_first_and_second_gradients_agree_with_the_reference(x):
    def gradients(function):
        leaf = x.clone().requires_grad_()
        (first,) = torch.autograd.grad(function(leaf).sin().sum(), leaf, create_graph=True)
        return first, *torch.autograd.grad(first.square().sum(), leaf)

    found = gradients(lambda leaf: knn_legendre(leaf)[0])
    torch.testing.assert_close(found, gradients(reference_basis), rtol=1e-4, atol=1e-4)


def test_the_basis_may_be_changed_in_place(x):
    ours, theirs = x.clone().requires_grad_(), x.clone().requires_grad_()
    knn_legendre(ours)[0].relu_().sum().backward()
    reference_basis(theirs).relu_().sum().backward()
    torch.testing.assert_close(ours.grad, theirs.grad)


def test_an_adjacency_that_needs_a_gradient_gets_one(x):
    adjacency = knn_graph(x).requires_grad_()
    basis = legendre_basis(adjacency, x)
    torch.testing.assert_close(basis, legendre_basis(adjacency.detach(), x))
    basis.square().sum().backward()
    assert adjacency.grad.isfinite().all()
    assert adjacency.grad.any()


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
def test_function_transforms_and_tracing(x):
    def basis(x):
        return knn_legendre(x)[0]

    torch.testing.assert_close(torch.vmap(basis)(x[None])[0], basis(x))
    torch.testing.assert_close(torch.func.jvp(basis, (x,), (x,))[1], basis(x))
    torch.testing.assert_close(torch.jit.trace(basis, x)(x.flip(1)), basis(x.flip(1)))
    small = x[:1, :, :2]
    jacobian = torch.autograd.functional.jacobian
    torch.testing.assert_close(jacobian(basis, small, vectorize=True), jacobian(reference_basis, small))


@pytest.mark.parametrize("shape", [(9, 10, 2000), (1, 12, 9000), (3, 150, 700)])
def test_results_do_not_depend_on_the_number_of_threads(shape):
    x = torch.randn(shape, generator=torch.Generator().manual_seed(0), requires_grad=True)
    before, results = torch.get_num_threads(), []
    try:
        for threads in (1, 2, 5):
            torch.set_num_threads(threads)
            basis, adjacency = knn_legendre(x, order=3)
            results.append((basis, adjacency, *torch.autograd.grad(basis, x, basis)))
    finally:
        torch.set_num_threads(before)
    torch.testing.assert_close(results[1:], results[:1] * 2, rtol=0, atol=0)


def test_python_threads_may_call_at_once():
    inputs = list(torch.randn(8, 32, 10, 2048))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda x: knn_legendre(x, order=3)[0].sum(2), inputs))
    torch.testing.assert_close(found, [knn_legendre(x, order=3)[0].sum(2) for x in inputs], rtol=0, atol=0)


def test_the_operators_import_without_dgl_and_obey_the_chosen_variant(monkeypatch):
    monkeypatch.setenv("FAULTGRAPH_CPU_KERNEL", "Portable")
    code = (
        "import sys, torch, faultgraph.models.ops as o;"
        "print(o.backend(torch.ones(1)), {'dgl', 'torch._dynamo'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["portable", "set()"]
