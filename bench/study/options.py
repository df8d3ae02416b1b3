"""The settings of a study by group, each with its type, default and limits."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, TypeVar

from annotated_types import Ge, Le

from faultgraph.bench.errors import UsageError
from faultgraph.bench.training.inputs import Inputs
from faultgraph.datasets.classes import Classes
from faultgraph.datasets.corruptions import MAX_SNR_DB, MIN_SNR_DB
from faultgraph.datasets.splits import Protocol
from faultgraph.models.errors import ModelError
from faultgraph.models.inputs.registry import find_input
from faultgraph.models.recipe import Recipe
from faultgraph.models.settings import settings_of, validate_settings

Group = TypeVar("Group")

MAX_RUNS = 100_000


@dataclass(frozen=True)
class Scope:
    """The extent of a study."""

    name: str = "study"
    summary: str = ""
    seeds: Annotated[int, Ge(1), Le(1000)] = 3
    first_seed: Annotated[int, Ge(0), Le(2**31)] = 0
    snr: tuple[Annotated[float, Ge(MIN_SNR_DB), Le(MAX_SNR_DB)], ...] = ()
    search: Annotated[int, Ge(1)] | None = None
    baseline: str | None = None


@dataclass(frozen=True)
class Reading:
    """What is read of a data set."""

    channels: tuple[str, ...] | None = None
    conditions: tuple[str, ...] | None = None
    sample_rate: Annotated[float, Ge(1e-6)] | None = None
    classes: Classes | None = None


@dataclass(frozen=True)
class Signals:
    """What is done to the raw samples, for all models alike."""

    scaling: Literal["sample", "recording"] = "sample"
    noise: Literal["test", "both"] = "test"
    corruptions: tuple[str, ...] = ()


@dataclass(frozen=True)
class Treatment:
    """What a model is fed, and whose recipe it starts from: "shared", "published" or a model's name."""

    input: str = "fft"
    sensors: Literal["features", "nodes"] = "features"
    recipe: str = "shared"

    def __post_init__(self) -> None:
        object.__setattr__(self, "input", self.input.strip().lower())
        find_input(self.input)

    def inputs(self, protocol: Protocol, channels: int, scaling: str = "sample") -> Inputs:
        return Inputs(self.input, protocol.window, protocol.nodes, channels, self.sensors, scaling)


# For these a list is the value, and no sweep.
LIST_VALUED = ("snr", "channels", "conditions", "classes", "corruptions", "class_budget")
UNSWEPT = [*settings_of(Scope), *settings_of(Reading), *LIST_VALUED]
# These decide the samples, which all models must share.
STUDY_WIDE = [*settings_of(Protocol), *settings_of(Signals)]
PER_DATASET = ["source", "name", "without", *settings_of(Reading), *STUDY_WIDE]
PER_MODEL = [*settings_of(Treatment), *settings_of(Recipe), "method"]


def parse(defaults: Group, settings: Mapping[str, Any]) -> Group:
    """`defaults` with those of `settings` that belong to its group, checked and converted to their types."""
    given = {key: value for key, value in settings.items() if key in settings_of(type(defaults))}
    for key in given.keys() & LIST_VALUED:
        values = given[key] if isinstance(given[key], list | tuple) else [given[key]]
        if not isinstance(given[key], Mapping | None):
            given[key] = values if key == "snr" else list(dict.fromkeys(map(str, values)))
    try:
        return replace(defaults, **validate_settings(type(defaults), given, "the study"))  # type: ignore[type-var]
    except ModelError as error:
        raise UsageError(str(error)) from None
