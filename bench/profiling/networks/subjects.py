"""The networks that a profile's options name."""

from dataclasses import dataclass
from typing import Any

import torch

from faultgraph.bench.errors import UsageError
from faultgraph.bench.study.models import Models
from faultgraph.bench.study.options import parse
from faultgraph.bench.study.study import Study
from faultgraph.bench.training.inputs import Inputs
from faultgraph.datasets.splits import Protocol
from faultgraph.models.adapter.network import Network, build_network
from faultgraph.models.catalogue.registry import ModelSpec
from faultgraph.models.recipe import Recipe
from faultgraph.models.settings import unknown_name

# A study's other settings do not change what one step costs.
SETTINGS = ("window", "nodes", "input", "sensors", "precision")


@dataclass(frozen=True)
class ProfiledModel:
    """A network and its input. `name` has only the swept settings, so two profiles can differ in others."""

    name: str
    spec: ModelSpec
    settings: dict[str, Any]
    inputs: Inputs
    recipe: Recipe
    classes: int

    def build(self) -> Network:
        torch.manual_seed(0)
        return build_network(self.spec, self.inputs.features(), self.classes, self.settings)


def find_subjects(changes: dict[str, Any], channels: int, classes: int) -> list[ProfiledModel]:
    """The models to profile, from settings that are read as in a study: a list is swept."""
    study = Study().override(**changes)
    models = Models(study)
    known = {*SETTINGS, *(key for model in models.models.values() for key in model.value.settings)}
    given = {*study.settings, *(key for entry in study.models.values() for key in entry)} - {"model"}
    if unknown := sorted(given - known):
        raise UsageError(unknown_name("setting of a profile", unknown[0], known))
    protocol = parse(Protocol(), study.settings)

    subjects = []
    for name, model in models.models.items():
        for config in models.configure(name, models.shared):
            if config.recipe is None:
                raise UsageError(
                    f"{name} is no network, so it has no stages; `faultgraph run` reports its times."
                )
            label = " ".join([name, *(f"{key}={value}" for key, value in config.variant.items())])
            inputs = config.treatment.inputs(protocol, channels)
            subjects.append(
                ProfiledModel(label, model.value, config.settings, inputs, config.recipe, classes)
            )
    return subjects
