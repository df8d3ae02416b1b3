"""Classical envelope analysis, as the control for `order_lgcn`."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Gt

from faultgraph.models.catalogue.registry import register_model
from faultgraph.models.inputs.orders import WIDTH, harmonic_scores


@dataclass(frozen=True)
class RuleSettings:
    threshold: Annotated[float, Gt(1)] = 6.0


class EnvelopeRule:
    """Names the fault whose harmonics stand highest over the floor in any band, if they reach `threshold`.

    Training only tells it which class is which of its four verdicts. Classes that share one split it evenly.
    """

    takes_nodes = True

    def __init__(self, threshold: float) -> None:
        self.threshold = threshold

    def verdicts(self, x: np.ndarray) -> np.ndarray:
        """`[batch, 4]` shares of healthy, outer, inner and ball, from the features of `orders`."""
        # Each sensor's bands are further candidates.
        scores = harmonic_scores(x.reshape(len(x), -1, WIDTH)).max(1)
        odds = np.exp(4 * (scores.astype(np.float64) - np.log(self.threshold)))
        return np.c_[np.ones(len(x)), odds] / (1 + odds.sum(1, keepdims=True))

    def fit(self, x: np.ndarray, y: np.ndarray) -> "EnvelopeRule":
        from scipy.optimize import linear_sum_assignment

        self.classes_, verdicts = np.unique(y), self.verdicts(x)
        usual = np.stack([verdicts[y == label].mean(0) for label in self.classes_])
        self.verdict_of = usual.argmax(1)
        # A fault that seldom shows must not take the healthy class's verdict.
        classes, matched = linear_sum_assignment(usual, maximize=True)
        self.verdict_of[classes] = matched
        return self

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        shares = (self.verdicts(x) / np.bincount(self.verdict_of, minlength=4).clip(1))[:, self.verdict_of]
        return shares / shares.sum(1, keepdims=True)


@register_model(source="Ours, after common practice", role="control", input="orders", estimator=True)
def envelope_rule(seed: int, num_classes: int, settings: RuleSettings) -> EnvelopeRule:
    """The largest sum of a fault's harmonics in any band's envelope spectrum, against a threshold."""
    return EnvelopeRule(settings.threshold)
