"""Two controls without a training loop: what classical features, or loudness alone, can tell."""

from dataclasses import dataclass
from typing import Annotated, Any

from annotated_types import Ge, Le

from faultgraph.models.catalogue.registry import register_model


@dataclass(frozen=True)
class ForestSettings:
    trees: Annotated[int, Ge(1), Le(10_000)] = 200


@register_model(source="Breiman 2001, from scikit-learn", role="control", input="envelope", estimator=True)
def forest(seed: int, num_classes: int, settings: ForestSettings) -> Any:
    """A random forest on band energies and envelope spectra."""
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    # scikit-learn's trees take values within 1e-7 for equal, which would hide a signal in small units.
    return make_pipeline(
        StandardScaler(), RandomForestClassifier(settings.trees, random_state=seed, n_jobs=1)
    )


@register_model(source="Ours", role="control", input="level", estimator=True)
def level(seed: int, num_classes: int, settings: ForestSettings) -> Any:
    """The same forest on the unscaled RMS and mean alone."""
    return forest(seed, num_classes, settings)
