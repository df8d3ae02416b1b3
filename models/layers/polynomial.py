"""The polynomial graph filter: Y = sum_k P_k(S) X W_k, with S = 2 L / lambda_max - I (SA-LGCN Eq. 22).

P_k is the Legendre or Chebyshev polynomial of degree k, from 0 to `order`. L is D - A, as in the paper, or
I - D^-1/2 A D^-1/2 when `normalized`; both use the edge weights. lambda_max is each graph's true one, never
the customary 2. The paper leaves open whether a term has a scalar or a matrix: each has a matrix here.
"""

from torch import Tensor, nn

from faultgraph.models.graphs.convert import Graph, SizeGroups
from faultgraph.models.graphs.kinds import Family, GraphBuilder
from faultgraph.models.ops import legendre_basis


def polynomial_basis(graph: Graph, x: Tensor, order: int, family: Family, normalized: bool) -> Tensor:
    """P_k(S) X for every k: `[..., F]` becomes `[..., order + 1, F]`, on either form."""
    if isinstance(graph, Tensor):
        return legendre_basis(graph, x, order=order, family=family, normalized=normalized)
    groups = SizeGroups(graph)
    packed = zip(groups.adjacencies(x), groups.split(x), strict=True)
    return groups.join_nodes([polynomial_basis(*group, order, family, normalized) for group in packed])


class PolynomialConv(nn.Module):
    """`conv(graph, x)` on either form. `linear.weight` is [W_0^T | W_1^T | ...], as in DGL's ChebConv."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        order: int = 2,
        family: Family = "legendre",
        normalized: bool = False,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.order, self.family, self.normalized = order, family, normalized
        self.linear = nn.Linear((order + 1) * in_features, out_features, bias)
        # A node scorer filters its few outputs, and not its many inputs.
        self.project_first = 2 * (order + 1) * out_features < in_features

    def extra_repr(self) -> str:
        return f"{self.family}, order={self.order}, normalized={self.normalized}"

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        if not self.project_first:
            return self.linear(
                polynomial_basis(graph, x, self.order, self.family, self.normalized).flatten(-2)
            )
        projected = nn.functional.linear(x, self.linear.weight.view(-1, x.shape[-1]))
        basis = polynomial_basis(graph, projected, self.order, self.family, self.normalized)
        # Of every P_j(S) X W_k, the terms with j = k.
        y = basis.unflatten(-1, (-1, self.order + 1)).diagonal(dim1=-3, dim2=-1).sum(-1)
        return y if self.linear.bias is None else y + self.linear.bias

    def on_new_graph(self, builder: GraphBuilder, x: Tensor) -> tuple[Tensor, Tensor]:
        """The graph of packed `x` and the filtered features, in one pass over `x`."""
        basis, adjacency = builder.with_basis(x, self.order, self.family, self.normalized)
        return adjacency, self.linear(basis.flatten(-2))
