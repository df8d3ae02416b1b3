"""Inputs by name. Each turns the windows of a raw sample into the features of its nodes."""

from collections.abc import Callable
from typing import ClassVar, TypeVar

import torch
from torch import Tensor, nn

from faultgraph.models.registry import Registry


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

    def example_metadata(self, batch: int) -> dict[str, Tensor]:
        """Made-up metadata that suits this size of sample, for checks and profiles."""
        return {name: torch.ones(batch) for name in self.reads}

    def per_sensor(self, values: Tensor) -> Tensor:
        """One vector for each sensor, `[batch, channels, width]`, for graphs whose nodes are sensors."""
        return values.mean(2)


Kind = TypeVar("Kind", bound=type[Input])
_inputs = Registry[type[Input]]("input", "faultgraph.models.inputs")
find_input, list_inputs = _inputs.find, _inputs.names


def register_input(name: str) -> Callable[[Kind], Kind]:
    """A decorator that registers a subclass of `Input` under `name`."""

    def register(kind: Kind) -> Kind:
        _inputs.add(name, kind, kind)
        return kind

    return register
