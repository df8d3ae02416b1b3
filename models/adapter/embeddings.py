"""Per-layer embeddings of a network that knows nothing of them, through forward hooks."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from torch import Tensor, nn

from faultgraph.models.interface.base import Trace


@contextmanager
def record_embeddings(model: nn.Module, batch: int, trace: Trace) -> Iterator[None]:
    """While open, each layer with parameters adds its output to `trace`, averaged to `[batch, width]`."""

    def record(name: str, layer: nn.Module, _inputs: Any, output: Any) -> None:
        output = output[0] if isinstance(output, tuple | list) and output else output
        if not isinstance(output, Tensor) or output.ndim < 2 or not output.numel() or len(output) % batch:
            return
        if output.ndim > 2 and isinstance(layer, nn.Conv1d | nn.Conv2d | nn.BatchNorm1d | nn.BatchNorm2d):
            output = output.flatten(2).mean(-1)  # these put their features first
        key, calls = f"embedding/{name}", 1
        while key in trace:
            calls += 1
            key = f"embedding/{name}#{calls}"
        trace[key] = output.reshape(batch, -1, output.shape[-1]).mean(1)

    with ExitStack() as hooks:
        for name, layer in _layers(model, ""):
            hooks.enter_context(layer.register_forward_hook(partial(record, name)))
        yield


def _layers(parent: nn.Module, prefix: str) -> Iterator[tuple[str, nn.Module]]:
    for name, child in parent.named_children():
        if isinstance(child, nn.Sequential | nn.ModuleList | nn.ModuleDict):
            yield from _layers(child, f"{prefix}{name}.")
        elif any(True for _ in child.parameters()):
            yield prefix + name, child
