"""Embeddings of a network that knows nothing of them, through forward hooks."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from torch import Tensor, nn

from faultgraph.models.errors import ModelError
from faultgraph.models.interface.base import Trace
from faultgraph.models.settings import unknown_name

_FEATURES_FIRST = nn.Conv1d | nn.Conv2d | nn.BatchNorm1d | nn.BatchNorm2d


@contextmanager
def record_embeddings(model: nn.Module, batch: int, trace: Trace) -> Iterator[None]:
    """While open, each layer with parameters adds its output to `trace`, averaged to `[batch, width]`."""

    def record(name: str, layer: nn.Module, _inputs: Any, output: Any) -> None:
        if (embedding := _per_sample(output, layer, batch)) is None:
            return
        key, calls = f"embedding/{name}", 1
        while key in trace:
            calls += 1
            key = f"embedding/{name}#{calls}"
        trace[key] = embedding

    with ExitStack() as hooks:
        for name, layer in _layers(model, ""):
            hooks.enter_context(layer.register_forward_hook(partial(record, name)))
        yield


class FinalEmbedding(ExitStack):
    """A context that catches a model's embedding as the model runs.

    That is the output of the layer which the model's `embedding_layer` names. Without one, it is the input of
    the last layer that maps to the classes, or failing that, of the last linear layer.
    """

    def __init__(self, model: nn.Module, num_classes: int) -> None:
        super().__init__()
        self.num_classes, self.to_classes = num_classes, False
        self.seen: tuple[Any, nn.Module] = (None, model)
        layers = dict(model.named_modules())
        if (name := getattr(model, "embedding_layer", None)) is None:
            for layer in layers.values():
                if isinstance(layer, nn.Linear) or (layer is not model and _is_one_map(layer)):
                    self.enter_context(layer.register_forward_hook(self._see_input))
        elif name in layers:
            self.enter_context(layers[name].register_forward_hook(self._see_output))
        else:
            raise ModelError(unknown_name("embedding_layer", str(name), filter(None, layers)))

    def of_batch(self, batch: int) -> Tensor | None:
        return _per_sample(*self.seen, batch)

    def _see_output(self, layer: nn.Module, _inputs: Any, output: Any) -> None:
        self.seen = output, layer

    def _see_input(self, layer: nn.Module, inputs: Any, output: Any) -> None:
        if not isinstance(output, Tensor) or output.ndim < 2:
            return
        to_classes = output.shape[1 if isinstance(layer, _FEATURES_FIRST) else -1] == self.num_classes
        if to_classes or (isinstance(layer, nn.Linear) and not self.to_classes):
            features = [each for each in inputs if isinstance(each, Tensor) and each.is_floating_point()]
            self.seen, self.to_classes = (features, layer), to_classes


def _is_one_map(layer: nn.Module) -> bool:
    """Whether a layer has weight matrices, and no layer inside it has: a convolution, say, but no encoder."""
    matrices = [name for name, each in layer.named_parameters() if each.ndim > 1]
    return bool(matrices) and not any("." in name for name in matrices)


def _per_sample(values: Any, layer: nn.Module, batch: int) -> Tensor | None:
    """A layer's input or output as `[batch, width]`, averaged over nodes, windows and positions."""
    values = values[0] if isinstance(values, tuple | list) and values else values
    if not isinstance(values, Tensor) or values.ndim < 2 or not values.numel() or len(values) % batch:
        return None
    if values.ndim > 2 and isinstance(layer, _FEATURES_FIRST):
        values = values.flatten(2).mean(-1)
    return values.reshape(batch, -1, values.shape[-1]).mean(1)


def _layers(parent: nn.Module, prefix: str) -> Iterator[tuple[str, nn.Module]]:
    for name, child in parent.named_children():
        if isinstance(child, nn.Sequential | nn.ModuleList | nn.ModuleDict):
            yield from _layers(child, f"{prefix}{name}.")
        elif any(True for _ in child.parameters()):
            yield prefix + name, child
