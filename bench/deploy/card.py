"""What `model.json` says about a saved model."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from faultgraph.bench.training.inputs import Inputs

Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]


class Section(BaseModel):
    """A part of the card: frozen, finite, and without unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Component(Section):
    """A network or a training method, with its settings.

    `code` is how a user's own class was named in training. It is shown as a hint, and never followed.
    """

    name: str
    settings: dict[str, Any]
    code: str | None = None


class Preprocessing(Section):
    """How a signal is cut into samples and made into node features."""

    input: str
    window: int = Field(ge=32, le=65_536)
    nodes: int = Field(ge=1, le=1024)
    sensors: Literal["features", "nodes"]
    scaling: Literal["sample"]


class Calibration(Section):
    """probabilities = (1 - doubt) softmax(logits / temperature) + doubt / classes."""

    temperature: Positive
    doubt: Share


class Bands(Section):
    """The equal bands in which spectra are compared, of which the lowest share `kept` counts."""

    count: int = Field(default=64, ge=1)
    kept: float = Field(default=1, ge=0.5, le=1)


class Limits(Section):
    """The limits beyond which a sample is unfamiliar.

    `steadiness` and `clipping` have one value per channel, and `noisy_distances` one per level of noise.
    Version 1 knew no levels, and so has no `level_ratio`.
    """

    steadiness: list[Annotated[float, Field(ge=0)]]
    clipping: list[Positive]
    distance: Positive
    noisy_distances: list[Positive]
    level_ratio: Annotated[float, Field(gt=1)] | None = None
    bands: Bands = Bands()


class HeldOut(Section):
    """The score on test samples, which played no part in training, calibration or the limits.

    From version 2, `description` says what they are, and both accuracies count an unfamiliar sample as wrong.
    """

    test_on: str
    description: str = ""
    corruption: str = ""
    snr_db: float | None
    samples: int
    accuracy: Share
    balanced_accuracy: Share
    majority_baseline: Share
    calibration_error: Share
    unfamiliar: Share


class Card(Section):
    """The content of `model.json`. The defaults are what version 1 implied.

    A model of one class has no network: it is its limits alone. `recorded_rates` are the training files' own,
    and `band_limited` says that they differed, so that every signal is filtered to one band.
    `full_scale` says that the files were WAV, whose integers are read as fractions of full scale.
    `channels_by_name` says that the channels were picked out by name, so that no other signal may stand in.
    `public_set` is the set whose file names tell channels and rates, if the model was trained on one.
    """

    format: Literal["faultgraph-model"] = "faultgraph-model"
    version: Literal[1, 2] = 2
    model: Component | None
    method: Component | None = Component(name="erm", settings={})
    classes: list[str] = Field(min_length=1)
    channels: list[str] = Field(min_length=1)
    channels_by_name: bool
    sample_rate: Positive | None
    recorded_rates: list[Positive]
    band_limited: bool = False
    full_scale: bool = False
    public_set: str | None
    preprocessing: Preprocessing
    calibration: Calibration = Calibration(temperature=1, doubt=0)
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
        if (self.model is None) != (len(self.classes) == 1):
            raise ValueError("a network needs two classes, and two classes a network")
        return self

    @property
    def name(self) -> str:
        return self.model.name if self.model else "a healthy-only model"

    @property
    def inputs(self) -> Inputs:
        return Inputs(channels=len(self.channels), **self.preprocessing.model_dump())

    @property
    def sample_length(self) -> int:
        return self.preprocessing.nodes * self.preprocessing.window
