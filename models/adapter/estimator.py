"""The models that scikit-learn fits."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from faultgraph.models.catalogue.spec import ModelSpec
from faultgraph.models.errors import ModelError


class Estimator:
    """A scikit-learn classifier on packed features. It sees the nodes' mean, unless it `takes_nodes`."""

    def __init__(self, model: Any, num_classes: int) -> None:
        self.model, self.num_classes = model, num_classes

    def fit(self, x: np.ndarray, y: np.ndarray) -> "Estimator":
        self.model.fit(self._input(x), y)
        return self

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        """`[batch, classes]`, with 0 for a class that training did not have."""
        probabilities = np.zeros((len(x), self.num_classes))
        probabilities[:, self.model.classes_] = self.model.predict_proba(self._input(x))
        return probabilities

    def _input(self, x: np.ndarray) -> np.ndarray:
        return x if getattr(self.model, "takes_nodes", False) else x.mean(1, dtype=np.float64)

    @property
    def parameters(self) -> int:
        """The number of nodes in the fitted trees."""
        last = self.model[-1] if hasattr(self.model, "steps") else self.model
        return sum(int(tree.tree_.node_count) for tree in getattr(last, "estimators_", ()))


def build_estimator(
    spec: ModelSpec, num_classes: int, settings: Mapping[str, Any] | None = None, seed: int = 0
) -> Estimator:
    if not spec.estimator:
        raise ModelError(f"{spec.name} is a network; build it with build_network.")
    return Estimator(spec.build(seed, num_classes, spec.validate(settings or {})), num_classes)
