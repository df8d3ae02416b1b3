"""Calls into the compiled kernel, for float32 tensors whose shapes have been checked."""

import os

import torch
from torch import Tensor

from faultgraph.models import torch_private
from faultgraph.models.errors import ModelError
from faultgraph.models.ops import _kernel

# graphs, nodes, features; k, bandwidth; order, chebyshev, normalized; then the addresses, or 0, of
# x, adjacency, scaled, basis, basis_gradient and x_gradient. A plain tuple is the cheapest to pass.
Call = tuple[int, int, int, int, float, int, bool, bool, int, int, int, int, int, int]

cpu_variant = os.environ.get("FAULTGRAPH_CPU_KERNEL", "").lower() or next(iter(_kernel.cpu_variants))
if cpu_variant not in _kernel.cpu_variants:
    raise ModelError(
        f"FAULTGRAPH_CPU_KERNEL is {cpu_variant!r}, but this processor runs only"
        f" {', '.join(_kernel.cpu_variants)}; name one of those or unset it."
    )


def _launch(call: Call, like: Tensor) -> None:
    if call[0] == 0:
        return
    if like.is_cpu:
        _kernel.cpu_variants[cpu_variant](call, torch.get_num_threads())
        return
    device = like.get_device()
    size = _kernel.cuda_workspace_bytes(call, device)
    # torch's allocator reuses this only for later work on the same stream, so it may be dropped at once.
    workspace = like.new_empty(size, dtype=torch.uint8) if size else None
    stream = torch_private.current_stream(device)
    with torch.cuda.device(device):
        _kernel.run_cuda(call, device, stream, 0 if workspace is None else workspace.data_ptr())


def run_dense(name: str, *arguments: object) -> None:
    """Calls a function of `DenseKernels` in csrc/dense.h, with a tuple for each struct and None for null."""
    _kernel.dense[cpu_variant][name](torch.get_num_threads(), *arguments)


def knn_graph(x: Tensor, k: int, bandwidth: float) -> Tensor:
    x = x.contiguous()
    graphs, nodes, features = x.shape
    adjacency = x.new_empty(graphs, nodes, nodes)
    addresses = (x.data_ptr(), adjacency.data_ptr(), 0, 0, 0, 0)
    _launch((graphs, nodes, features, k, bandwidth, 0, False, False, *addresses), x)
    return adjacency


def expand(
    x: Tensor,
    adjacency: Tensor | None,
    k: int,
    bandwidth: float,
    order: int,
    chebyshev: bool,
    normalized: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """The basis, the adjacency (built from x if none is given) and S, which the backward pass needs."""
    x = x.contiguous()
    graphs, nodes, features = x.shape
    adjacency = x.new_empty(graphs, nodes, nodes) if adjacency is None else adjacency.contiguous()
    scaled = x.new_empty(graphs, nodes, nodes)
    basis = x.new_empty(graphs, nodes, order + 1, features)
    addresses = (x.data_ptr(), adjacency.data_ptr(), scaled.data_ptr(), basis.data_ptr(), 0, 0)
    _launch((graphs, nodes, features, k, bandwidth, order, chebyshev, normalized, *addresses), x)
    return basis, adjacency, scaled


def expand_backward(scaled: Tensor, basis_gradient: Tensor, chebyshev: bool) -> Tensor:
    """sum_j P_j(S) g_j, the gradient of x."""
    scaled, basis_gradient = scaled.contiguous(), basis_gradient.contiguous()
    graphs, nodes, terms, features = basis_gradient.shape
    x_gradient = scaled.new_empty(graphs, nodes, features)
    addresses = (0, 0, scaled.data_ptr(), 0, basis_gradient.data_ptr(), x_gradient.data_ptr())
    _launch((graphs, nodes, features, 0, 0.0, terms - 1, chebyshev, False, *addresses), scaled)
    return x_gradient
