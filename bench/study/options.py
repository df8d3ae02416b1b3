"""The settings of a study by group, each with its type, default and limits."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from annotated_types import Ge, Le

from faultgraph.bench.errors import UsageError
from faultgraph.bench.training.inputs import Inputs
from faultgraph.datasets.dataset import Dataset
from faultgraph.datasets.splits import Protocol
from faultgraph.models.errors import ModelError
from faultgraph.models.recipe import Recipe
from faultgraph.models.settings import settings_of, validate_settings

MAX_RUNS = 100_000


@dataclass(frozen=True)
class Scope:
    """The extent of a study. A list here is a value, not a sweep."""

    name: str = "study"
    summary: str = ""
    seeds: Annotated[int, Ge(1), Le(1000)] = 3
    first_seed: Annotated[int, Ge(0), Le(2**31)] = 0
    snr: tuple[Annotated[float, Ge(-60), Le(120)], ...] = ()
    search: Annotated[int, Ge(1)] | None = None
    baseline: str | None = None


@dataclass(frozen=True)
class Reading:
    """What is read of a data set. A list here is a value, not a sweep."""

    channels: tuple[str, ...] | None = None
    conditions: tuple[str, ...] | None = None
    sample_rate: Annotated[float, Ge(1e-6)] | None = None


@dataclass(frozen=True)
class Signals:
    """What is done to the raw samples, for all models alike."""

    scaling: Literal["sample", "recording"] = "sample"
    noise: Literal["test", "both"] = "test"


@dataclass(frozen=True)
class Treatment:
    """What a model is fed, and whose recipe it starts from: "shared", "published" or a model's name."""

    input: Literal["time", "fft", "envelope", "robust", "level"] = "fft"
    sensors: Literal["features", "nodes"] = "features"
    recipe: str = "shared"

    def inputs(self, dataset: Dataset, protocol: Protocol, signals: Signals) -> Inputs:
        channels = len(dataset.channels)
        return Inputs(self.input, protocol.window, protocol.nodes, channels, self.sensors, signals.scaling)


LIST_VALUED = ("snr", "channels", "conditions")
UNSWEPT = [*settings_of(Scope), *settings_of(Reading)]
# These decide the samples, which all models must share.
STUDY_WIDE = [*settings_of(Protocol), *settings_of(Signals)]
PER_DATASET = ["source", "name", "without", *settings_of(Reading), *STUDY_WIDE]
PER_MODEL = [*settings_of(Treatment), *settings_of(Recipe)]


def pick(group: type, settings: dict[str, Any]) -> dict[str, Any]:
    """Those of `settings` that belong to `group`, checked and converted to its types."""
    given = {key: value for key, value in settings.items() if key in settings_of(group)}
    for key in given.keys() & LIST_VALUED:
        values = given[key] if isinstance(given[key], list | tuple) else [given[key]]
        if given[key] is not None:
            given[key] = values if key == "snr" else list(dict.fromkeys(map(str, values)))
    try:
        return validate_settings(group, given, "the study")
    except ModelError as error:
        raise UsageError(str(error)) from None
