"""SA-LGCN for bearings on machines that it has never seen: its nodes are frequency bands."""

from dataclasses import dataclass

from faultgraph.models.catalogue.registry import register_model
from faultgraph.models.networks import sa_lgcn
from faultgraph.models.networks.blocks import BlockNetwork
from faultgraph.models.recipe import Recipe
from faultgraph.models.settings import Depth, Width

# Validation samples come from the training machines, so they cannot tell which epoch suits another.
RECIPE = Recipe(epochs=12, batch_size=128, lr=3e-3, label_smoothing=0.02, simulated=6000, keep_epoch="last")


@dataclass(frozen=True)
class OrderSettings(sa_lgcn.LegendreSettings):
    hidden: Width = 64
    layers: Depth = 2
    normalized: bool = True


@register_model(
    source="faultgraph, after SA-LGCN", role="ours", recipe=RECIPE, own_recipe=True, input="orders"
)
def order_lgcn(in_features: int, num_classes: int, settings: OrderSettings) -> BlockNetwork:
    """SA-LGCN on the envelope spectra of frequency bands, trained with simulated bearings too."""
    return sa_lgcn.sa_lgcn(in_features, num_classes, settings)
