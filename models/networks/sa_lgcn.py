"""SA-LGCN and its ablations: a polynomial filter and a pooling in the shared skeleton."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import nn

from faultgraph.models.catalogue.registry import register_model
from faultgraph.models.graphs.kinds import Family
from faultgraph.models.layers.polynomial import PolynomialConv
from faultgraph.models.layers.pooling import DiffPool, Projection, ScorePool, pooled_size
from faultgraph.models.networks.blocks import Block, BlockNetwork, BlockSettings, Ratio
from faultgraph.models.networks.papers import SA_LGCN, SA_LGCN_RECIPE
from faultgraph.models.settings import Order


@dataclass(frozen=True)
class LegendreSettings(BlockSettings):
    order: Order = 2
    normalized: bool = False
    ratio: Ratio = 0.5


def filtered_and_pooled(
    in_features: int,
    num_classes: int,
    settings: LegendreSettings,
    family: Family,
    pool: Callable[[], nn.Module],
) -> BlockNetwork:
    blocks = [
        Block(_filter(width, settings.hidden, settings, family, bias=False), settings.hidden, pool())
        for width in settings.input_widths(in_features)
    ]
    return BlockNetwork(in_features, num_classes, settings, blocks)


def _filter(
    inputs: int, outputs: int, settings: LegendreSettings, family: Family, bias: bool
) -> PolynomialConv:
    return PolynomialConv(inputs, outputs, settings.order, family, settings.normalized, bias)


def self_attention(settings: LegendreSettings, family: Family) -> Callable[[], nn.Module]:
    return lambda: ScorePool(_filter(settings.hidden, 1, settings, family, bias=True), settings.ratio)


def top_k(settings: LegendreSettings) -> Callable[[], nn.Module]:
    return lambda: ScorePool(Projection(settings.hidden), settings.ratio)


ablation = register_model(source=SA_LGCN, role="ablation", ablates="sa_lgcn", recipe=SA_LGCN_RECIPE)


@register_model(source=SA_LGCN, role="paper", recipe=SA_LGCN_RECIPE)
def sa_lgcn(in_features: int, num_classes: int, settings: LegendreSettings) -> BlockNetwork:
    """Legendre filters with self-attention pooling."""
    pool = self_attention(settings, "legendre")
    return filtered_and_pooled(in_features, num_classes, settings, "legendre", pool)


@ablation
def cheb_sagpool(in_features: int, num_classes: int, settings: LegendreSettings) -> BlockNetwork:
    """Chebyshev filters with self-attention pooling."""
    pool = self_attention(settings, "chebyshev")
    return filtered_and_pooled(in_features, num_classes, settings, "chebyshev", pool)


@ablation
def lgcn_topk(in_features: int, num_classes: int, settings: LegendreSettings) -> BlockNetwork:
    """Legendre filters with Top-K pooling."""
    return filtered_and_pooled(in_features, num_classes, settings, "legendre", top_k(settings))


@ablation
def cheb_topk(in_features: int, num_classes: int, settings: LegendreSettings) -> BlockNetwork:
    """Chebyshev filters with Top-K pooling."""
    return filtered_and_pooled(in_features, num_classes, settings, "chebyshev", top_k(settings))


@ablation
def lgcn_diffpool(
    in_features: int, num_classes: int, settings: LegendreSettings, num_nodes: int = 10
) -> BlockNetwork:
    """Legendre filters with DiffPool."""
    sizes = [num_nodes]

    def pool() -> DiffPool:
        sizes.append(pooled_size(sizes[-1], settings.ratio))
        return DiffPool(settings.hidden, sizes[-1])

    return filtered_and_pooled(in_features, num_classes, settings, "legendre", pool)
