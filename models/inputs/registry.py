"""Inputs by name. Each turns the windows of a raw sample into the features of its nodes."""

import pkgutil
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import ClassVar, TypeVar

from torch import Tensor, nn

from faultgraph.models.errors import ModelError
from faultgraph.models.settings import unknown_name


class Input(nn.Module):
    """`forward(windows, **metadata)` makes `[batch, channels, self.nodes, self.width]`.

    `windows` is `[batch, channels, nodes, window]`, and `metadata` has a row per sample for each name in
    `reads`. A node is a window, unless the input sets `self.nodes` to a number of its own.
    """

    description: ClassVar[str] = ""  # completes "The input was ..." in a report
    reads: ClassVar[tuple[str, ...]] = ()
    scaled: ClassVar[bool] = True  # false for an input that needs the recording's own units
    min_window: ClassVar[int] = 2
    min_points: ClassVar[int] = 2  # in a whole sample
    width: int

    def __init__(self, window: int, nodes: int) -> None:
        super().__init__()
        self.nodes = nodes

    def per_sensor(self, values: Tensor) -> Tensor:
        """One vector for each sensor, `[batch, channels, width]`, for graphs whose nodes are sensors."""
        return values.mean(2)


Kind = TypeVar("Kind", bound=type[Input])
_BUILT_IN = "faultgraph.models.inputs"
_inputs: dict[str, type[Input]] = {}


def register_input(name: str) -> Callable[[Kind], Kind]:
    """A decorator that registers a subclass of `Input` under `name`."""

    def register(kind: Kind) -> Kind:
        if not kind.__module__.startswith(_BUILT_IN):
            _load_built_in()
        # A user's definition may run twice: a notebook cell, or a file after an edit.
        known = _inputs.get(name)
        if known and (known.__module__.startswith(_BUILT_IN) or known.__qualname__ != kind.__qualname__):
            raise ModelError(f"{known.__module__} has an input called {name!r}; choose another name.")
        _inputs[name] = kind
        return kind

    return register


def list_inputs() -> list[str]:
    _load_built_in()
    return sorted(_inputs)


def find_input(name: str) -> type[Input]:
    if name not in list_inputs():
        raise ModelError(unknown_name("input", name, list_inputs()))
    return _inputs[name]


@cache
def _load_built_in() -> None:
    for module in pkgutil.iter_modules(import_module(_BUILT_IN).__path__):
        import_module(f"{_BUILT_IN}.{module.name}")
