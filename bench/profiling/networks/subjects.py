"""The networks that a profile's options name."""

from dataclasses import dataclass
from typing import Any

import torch

from faultgraph.bench.errors import UsageError
from faultgraph.bench.study.contenders import check_names, contenders
from faultgraph.bench.study.options import pick
from faultgraph.bench.study.study import Study
from faultgraph.bench.training.inputs import Inputs
from faultgraph.datasets.splits import Protocol
from faultgraph.models.adapter.network import Network, build_network
from faultgraph.models.catalogue.registry import ModelSpec, find_model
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
    """`changes` are read as in a study: a plain key is for every model that has it, and a list is swept."""
    study = Study().override(**changes)
    specs = {name: find_model(entry["model"]) for name, entry in study.models.items()}
    own = {name: {k: v for k, v in entry.items() if k != "model"} for name, entry in study.models.items()}
    known = {*SETTINGS, *(key for spec in specs.values() for key in spec.settings)}
    for key in sorted({*study.settings, *(key for given in own.values() for key in given)} - known):
        raise UsageError(unknown_name("setting of a profile", key, sorted(known)))
    check_names(study.settings, own, specs)
    protocol = Protocol(**pick(Protocol, study.settings))

    subjects = []
    for name, spec in specs.items():
        if spec.estimator:
            raise UsageError(
                f"{name} is no network, so it has no stages; `faultgraph run` reports its times."
            )
        for contender in contenders(name, spec, study.settings, own[name], None):
            [chosen] = contender.candidates
            fed = chosen.treatment
            inputs = Inputs(fed.input, protocol.window, protocol.nodes, channels, fed.sensors)
            label = " ".join([name, *(f"{key}={value}" for key, value in contender.variant.swept.items())])
            subjects.append(
                ProfiledModel(label, spec, chosen.settings, inputs, chosen.recipe or Recipe(), classes)
            )
    return subjects
