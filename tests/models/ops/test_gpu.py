"""What only a real GPU can show. tests/csrc checks its values."""

import pytest
import torch

from faultgraph.models.ops import backend, gpu_check, knn_graph, knn_legendre, reference

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU, and torch sees none")
both_paths = pytest.mark.parametrize("nodes", [10, 200])


def forward_and_backward(x):
    x = x.detach().requires_grad_()
    basis, adjacency = knn_legendre(x, order=3)
    return basis.detach(), adjacency, *torch.autograd.grad(basis, x, basis)


def assert_identical(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0, check_device=False)


def test_the_check_on_first_use_passes():
    assert gpu_check.first_difference(torch.device("cuda", 0)) is None


def test_a_view_that_starts_between_vectors():
    x = torch.randn(1 + 4 * 10 * 64, device="cuda")[1:].view(4, 10, 64)
    torch.testing.assert_close(forward_and_backward(x), forward_and_backward(x.clone()))


@both_paths
def test_repeats_are_identical_and_never_wait_for_the_host(nodes):
    x = torch.randn(16, nodes, 333, device="cuda")
    assert backend(x) == "cuda"  # the check on first use does wait
    torch.cuda.set_sync_debug_mode("error")
    try:
        results = [forward_and_backward(x) for _ in range(5)]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert_identical(results[1:], results[:1] * 4)


@both_paths
def test_work_goes_to_the_current_stream(nodes):
    source = torch.randn(4, nodes, 64, device="cuda")
    expected, x = forward_and_backward(source), torch.zeros_like(source)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)  # a kernel on another stream would still see zeros
        found = forward_and_backward(x.copy_(source))
    torch.cuda.synchronize()
    assert_identical(found, expected)


@both_paths
@pytest.mark.parametrize(
    "function", [forward_and_backward, lambda x: reference.legendre_basis(reference.knn_graph(x, 5), x, 2)]
)
def test_capture_in_a_cuda_graph(nodes, function):
    x = torch.randn(4, nodes, 64, device="cuda")
    function(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found = function(x)
    x.normal_()
    graph.replay()
    torch.testing.assert_close(found, function(x))


@both_paths
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_a_tensor_on_another_gpu(nodes):
    x = torch.randn(4, nodes, 64, device="cuda:0")
    found = knn_graph(x.to("cuda:1"))
    assert (found.device.index, torch.cuda.current_device()) == (1, 0)
    torch.testing.assert_close(found.to("cuda:0"), knn_graph(x))


@pytest.mark.parametrize(("graphs", "nodes"), [(6000, 10), (1500, 40)])
def test_an_output_of_over_2_to_the_31_values(graphs, nodes):
    if torch.cuda.mem_get_info()[0] < 12e9:
        pytest.skip("needs 12 GB of free GPU memory")
    x = torch.randn(graphs, nodes, 4096, device="cuda")
    basis, adjacency = knn_legendre(x, order=8)
    assert basis.numel() > 2**31
    torch.testing.assert_close(
        basis[-1:], reference.legendre_basis(adjacency[-1:], x[-1:], 8), rtol=0, atol=1e-3
    )
