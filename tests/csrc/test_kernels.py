"""Every build of the kernel, and the torch reference, against the float64 oracle."""

import shutil

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from faultgraph.models.ops import _kernel, backend, native

from . import builds, oracle
from .kernels import ReferenceKernel, RunnerKernel, TorchKernel

RUNNERS = {
    "sanitized-cpu": builds.sanitized_cpu,
    "sixteen-lanes": builds.sixteen_lanes,
    "neon-under-qemu": builds.neon_under_qemu,
    "emulated-cuda": lambda: builds.emulated_cuda("address"),
}
# The CUDA kernel takes another path above 32 nodes.
both_paths = pytest.mark.parametrize("nodes", [9, 35])


@pytest.fixture(scope="module", params=["avx512", "avx2", "neon", "portable", "reference", "gpu", *RUNNERS])
def kernel(request):
    name = request.param
    if name in RUNNERS:
        with RunnerKernel(RUNNERS[name]()) as runner:
            runner.is_slow = name == "emulated-cuda"
            yield runner
    elif name == "reference":
        yield ReferenceKernel()
    elif name == "gpu":
        if not torch.cuda.is_available():
            pytest.skip("needs a GPU, and torch sees none")
        assert backend(torch.zeros(1, device="cuda")) == "cuda"
        yield TorchKernel("cuda")
    else:
        if name not in _kernel.cpu_variants:
            pytest.skip(f"this processor cannot run {name}")
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(native, "cpu_variant", name)
            yield TorchKernel()


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def skip_if_slow(kernel):
    if getattr(kernel, "is_slow", False):
        pytest.skip("too large for the emulator; test_cuda_emulation.py covers its paths")


def test_the_cuda_kernel_is_built_wherever_nvcc_exists():
    if not shutil.which("nvcc"):
        pytest.skip("needs nvcc on PATH")
    assert _kernel.has_cuda


def test_random_shapes_agree_with_the_eigendecomposition(kernel):
    is_slow = getattr(kernel, "is_slow", False)

    @settings(max_examples=15 if isinstance(kernel, RunnerKernel) else 60)
    @given(st.data())
    def check(data):
        nodes = data.draw(st.integers(2, 16) | st.integers(17, 40 if is_slow else 300))
        oracle.assert_all_operators(
            kernel,
            graphs=data.draw(st.integers(1, 2)),
            nodes=nodes,
            features=data.draw(st.integers(1, 70) | st.integers(71, 1100 if nodes < 30 else 150)),
            k=data.draw(st.integers(1, min(nodes - 1, 6)) | st.integers(1, nodes - 1)),
            order=data.draw(st.integers(0, 8)),
            seed=data.draw(st.integers(0, 1000)),
            bandwidth=data.draw(st.none() | st.floats(3, 100)),
            family=data.draw(st.sampled_from(["legendre", "chebyshev"])),
            normalized=data.draw(st.booleans()),
        )

    check()


@pytest.mark.parametrize(
    ("graphs", "nodes", "features", "k", "order"),
    [
        (7, 10, 1024, 5, 3),
        (300, 2, 1, 1, 1),
        (1, 3, 70001, 2, 2),
        (1, 530, 3, 400, 2),
        (4, 67, 1301, 5, 1),
        (1, 7, 9, 2, 64),
    ],
)
def test_extreme_shapes(kernel, graphs, nodes, features, k, order):
    skip_if_slow(kernel)
    oracle.assert_all_operators(kernel, graphs, nodes, features, k, order)


def test_identical_points_pick_the_lowest_indices(kernel):
    (adjacency,) = kernel.knn_graph(np.ones((1, 8, 3), np.float32), k=5)
    assert (adjacency == 1).sum(1).tolist() == [7, 7, 7, 7, 7, 5, 5, 5]
    assert np.count_nonzero(adjacency) == 50


def test_a_tie_goes_to_the_lower_index(kernel):
    (adjacency,) = kernel.knn_graph(np.float32([0, -2, 2, -3, 3]).reshape(1, 5, 1), k=1)
    assert adjacency[0, 1] > 0
    assert adjacency[0, 2] == 0


@pytest.mark.parametrize(("nodes", "k"), [(12, 3), (31, 9), (70, 4), (70, 55)])
def test_many_exact_ties(kernel, nodes, k):
    x = np.random.default_rng(nodes).integers(0, 3, (1, nodes, 3)).astype(np.float32)
    np.testing.assert_allclose(kernel.knn_graph(x, k)[0], oracle.knn_graph(x[0], k), rtol=1e-4)


def test_a_large_offset_costs_no_precision(kernel):
    x = np.float32([512695, 512804, *(520000 + 1000 * np.arange(28))]).reshape(1, 30, 1)
    assert kernel.knn_graph(x, k=1, bandwidth=109)[0, 0, 1] == pytest.approx(np.exp(-0.5))


def test_no_node_is_its_own_neighbour(kernel):
    (adjacency,) = kernel.knn_graph(noise(1, 30, 2), k=29, bandwidth=10)
    np.testing.assert_array_equal(adjacency > 0, ~np.eye(30, dtype=bool))


def test_385_points_get_the_edges_of_brute_force(kernel):
    x = noise(1, 385, 5)
    np.testing.assert_array_equal(kernel.knn_graph(x, k=4)[0] > 0, oracle.knn_graph(x[0], k=4) > 0)


@both_paths
@pytest.mark.parametrize("unit", [1e-42, 1e-25, 1e25, 5e37])
def test_the_graph_is_independent_of_units(kernel, nodes, unit):
    x = (noise(1, nodes, 5).astype(np.float64) * unit).astype(np.float32)
    oracle.assert_graph(kernel.knn_graph(x, k=3), x, k=3)
    bandwidth = float(np.float32(2 * unit))
    oracle.assert_graph(kernel.knn_graph(x, 3, bandwidth), x, 3, bandwidth)


def test_the_basis_of_tiny_values_is_in_their_units(kernel):
    x = noise(1, 6, 9) * np.float32(1e-25)
    oracle.assert_basis(kernel.expand(x, k=2, order=2), x, order=2)


@both_paths
@pytest.mark.parametrize("poison", [np.nan, -np.inf])
def test_a_graph_that_is_not_finite_spoils_only_itself(kernel, nodes, poison):
    x = noise(2, nodes, 19)
    x[0, 2, 18] = poison
    result = kernel.expand(x, k=3, order=2, gradient=noise(2, nodes, 3, 19))
    assert np.isnan(result.adjacency[0]).all()
    assert np.isnan(result.basis[0, :, 1:]).all()
    assert np.isnan(result.x_gradient[0]).all()
    oracle.assert_graph(result.adjacency[1:], x[1:], k=3)
    result.adjacency, result.basis = result.adjacency[1:], result.basis[1:]
    oracle.assert_basis(result, x[1:], order=2)


@both_paths
def test_a_weight_that_is_negative_or_not_finite_spoils_its_graph(kernel, nodes):
    adjacency = np.zeros((5, nodes, nodes), np.float32)
    adjacency[:, 3, 4] = adjacency[:, 4, 3] = 1
    adjacency[0, 0, 1], adjacency[1, 1, 0], adjacency[2, 2, 2], adjacency[3, 3, 4] = -1, np.nan, -1, np.inf
    basis = kernel.expand(noise(5, nodes, 3), adjacency, order=1).basis
    assert np.isnan(basis[:4, :, 1]).all()
    assert np.isfinite(basis[4]).all()


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("nodes", [1, 2, 3, 5, 34])
def test_directed_edges_self_loops_and_isolated_nodes(kernel, nodes, normalized):
    random = np.random.default_rng(nodes)
    adjacency = np.float32(
        random.random((4, nodes, nodes)) * (random.random((4, nodes, nodes)) < 1.5 / nodes)
    )
    adjacency[0], adjacency[1] = 0, 0.3 * np.eye(nodes)
    x, gradient = noise(4, nodes, 11), noise(4, nodes, 4, 11)
    result = kernel.expand(x, adjacency, order=3, normalized=normalized, gradient=gradient)
    oracle.assert_basis(result, x, order=3, normalized=normalized, gradient=gradient)
    np.testing.assert_array_equal(result.basis[:2, :, 1], -x[:2])


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("scale", [1e-36, 1e36])
def test_the_basis_is_independent_of_the_scale_of_the_weights(kernel, scale, normalized):
    x = noise(1, 9, 4)
    adjacency = np.float32(oracle.knn_graph(x[0], k=3)[None] * scale)
    oracle.assert_basis(
        kernel.expand(x, adjacency, order=2, normalized=normalized), x, 2, normalized=normalized
    )


def test_the_triangle_uses_its_true_lambda_max(kernel):
    triangle = 1 - np.eye(3, dtype=np.float32)[None]
    basis = kernel.expand(np.float32([[[1], [0], [0]]]), triangle, order=1, normalized=True).basis
    np.testing.assert_allclose(basis[0, :, 1, 0], [1 / 3, -2 / 3, -2 / 3], rtol=1e-6)


def hard_graphs(nodes):
    """Spectra that are clustered at the top, or whose top hides in a small part of the graph."""
    random = np.random.default_rng(nodes)
    path = np.eye(nodes, k=1)
    star = np.zeros((nodes, nodes))
    star[0, 1:] = 1
    pairs = path * (np.arange(nodes) % 2)
    yield from (path, np.roll(np.eye(nodes), 1, axis=1), star, 1 - np.eye(nodes))
    yield pairs * (1 + 1e-3 * random.random(nodes))
    yield path * 10.0 ** random.uniform(-12, 0, nodes)
    for gap in (1e-2, 1e-4):
        yield pairs * (1 + gap * (np.arange(nodes) == 2 * random.integers(nodes // 2) + 1))


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("nodes", [4, 10, 30, 200])
def test_lambda_max_is_within_a_relative_1e_5(kernel, nodes, normalized):
    if nodes > 32:
        skip_if_slow(kernel)
    adjacency = np.float32(list(hard_graphs(nodes)))
    identity = np.tile(np.eye(nodes, dtype=np.float32), (len(adjacency), 1, 1))
    scaled = kernel.expand(identity, adjacency, order=1, normalized=normalized).basis[:, :, 1]
    # S's top eigenvalue is 2 * true / estimated - 1.
    ratio = (np.linalg.eigvalsh(scaled.astype(np.float64))[:, -1] + 1) / 2
    np.testing.assert_allclose(ratio, 1, rtol=1e-5)
