"""The kernel as torch operators, `torch.ops.faultgraph.*`.

They take checked float32 tensors; a bandwidth of 0 asks for the mean neighbour distance. Their last
result is S = 2 L / lambda_max - I, which the backward pass needs.
"""

from typing import Any

import torch
from torch import Tensor

from faultgraph.models.errors import ModelError
from faultgraph.models.ops import checks, native, reference

_library = torch.library.Library("faultgraph", "DEF")


def _check(signal: Tensor, matrix: Tensor | None = None) -> None:
    """Checks an operator's tensors, since anybody can call one and the kernel trusts its addresses."""
    checks.check_features(signal)
    if matrix is not None:
        checks.check_adjacency(matrix, signal)
    for tensor in (signal, matrix):
        if tensor is not None and tensor.dtype is not torch.float32:
            raise ModelError(
                f"torch.ops.faultgraph takes float32, got {tensor.dtype}; use faultgraph.models.ops."
            )


def _knn_graph(x: Tensor, k: int, bandwidth: float) -> Tensor:
    _check(x)
    checks.check_graph_options(x.shape[1], k, bandwidth or None)
    return native.knn_graph(x, k, bandwidth)


def _legendre_basis(
    x: Tensor, adjacency: Tensor, order: int, chebyshev: bool, normalized: bool
) -> tuple[Tensor, Tensor]:
    _check(x, adjacency)
    checks.check_basis_options(order, "legendre")
    basis, _, scaled = native.expand(x, adjacency, 0, 0.0, order, chebyshev, normalized)
    return basis, scaled


def _knn_legendre(
    x: Tensor, k: int, bandwidth: float, order: int, chebyshev: bool, normalized: bool
) -> tuple[Tensor, Tensor, Tensor]:
    _check(x)
    checks.check_graph_options(x.shape[1], k, bandwidth or None)
    checks.check_basis_options(order, "legendre")
    return native.expand(x, None, k, bandwidth, order, chebyshev, normalized)


def _basis_backward(scaled: Tensor, basis_gradient: Tensor, chebyshev: bool) -> Tensor:
    _check(basis_gradient[:, :, 0], scaled)
    return native.expand_backward(scaled, basis_gradient, chebyshev)


def _like_matrix(x: Tensor) -> Tensor:
    return x.new_empty(x.shape[0], x.shape[1], x.shape[1])


def _like_basis(x: Tensor, order: int) -> Tensor:
    return x.new_empty(x.shape[0], x.shape[1], order + 1, x.shape[2])


def _define(name: str, function: Any, fake: Any) -> Any:
    _library.define(
        name + torch.library.infer_schema(function, mutates_args=()), tags=torch.Tag.pt2_compliant_tag
    )
    for device in ("CPU", "CUDA"):
        _library.impl(name, function, device)
    operator = getattr(torch.ops.faultgraph, name).default
    torch.library.register_fake(operator, fake, lib=_library)
    return operator


knn_graph = _define("knn_graph", _knn_graph, lambda x, k, bandwidth: _like_matrix(x))
legendre_basis = _define(
    "legendre_basis",
    _legendre_basis,
    lambda x, adjacency, order, chebyshev, normalized: (_like_basis(x, order), _like_matrix(x)),
)
knn_legendre = _define(
    "knn_legendre",
    _knn_legendre,
    lambda x, k, bandwidth, order, chebyshev, normalized: (
        _like_basis(x, order),
        _like_matrix(x),
        _like_matrix(x),
    ),
)
basis_backward = _define(
    "basis_backward",
    _basis_backward,
    lambda scaled, gradient, chebyshev: gradient.new_empty(*gradient.shape[:2], gradient.shape[3]),
)


def _save_nothing(ctx: Any, inputs: tuple, output: Tensor) -> None:
    ctx.mark_non_differentiable(output)


def _save_scaled(ctx: Any, inputs: tuple, output: tuple[Tensor, ...]) -> None:
    ctx.mark_non_differentiable(*output[1:])
    ctx.save_for_backward(output[-1])
    ctx.chebyshev, ctx.constants = inputs[-2], len(inputs) - 1


def _gradient_of_x(ctx: Any, basis_gradient: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
    return basis_backward(*ctx.saved_tensors, basis_gradient, ctx.chebyshev), *[None] * ctx.constants


def _save_for_second_order(ctx: Any, inputs: tuple, output: Tensor) -> None:
    scaled, basis_gradient, chebyshev = inputs
    ctx.save_for_backward(scaled)
    ctx.order, ctx.family = basis_gradient.shape[2] - 1, "chebyshev" if chebyshev else "legendre"


def _second_order_gradient(ctx: Any, gradient: Tensor) -> tuple[None, Tensor, None]:
    return None, reference.polynomial_terms(ctx.saved_tensors[0], gradient, ctx.order, ctx.family), None


for _operator, _backward, _setup in (
    (knn_graph, lambda ctx, gradient: (None, None, None), _save_nothing),
    (legendre_basis, _gradient_of_x, _save_scaled),
    (knn_legendre, _gradient_of_x, _save_scaled),
    (basis_backward, _second_order_gradient, _save_for_second_order),
):
    torch.library.register_autograd(_operator, _backward, setup_context=_setup, lib=_library)
