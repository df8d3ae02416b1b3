"""Typed settings, read from the signature of a dataclass, class or function."""

import dataclasses
import difflib
import inspect
import sys
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from annotated_types import Ge, Le, Lt
from pydantic import ConfigDict, Field, StrictBool, TypeAdapter, ValidationError

from faultgraph.models.errors import ModelError

REQUIRED = inspect.Parameter.empty

Width = Annotated[int, Ge(4), Le(8192)]
Depth = Annotated[int, Ge(1), Le(32)]
Heads = Annotated[int, Ge(1), Le(64)]
Order = Annotated[int, Ge(0), Le(8)]
Dropout = Annotated[float, Ge(0), Lt(1)]

_CONFIG = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, arbitrary_types_allowed=True)
_SCALAR = Annotated[StrictBool | int | float | bool | str | None, Field(union_mode="left_to_right")]


def require_whole_heads(hidden: int, heads: int) -> None:
    if hidden % heads:
        raise ModelError(f"hidden={hidden} must be a multiple of heads={heads}.")


def unknown_name(kind: str, name: str, choices: Iterable[str]) -> str:
    """The message for a name that is not among `choices`, with the nearest one if it is near."""
    known = {choice.lower(): choice for choice in sorted(choices)}
    typed = name.strip().lower().replace("-", "_")
    nearest = difflib.get_close_matches(typed, known, cutoff=0.65)
    nearest.sort(key=lambda choice: sorted(choice) != sorted(typed))  # swapped letters are the likeliest slip
    hint = f" Did you mean {known[nearest[0]]!r}?" if nearest else ""
    listing = f"Choose from: {', '.join(known.values())}." if known else "There are none to choose from."
    return f"Unknown {kind} {name!r}.{hint} {listing}"


def settings_of(target: Callable[..., Any]) -> dict[str, Any]:
    """Each named parameter of `target` with its default, which is `REQUIRED` where it has none."""
    defaults = {
        name: parameter.default
        for name, parameter in inspect.signature(target).parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }
    if dataclasses.is_dataclass(target):
        for field in dataclasses.fields(target):
            if field.init and field.default_factory is not dataclasses.MISSING:
                defaults[field.name] = field.default_factory()
    return defaults


def plain_settings(target: Callable[..., Any], supplied: Container[str | None]) -> dict[str, Any]:
    """The parameters of a user's `target` that a study can set: not those that faultgraph has `supplied`."""
    return {
        name: default
        for name, default in settings_of(target).items()
        if name not in supplied and (default is REQUIRED or _is_plain(default))
    }


def _is_plain(value: Any) -> bool:
    """Whether a study file can hold it. A parameter such as `activation=torch.relu` is no setting."""
    if isinstance(value, tuple | list):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, int | float | str)


def validate_settings(target: Callable[..., Any], given: Mapping[str, Any], owner: str) -> dict[str, Any]:
    """The `given` settings, converted to the types of `target`'s parameters. Defaults are not added."""
    defaults = settings_of(target)
    refuse_unknown(given, defaults, owner)
    return {
        name: _convert(value, type_of(target, name), f"{name}={value!r} for {owner}")
        for name, value in given.items()
    }


def refuse_unknown(given: Iterable[str], known: Mapping[str, Any], owner: str) -> None:
    for name in given:
        if name not in known:
            raise ModelError(unknown_name(f"{owner} setting", str(name), known))


def type_of(target: Callable[..., Any], name: str) -> Any:
    """A parameter's annotation or, without a usable one, the type that its default suggests."""
    parameter = inspect.signature(target).parameters[name]
    if parameter.annotation is not REQUIRED:
        # One annotation at a time: another parameter's may name a type that exists only for mypy.
        holder = SimpleNamespace(__annotations__={name: parameter.annotation})
        scope = getattr(sys.modules.get(target.__module__), "__dict__", {})
        try:
            return get_type_hints(holder, scope, include_extras=True)[name]
        except NameError:
            pass
    match parameter.default:
        case bool() | float() | str():
            return type(parameter.default)
        case int():  # people write dropout=0
            return int | float
        case tuple():
            return tuple[_SCALAR, ...]
        case list():
            return list[_SCALAR]
    return _SCALAR


def _convert(value: Any, hint: Any, subject: str) -> Any:
    # Inside a tuple, because pydantic takes no configuration for a bare dataclass.
    adapter = TypeAdapter(tuple[hint], config=_CONFIG)
    reasons = []
    for reading in _readings(value):
        try:
            (converted,) = adapter.validate_python((reading,))
        except ValidationError as error:
            reasons.append(error.errors()[0])
            continue
        if isinstance(value, bool) and not isinstance(converted, bool):
            raise ModelError(f"Bad setting {subject}: it takes no true or false.")
        return converted
    if get_origin(hint) is Literal:
        raise ModelError(
            f"Bad setting {subject}. {unknown_name('value', str(value), map(str, get_args(hint)))}"
        )
    # For a list, the fault of an item says more than "not a list".
    reason = next((each for each in reasons if each["type"] not in ("tuple_type", "list_type")), reasons[0])
    raise ModelError(f"Bad setting {subject}: {reason['msg'][0].lower()}{reason['msg'][1:]}.")


def _readings(value: Any) -> Iterator[Any]:
    """What a value may mean, most literal first. The command line has only text."""
    yield value
    if isinstance(value, str):
        word = value.strip().lower()
        yield word
        if word in ("none", "null", ""):
            yield None
        yield [item.strip() for item in value.strip("[]() ").split(",") if item.strip()]
    elif isinstance(value, int | float):
        yield [value]
