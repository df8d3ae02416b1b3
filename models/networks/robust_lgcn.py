"""SA-LGCN for changing loads, speeds and noise: its own input, its own recipe, and a smaller network."""

from dataclasses import dataclass

from faultgraph.models.catalogue.registry import register_model
from faultgraph.models.networks import sa_lgcn
from faultgraph.models.networks.blocks import BlockNetwork
from faultgraph.models.recipe import Recipe
from faultgraph.models.settings import Width

RECIPE = Recipe(
    epochs=20,
    epoch_steps=20,
    lr=3e-3,
    label_smoothing=0.1,
    augment_shift=True,
    augment_speed=2.0,
    augment_gain_db=2.0,
    augment_snr_db=-10.0,
)


@dataclass(frozen=True)
class RobustSettings(sa_lgcn.LegendreSettings):
    hidden: Width = 128


@register_model(
    source="faultgraph, after SA-LGCN", role="ours", recipe=RECIPE, own_recipe=True, input="robust"
)
def robust_lgcn(in_features: int, num_classes: int, settings: RobustSettings) -> BlockNetwork:
    """SA-LGCN on modulation features, trained with changes of speed, gain and noise."""
    return sa_lgcn.sa_lgcn(in_features, num_classes, settings)
