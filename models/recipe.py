"""How a network is trained."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge, Gt, Le, Lt


@dataclass(frozen=True)
class Recipe:
    """Adam's settings, the schedule and the loss. The defaults are what a study gives every network."""

    epochs: Annotated[int, Ge(1), Le(100_000)] = 30
    batch_size: Annotated[int, Ge(2), Le(65_536)] = 64
    lr: Annotated[float, Gt(0)] = 1e-3
    schedule: Literal["cosine", "linear", "steps", "constant"] = "cosine"
    weight_decay: Annotated[float, Ge(0)] = 0.0
    class_weighted: bool = False
    label_smoothing: Annotated[float, Ge(0), Lt(1)] = 0.0
    precision: Literal["float32", "bfloat16"] = "float32"

    def learning_rate(self, epoch: int) -> float:
        """The rate during `epoch`, counted from 0. Every schedule stretches with the number of epochs."""
        progress = epoch / self.epochs
        match self.schedule:
            case "cosine":
                return self.lr * (1 + math.cos(math.pi * progress)) / 2
            case "linear":  # SA-LGCN: 0.01 less 1e-5 in each of 200 epochs loses a fifth
                return self.lr * (1 - progress / 5)
            case "steps":  # GIN-ST: epochs 10, 30 and 60 of 100; the paper's text gives no factor
                return self.lr * 0.5 ** sum(progress >= step for step in (0.1, 0.3, 0.6))
            case "constant":
                return self.lr
