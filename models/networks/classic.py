"""The classic graph baselines: SA-LGCN's depth, width, normalisation, readout and head, without pooling."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from torch import nn

from faultgraph.models.catalogue.registry import register_model
from faultgraph.models.layers.convolutions import GATConv, GCNConv, GINConv, SAGEConv
from faultgraph.models.layers.nodes import NodeNorm
from faultgraph.models.layers.polynomial import PolynomialConv
from faultgraph.models.networks.blocks import Block, BlockNetwork, BlockSettings
from faultgraph.models.networks.papers import GIN_ST_RECIPE, SA_LGCN_RECIPE
from faultgraph.models.settings import Heads, Order, require_whole_heads


@dataclass(frozen=True)
class AttentionSettings(BlockSettings):
    heads: Heads = 1

    def __post_init__(self) -> None:
        require_whole_heads(self.hidden, self.heads)


@dataclass(frozen=True)
class ChebyshevSettings(BlockSettings):
    order: Order = 2
    normalized: bool = True


def stack(
    in_features: int, num_classes: int, settings: BlockSettings, conv: Callable[[int, int], nn.Module]
) -> BlockNetwork:
    hidden = settings.hidden
    blocks = [Block(conv(width, hidden), hidden) for width in settings.input_widths(in_features)]
    return BlockNetwork(in_features, num_classes, settings, blocks)


@register_model(source="Kipf and Welling 2017", role="baseline", recipe=SA_LGCN_RECIPE)
def gcn(in_features: int, num_classes: int, settings: BlockSettings) -> BlockNetwork:
    """Graph convolution, normalised by weighted degree."""
    return stack(in_features, num_classes, settings, partial(GCNConv, bias=False))


@register_model(source="Veličković et al. 2018", role="baseline", recipe=SA_LGCN_RECIPE)
def gat(in_features: int, num_classes: int, settings: AttentionSettings) -> BlockNetwork:
    """Graph attention, scaled by the edge weights."""
    return stack(in_features, num_classes, settings, partial(GATConv, heads=settings.heads))


@register_model(source="Defferrard et al. 2016", role="baseline", recipe=SA_LGCN_RECIPE)
def chebynet(in_features: int, num_classes: int, settings: ChebyshevSettings) -> BlockNetwork:
    """Chebyshev filters of SA-LGCN's order, on the normalised Laplacian."""

    def conv(inputs: int, outputs: int) -> PolynomialConv:
        return PolynomialConv(inputs, outputs, settings.order, "chebyshev", settings.normalized, bias=False)

    return stack(in_features, num_classes, settings, conv)


@register_model(source="Xu et al. 2019", role="baseline", recipe=GIN_ST_RECIPE)
def gin(in_features: int, num_classes: int, settings: BlockSettings) -> BlockNetwork:
    """Graph isomorphism network: a weighted sum, then a two-layer MLP."""

    def conv(inputs: int, outputs: int) -> GINConv:
        first, second = nn.Linear(inputs, outputs, bias=False), nn.Linear(outputs, outputs, bias=False)
        return GINConv(nn.Sequential(first, NodeNorm(outputs), second), learn_eps=False)

    return stack(in_features, num_classes, settings, conv)


@register_model(source="Hamilton et al. 2017", role="baseline")
def graphsage(in_features: int, num_classes: int, settings: BlockSettings) -> BlockNetwork:
    """GraphSAGE with the mean aggregator."""
    return stack(in_features, num_classes, settings, SAGEConv)


@register_model(
    source="Our guess at ARGCN, which the GIN-ST paper names but does not define",
    role="stand-in",
    faithful=False,
    recipe=GIN_ST_RECIPE,
)
def res_gat(in_features: int, num_classes: int, settings: AttentionSettings) -> BlockNetwork:
    """GAT with a residual around each convolution."""

    def conv(inputs: int, outputs: int) -> GATConv:
        return GATConv(inputs, outputs, settings.heads, residual=True)

    return stack(in_features, num_classes, settings, conv)
