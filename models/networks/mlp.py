"""The control for the graph: the same skeleton, in which no node hears another."""

from dataclasses import asdict

from torch import Tensor, nn

from faultgraph.models.catalogue.registry import register_model
from faultgraph.models.graphs.convert import Graph
from faultgraph.models.networks.blocks import Block, BlockNetwork, BlockSettings, SizeSettings


class NodeLinear(nn.Module):
    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__()
        self.linear = nn.Linear(in_features, out_features, bias=False)

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        return self.linear(x)


@register_model(source="Ours", role="control")
def mlp(in_features: int, num_classes: int, settings: SizeSettings) -> BlockNetwork:
    """The baselines' depth and width, with no edges."""
    hidden = settings.hidden
    blocks = [Block(NodeLinear(width, hidden), hidden) for width in settings.input_widths(in_features)]
    return BlockNetwork(in_features, num_classes, BlockSettings(graph="none", **asdict(settings)), blocks)
