"""Models by name: the built-in ones, those that users register, their files and their packages."""

import fnmatch
from collections.abc import Callable
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, TypeVar, overload

from torch import nn

from faultgraph.models.catalogue.spec import DATA_FACTS, ModelSpec, Role
from faultgraph.models.catalogue.user_files import import_file
from faultgraph.models.errors import ModelError, describe
from faultgraph.models.recipe import Recipe
from faultgraph.models.registry import Registry
from faultgraph.models.settings import unknown_name

Builder = TypeVar("Builder", bound=Callable[..., Any])

ENTRY_POINT_GROUP = "faultgraph.models"
_models = Registry[ModelSpec]("model", "faultgraph.models.networks")


@overload
def register_model(builder: Builder, /, **facts: Any) -> Builder: ...
@overload
def register_model(builder: str | None = None, /, **facts: Any) -> Callable[[Builder], Builder]: ...
def register_model(  # type: ignore[misc]
    builder: Any = None,
    /,
    *,
    name: str | None = None,
    source: str = "",
    faithful: bool = True,
    role: Role = "user",
    ablates: str | None = None,
    recipe: Recipe | None = None,
    input: str | None = None,
    estimator: bool = False,
    own_recipe: bool = False,
) -> Any:
    """Register a module class, or a function that builds one, under its own name or under `name`.

    Use it as `@register_model`, `@register_model("name", source="...")` or `register_model(MyNet)`.
    """
    if isinstance(builder, str):
        builder, name = None, builder

    def register(builder: Builder) -> Builder:
        _require_builder(builder, name or "A registered model")
        spec = ModelSpec(
            name or builder.__name__,
            builder,
            source,
            faithful,
            role,
            ablates,
            recipe,
            input,
            estimator,
            own_recipe,
        )
        _models.add(spec.name, spec, builder)
        return builder

    return register if builder is None else register(builder)


def list_models(pattern: str = "*") -> list[str]:
    """The sorted names that match a shell-style pattern, those of installed packages included."""
    return sorted(fnmatch.filter(_models.entries.keys() | _entry_points().keys(), pattern))


def find_model(reference: str | ModelSpec | Callable[..., Any]) -> ModelSpec:
    """The model for a name, for `path/my_net.py:MyNet`, or for a class or builder itself."""
    if isinstance(reference, ModelSpec):
        return reference
    if not isinstance(reference, str):
        _require_builder(reference, "A model")
        return _spec_of(reference, reference.__name__)
    reference = reference.strip()
    file, _, attribute = reference.rpartition(":")
    if reference.lower().endswith(".py"):
        return _from_file(Path(reference), "")
    if file.lower().endswith(".py"):
        return _from_file(Path(file), attribute.strip())

    if reference not in _models.entries and reference in _entry_points():
        _load_entry_point(_entry_points()[reference])
    if reference not in _models.entries:
        message = unknown_name("model", reference, list_models())
        raise ModelError(f"{message} Give a model of your own as my_net.py:MyNet.")
    return _models.entries[reference]


def create_model(name: str, in_features: int, num_classes: int, **settings: Any) -> nn.Module:
    """A new network. Beside its settings it may be told `num_nodes` and `num_sensors`, facts of the data."""
    spec = find_model(name)
    if spec.estimator:
        raise ModelError(f"{spec.name} is no network; build it with faultgraph.models.build_estimator.")
    facts = {fact: settings.pop(fact) for fact in DATA_FACTS if fact in settings}
    for size, value in {"in_features": in_features, "num_classes": num_classes, **facts}.items():
        if value < 1:
            raise ModelError(f"{size} must be at least 1, got {value}.")
    if unused := sorted(settings.keys() & spec.graph_settings.keys()):
        raise ModelError(
            f"{spec.name} is handed its graph, so {unused[0]} takes effect in build_network only."
        )
    return spec.build(in_features, num_classes, spec.validate(settings), **facts)


def _entry_points() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=ENTRY_POINT_GROUP)}


def _load_entry_point(entry: EntryPoint) -> None:
    try:
        target = entry.load()
    except Exception as error:
        raise ModelError(
            f"The installed model {entry.name!r} ({entry.value}) cannot be loaded: {describe(error, Path())}"
        ) from error
    if entry.name not in _models.entries:  # unless importing it has registered it
        register_model(target, name=entry.name, source=entry.dist.name if entry.dist else "")


def _from_file(path: Path, attribute: str) -> ModelSpec:
    module = import_file(path)
    defined = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, nn.Module) and value.__module__ == module.__name__
    }
    registered = {
        name: spec for name, spec in _models.entries.items() if spec.builder.__module__ == module.__name__
    }
    if attribute in registered:
        return registered[attribute]
    if not attribute:
        choices = ", ".join(f"{path}:{name}" for name in defined | registered) or "it defines no torch module"
        raise ModelError(f"Name the model in {path} after a colon: {choices}.")
    if not hasattr(module, attribute):
        raise ModelError(unknown_name(f"model in {path}:", attribute, defined | registered))
    builder = getattr(module, attribute)
    _require_builder(builder, f"{path}:{attribute}")
    return _spec_of(builder, attribute)


def _spec_of(builder: Callable[..., Any], name: str) -> ModelSpec:
    known = (spec for spec in _models.entries.values() if spec.builder is builder)
    return next(known, None) or ModelSpec(name, builder)


def _require_builder(builder: Any, subject: str) -> None:
    if isinstance(builder, nn.Module) or not callable(builder) or not hasattr(builder, "__qualname__"):
        raise ModelError(
            f"{subject} must be a torch.nn.Module class, or a function that builds one, and not an object of "
            f"type {type(builder).__name__}."
        )
