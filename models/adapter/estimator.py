"""The models that scikit-learn fits."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from faultgraph.models.catalogue.spec import ModelSpec
from faultgraph.models.errors import ModelError
from faultgraph.models.inputs.features import Features


class Estimator:
    """A classifier in scikit-learn's style, on packed features.

    It sees the mean of the nodes, unless it has `takes_nodes`, or `takes_signals` for time input as
    `[batch, sensors, points]`.
    """

    def __init__(self, model: Any, num_classes: int, features: Features | None) -> None:
        self.model, self.num_classes, self.features = model, num_classes, features

    def fit(self, x: np.ndarray, y: np.ndarray) -> "Estimator":
        self.model.fit(self._input(x), y)
        return self

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        """Probabilities, `[batch, classes]`, with 0 for a class that training did not have."""
        probabilities = np.zeros((len(x), self.num_classes))
        probabilities[:, self.model.classes_] = self.model.predict_proba(self._input(x))
        return probabilities

    def _input(self, x: np.ndarray) -> np.ndarray:
        if getattr(self.model, "takes_nodes", False):
            return x
        if not getattr(self.model, "takes_signals", False):
            return x.mean(1, dtype=np.float64)
        if self.features is not None and self.features.sensors == "nodes":
            return x
        sensors = 1 if self.features is None else self.features.channels
        return x.reshape(*x.shape[:2], sensors, -1).swapaxes(1, 2).reshape(len(x), sensors, -1)

    @property
    def parameters(self) -> int:
        """The number of fitted coefficients, or of nodes in the fitted trees."""
        last = self.model[-1] if hasattr(self.model, "steps") else self.model
        nodes = sum(int(tree.tree_.node_count) for tree in getattr(last, "estimators_", ()))
        return nodes or np.size(getattr(last, "coef_", ()))


def build_estimator(
    spec: ModelSpec,
    num_classes: int,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    features: Features | None = None,
) -> Estimator:
    """A new estimator. Without `features`, a sample is taken to have one sensor."""
    if not spec.estimator:
        raise ModelError(f"{spec.name} is a network; build it with build_network.")
    return Estimator(spec.build(seed, num_classes, spec.validate(settings or {})), num_classes, features)
