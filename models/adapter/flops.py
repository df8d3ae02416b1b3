"""Counting floating-point operations: those of products, convolutions, attention and the graph kernel.

A multiplication with its addition counts as two. Operations on single elements are left out, as is usual.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import flop_registry

from faultgraph.models.ops import library
from faultgraph.models.torch_private import DispatchMode


def _distance_flops(x: Tensor) -> int:
    """A difference, a square and a sum for each feature of each pair of nodes."""
    return 3 * x.numel() * (x.shape[1] - 1) // 2


def _basis_flops(basis: Tensor) -> int:
    """A dense product with the Laplacian for each term after the first."""
    graphs, nodes, terms, features = basis.shape
    return 2 * graphs * nodes * nodes * features * (terms - 1)


_KERNEL_FLOPS = {
    library.knn_graph: lambda args, result: _distance_flops(args[0]),
    library.legendre_basis: lambda args, result: _basis_flops(result[0]),
    library.knn_legendre: lambda args, result: _distance_flops(args[0]) + _basis_flops(result[0]),
    library.basis_backward: lambda args, result: _basis_flops(args[1]),
}


class FlopCounter(DispatchMode):
    """A mode that adds the operations of each operator to `total`."""

    total = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func in _KERNEL_FLOPS:
            self.total += _KERNEL_FLOPS[func](args, result)
        elif func.overloadpacket in flop_registry:
            self.total += flop_registry[func.overloadpacket](*args, **(kwargs or {}), out_val=result)
        return result


@contextmanager
def counting_flops() -> Iterator[FlopCounter]:
    """A context with a counter. In it, layers that torch fuses and has no formula for run unfused."""
    backends: list[Any] = [torch.backends.mkldnn, torch.backends.cudnn, torch.backends.mha]
    mkldnn, cudnn, mha = backends
    before = mkldnn.enabled, cudnn.enabled, mha.get_fastpath_enabled()
    mkldnn.enabled = cudnn.enabled = False
    mha.set_fastpath_enabled(False)
    try:
        with sdpa_kernel(SDPBackend.MATH), FlopCounter() as counter:
            yield counter
    finally:
        mkldnn.enabled, cudnn.enabled = before[:2]
        mha.set_fastpath_enabled(before[2])


@torch.no_grad()
def count_flops(network: nn.Module, x: Tensor) -> int | None:
    """The operations of a forward pass over `x`, per sample; None if it has none that are counted."""
    with counting_flops() as counter:
        network(x)
    return counter.total // len(x) or None
