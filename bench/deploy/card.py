"""What `model.json` says about a saved model."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from faultgraph.bench.training.inputs import Inputs

Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Architecture(Part):
    """`code` is how a user's own class was named in training. It is shown as a hint, and never followed."""

    name: str
    settings: dict[str, Any]
    code: str | None = None


class Preprocessing(Part):
    input: str
    window: int = Field(ge=32, le=65_536)
    nodes: int = Field(ge=1, le=1024)
    sensors: Literal["features", "nodes"]
    scaling: Literal["sample"]


class Calibration(Part):
    """probabilities = (1 - doubt) softmax(logits / temperature) + doubt / classes."""

    temperature: Positive
    doubt: Share


class Limits(Part):
    """Beyond these a sample is unfamiliar.

    `steadiness` and `clipping` have one value per channel, and `noisy_distances` one per level of noise.
    """

    steadiness: list[Annotated[float, Field(ge=0)]]
    clipping: list[Positive]
    distance: Positive
    noisy_distances: list[Positive]


class HeldOut(Part):
    """The score on test samples, which played no part in training, calibration or the limits."""

    test_on: str
    snr_db: float | None
    samples: int
    accuracy: Share
    balanced_accuracy: Share
    majority_baseline: Share
    calibration_error: Share
    unfamiliar: Share


class Card(Part):
    """`recorded_rates` are the training files' own, before resampling.

    `channels_by_name` says that the channels were picked out by name, so that no other signal may stand in.
    `public_set` is the set whose file names tell channels and rates, if the model was trained on one.
    """

    format: Literal["faultgraph-model"] = "faultgraph-model"
    version: Literal[1] = 1
    model: Architecture
    classes: list[str] = Field(min_length=2)
    channels: list[str] = Field(min_length=1)
    channels_by_name: bool
    sample_rate: Positive | None
    recorded_rates: list[Positive]
    public_set: str | None
    preprocessing: Preprocessing
    calibration: Calibration
    limits: Limits
    held_out: list[HeldOut]
    provenance: dict[str, Any]
    weights_sha256: str = ""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not len(self.channels) == len(self.limits.steadiness) == len(self.limits.clipping):
            raise ValueError("the limits are for another number of channels")
        if len(set(self.classes)) < len(self.classes):
            raise ValueError("two classes have one name")
        return self

    @property
    def inputs(self) -> Inputs:
        return Inputs(channels=len(self.channels), **self.preprocessing.model_dump())

    @property
    def sample_length(self) -> int:
        return self.preprocessing.nodes * self.preprocessing.window
