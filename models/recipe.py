"""How a network is trained."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge, Gt, Le, Lt

from faultgraph.models.errors import ModelError

MAX_EPOCH_SAMPLES = 10_000_000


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
    epoch_steps: Annotated[int, Ge(1), Le(100_000)] | None = None
    augment_shift: bool = False
    augment_speed: Annotated[float, Ge(1), Le(4)] = 1.0
    augment_gain_db: Annotated[float, Ge(0), Le(20)] = 0.0
    augment_snr_db: Annotated[float, Ge(-30), Le(30)] | None = None
    variants: Annotated[int, Ge(1), Le(1_000_000)] = 6400
    simulated: Annotated[int, Ge(0), Le(1_000_000)] = 0
    keep_epoch: Literal["best", "last"] = "best"

    def __post_init__(self) -> None:
        if self.batch_size * (self.epoch_steps or 0) > MAX_EPOCH_SAMPLES:
            raise ModelError(
                f"batch_size={self.batch_size} and epoch_steps={self.epoch_steps} make an epoch of over "
                f"{MAX_EPOCH_SAMPLES:,} samples, which is the limit; lower one of them."
            )

    @property
    def augmentation(self) -> tuple[object, ...]:
        """The settings that change training samples, or nothing if none does."""
        chosen = (self.augment_shift, self.augment_speed, self.augment_gain_db, self.augment_snr_db)
        return () if chosen == (False, 1, 0, None) else chosen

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
