"""Methods by name, or from a user's file, with their settings."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from faultgraph.models.catalogue.user_files import import_file
from faultgraph.models.errors import ModelError, describe
from faultgraph.models.methods.base import Method, Needs
from faultgraph.models.registry import Registry, source_file
from faultgraph.models.settings import REQUIRED, plain_settings, settings_of, unknown_name

Kind = TypeVar("Kind", bound=type[Method])

# Facts of the task, which a method's constructor gets if it has a parameter of that name.
FACTS = ("embedding_size", "num_classes", "num_domains", "num_unlabelled")
NEEDS = get_args(Needs)
HOOKS = ("loss", "before_epoch", "after_training", "fit")

_methods = Registry[type[Method]]("method", "faultgraph.models.methods")


def register_method(name: str) -> Callable[[Kind], Kind]:
    """A decorator that registers a subclass of `Method` under `name`."""

    def register(kind: Kind) -> Kind:
        _methods.add(name.lower(), _checked(kind, name), kind)
        return kind

    return register


def list_methods() -> list[str]:
    return _methods.names()


def find_method(reference: Any) -> type[Method]:
    """The method for a name, for `path/my.py:MyMethod`, or for a class itself."""
    if not isinstance(reference, str):
        return _checked(reference, repr(reference))
    file, _, name = (f"{reference}:" if reference.endswith(".py") else reference).strip().rpartition(":")
    if not file:
        if name.lower() not in list_methods():
            raise ModelError(
                f"{unknown_name('method', name, list_methods())} Give a method of your own as my.py:MyMethod."
            )
        return _methods.find(name.lower())
    module = import_file(Path(file))
    if getattr(_methods.entries.get(name.lower()), "__module__", "") == module.__name__ and not hasattr(
        module, name
    ):
        return _methods.find(name.lower())
    if not hasattr(module, name):
        defined = [key for key, kind in vars(module).items() if _is_method(kind) and kind is not Method]
        raise ModelError(unknown_name(f"method in {file}:", name, defined))
    return _checked(getattr(module, name), reference)


def method_settings(kind: type[Method]) -> dict[str, Any]:
    """Every setting that the method accepts, with its default."""
    return plain_settings(kind, FACTS)


def build_method(kind: type[Method], settings: Mapping[str, Any], **facts: Callable[[], int]) -> Method:
    """A new method. Each fact is a function, since not every network can tell its embedding's size."""
    for name, default in method_settings(kind).items():
        if default is REQUIRED and name not in settings:
            raise ModelError(
                f"{kind.__name__} needs its setting {name!r}: give it a value or a default. "
                f"Sizes go to parameters called {', '.join(FACTS)}."
            )
    given = {name: fact() for name, fact in facts.items() if name in settings_of(kind)}
    try:
        method = kind(**settings, **given)
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(f"{kind.__name__} cannot be built: {describe(error, source_file(kind))}") from None
    if not hasattr(method, "training"):
        raise ModelError(f"{kind.__name__}.__init__ must begin with super().__init__().")
    if not (kind.recipe or kind.needs == "labels" or any(map(kind.overrides, HOOKS))):
        raise ModelError(f"{kind.__name__} would be plain training: it has none of {', '.join(HOOKS)}.")
    return method


def _is_method(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Method)


def _checked(kind: Any, subject: str) -> type[Method]:
    if not _is_method(kind):
        raise ModelError(f"The method {subject} must be a subclass of faultgraph.models.Method.")
    if kind.needs not in NEEDS:
        raise ModelError(unknown_name(f"value of {kind.__name__}.needs", str(kind.needs), NEEDS))
    return kind
