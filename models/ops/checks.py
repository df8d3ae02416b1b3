"""Argument checks, made once for every backend."""

import math
from numbers import Integral, Real

import torch
from torch import Tensor

from faultgraph.models.errors import ModelError

FAMILIES = ("legendre", "chebyshev")
MAX_NODES = 8192
MAX_ORDER = 64
FLOAT_TYPES = (torch.float32, torch.float64, torch.float16, torch.bfloat16)


def check_features(x: Tensor) -> None:
    if not isinstance(x, Tensor):
        raise ModelError(f"x must be a torch tensor, got {type(x).__name__}; use torch.as_tensor(x).")
    if x.layout is not torch.strided:
        raise ModelError(f"x must be dense, got {x.layout}; use x.to_dense().")
    shape = x.shape
    if len(shape) != 3:
        raise ModelError(
            f"x must have 3 dimensions, [graphs, nodes, features], got shape {list(shape)};"
            " for a single graph use x.unsqueeze(0)."
        )
    if x.dtype not in FLOAT_TYPES:
        raise ModelError(f"x must hold floating-point numbers, got {x.dtype}; use x.float().")
    if shape[1] < 1 or shape[2] < 1:
        raise ModelError(f"x needs at least 1 node and 1 feature per graph, got shape {list(shape)}.")
    if shape[1] > MAX_NODES:
        raise ModelError(
            f"x has {shape[1]} nodes per graph and the limit is {MAX_NODES}, because adjacencies are dense;"
            " use fewer nodes."
        )


def check_adjacency(adjacency: Tensor, x: Tensor) -> None:
    if not isinstance(adjacency, Tensor) or adjacency.layout is not torch.strided:
        kind = adjacency.layout if isinstance(adjacency, Tensor) else type(adjacency).__name__
        raise ModelError(f"adjacency must be a dense torch tensor, got {kind}.")
    graphs, nodes, _ = x.shape
    if adjacency.shape != (graphs, nodes, nodes):
        raise ModelError(
            f"adjacency must have shape {[graphs, nodes, nodes]} to match x of shape {list(x.shape)},"
            f" got {list(adjacency.shape)}."
        )
    if adjacency.device != x.device:
        raise ModelError(f"adjacency is on {adjacency.device} and x on {x.device}; move both to one device.")
    if adjacency.dtype.is_complex:
        raise ModelError(f"adjacency must hold real weights, got {adjacency.dtype}.")


def is_whole(value: object) -> bool:
    # The first test spares the usual call a slow check against an abstract class.
    return type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))


def check_graph_options(nodes: int, k: int, bandwidth: float | None) -> None:
    if not is_whole(k) or k < 1:
        raise ModelError(f"k must be a whole number of at least 1, got {k!r}.")
    if k >= nodes:
        raise ModelError(
            f"k={k} needs at least {k + 1} nodes per graph, got nodes={nodes}; lower k or raise nodes."
        )
    if bandwidth is not None and not (isinstance(bandwidth, Real) and 0 < bandwidth < math.inf):
        raise ModelError(
            f"bandwidth must be a finite number above 0, got {bandwidth!r};"
            " None takes each graph's mean neighbour distance."
        )


def check_basis_options(order: int, family: str) -> None:
    if not is_whole(order) or not 0 <= order <= MAX_ORDER:
        raise ModelError(f"order must be a whole number from 0 to {MAX_ORDER}, got {order!r}.")
    if family not in FAMILIES:
        raise ModelError(f"family must be 'legendre' or 'chebyshev', got {family!r}.")
