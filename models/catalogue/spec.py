"""What is known about a model before it is built: its provenance, its settings and its builder."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import torch
from torch import nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from faultgraph.models.catalogue.sizes import Sizes, find_sizes
from faultgraph.models.errors import ModelError, describe
from faultgraph.models.interface.forms import GRAPH_FORMS, Convention, UserGraphSettings
from faultgraph.models.recipe import Recipe
from faultgraph.models.registry import source_file
from faultgraph.models.settings import (
    REQUIRED,
    plain_settings,
    refuse_unknown,
    settings_of,
    type_of,
    validate_settings,
)

Role = Literal["paper", "ours", "ablation", "baseline", "stand-in", "control", "user"]

# Facts of the data, which a builder gets if it has a parameter of that name.
DATA_FACTS = ("num_nodes", "num_sensors")
# Sixty times SA-LGCN, and 8 GB with its gradients and Adam's state.
MAX_PARAMETERS = 500_000_000


@dataclass(frozen=True)
class ModelSpec:
    """A model before it is built: `builder(in_features, num_classes, ...)` makes it.

    The builder's other parameters are the model's settings, unless it has one called `settings` whose type
    is a dataclass: then the fields of that are. An estimator's builder takes `(seed, num_classes, ...)`.
    """

    name: str
    builder: Callable[..., Any]
    source: str = ""
    faithful: bool = True
    role: Role = "user"
    ablates: str | None = None
    recipe: Recipe | None = None
    input: str | None = None
    estimator: bool = False
    own_recipe: bool = False  # it trains by `recipe` unless a study says otherwise

    @property
    def file(self) -> Path:
        return source_file(self.builder)

    @property
    def summary(self) -> str:
        return (self.builder.__doc__ or "").strip().partition("\n")[0]

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting that the model accepts, with its default."""
        return self._own_settings | self.graph_settings

    @cached_property
    def graph_settings(self) -> dict[str, Any]:
        """The settings of the graph that is built for a user's model. Its own parameters keep their names."""
        if self.estimator or not self._takes_graph():
            return {}
        defaults = settings_of(UserGraphSettings)
        return {name: default for name, default in defaults.items() if name not in self._own_settings}

    def validate(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """The given settings, checked and converted to their types. Defaults are not added."""
        refuse_unknown(settings, self.settings, self.name)
        own = {name: value for name, value in settings.items() if name in self._own_settings}
        graph = {name: value for name, value in settings.items() if name not in own}
        own = validate_settings(self._dataclass or self.builder, own, self.name)
        return own | validate_settings(UserGraphSettings, graph, self.name)

    def build(self, first: int, num_classes: int, settings: Mapping[str, Any], **facts: int) -> Any:
        """The bare model, from validated settings. `first` is `in_features`, or an estimator's seed."""
        arguments = {name: value for name, value in settings.items() if name in self._own_settings}
        for name, default in self._own_settings.items():
            if default is REQUIRED and name not in arguments:
                raise ModelError(
                    f"{self.name} needs its setting {name!r}: give it a default, or a value with "
                    f"--set {name}=VALUE."
                )
        parameters = settings_of(self.builder)
        try:
            if self._dataclass:
                arguments = {"settings": self._dataclass(**arguments)}
            arguments |= {name: value for name, value in facts.items() if name in parameters}
            arguments[self.sizes.classes] = num_classes
            leading = [first] if self.sizes.inputs == next(iter(parameters)) else []
            if self.sizes.inputs and not leading:
                arguments[self.sizes.inputs] = first
            with _within_size_limit(self.name):
                model = self.builder(*leading, **arguments)
        except ModelError:
            raise
        except Exception as error:
            raise ModelError(f"{self.name} cannot be built: {describe(error, self.file)}") from error
        if not self.estimator and not isinstance(model, nn.Module):
            raise ModelError(f"{self.name} must make a torch.nn.Module, and made {type(model).__name__}.")
        return model

    @cached_property
    def sizes(self) -> Sizes:
        parameters = settings_of(self.builder)
        return find_sizes(
            self.name, {name: parameters[name] for name in parameters if name not in DATA_FACTS}
        )

    @cached_property
    def _dataclass(self) -> Any:
        if "settings" not in settings_of(self.builder):
            return None
        kind = type_of(self.builder, "settings")
        return kind if dataclasses.is_dataclass(kind) else None

    @cached_property
    def _own_settings(self) -> dict[str, Any]:
        supplied = (self.sizes.inputs, self.sizes.classes, *DATA_FACTS)
        return plain_settings(self._dataclass or self.builder, supplied)

    def _takes_graph(self) -> bool:
        made: Any = self.builder
        if not isinstance(made, type):
            made = inspect.signature(self.builder).return_annotation
        if not (isinstance(made, type) and issubclass(made, nn.Module)) or made in (nn.Module, nn.Sequential):
            # A function that does not say what it returns has to show it.
            if REQUIRED in self._own_settings.values():
                return True
            with torch.random.fork_rng(devices=[]):
                made = self.build(512, 10, {}, num_nodes=10, num_sensors=1)
        return Convention.of(made, self._own_settings).form in GRAPH_FORMS


@contextmanager
def _within_size_limit(model: str) -> Iterator[None]:
    """Refuses a model with too many parameters, as a layer registers them and before it fills them."""
    total = 0

    def count(module: nn.Module, name: str, parameter: nn.Parameter) -> None:
        nonlocal total
        total += 0 if nn.parameter.is_lazy(parameter) else parameter.numel()
        if total > MAX_PARAMETERS:
            raise ModelError(
                f"The limit is {MAX_PARAMETERS:,} parameters, and {model} has more; make it narrower or "
                "shallower, or shorten the window."
            )

    with register_module_parameter_registration_hook(count):
        yield
