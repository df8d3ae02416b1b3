"""From logits to probabilities that mean what they say, fitted on validation samples.

Plain temperature scaling has no optimum when every validation sample is right: it drives each confidence
to 1. Two things prevent that here. n samples can vouch for a confidence of (n + 1) / (n + 2) at most, by
Laplace's rule of succession, so the rest is spread over the classes. And the temperature has a log-normal
prior about 1.
"""

import math

from torch import Tensor

from faultgraph.bench.deploy.card import Calibration

TEMPERATURES = [math.exp(step / 20) for step in range(-100, 201)]


def calibrated(logits: Tensor, calibration: Calibration) -> Tensor:
    """`[samples, classes]` probabilities, in the order of the logits."""
    shares = (logits / calibration.temperature).softmax(1)
    return (1 - calibration.doubt) * shares + calibration.doubt / logits.shape[1]


def calibrate(logits: Tensor, labels: Tensor) -> Calibration:
    samples, classes = logits.shape
    doubt = classes / ((classes - 1) * (samples + 2))

    def surprise(calibration: Calibration) -> float:
        truth = calibrated(logits.double(), calibration).gather(1, labels[:, None])
        return float(-truth.log().sum()) + math.log(calibration.temperature) ** 2 / 2

    # The floor makes the loss non-convex, so a grid is safer than a descent.
    return min((Calibration(temperature=t, doubt=doubt) for t in TEMPERATURES), key=surprise)
