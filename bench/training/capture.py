"""A training step as a CUDA graph, which launches its hundreds of small kernels in one call.

This has not been run on a GPU. So a graph is used only if it repeats the eager step on the first batch.
"""

import logging
import random
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from operator import is_

import numpy as np
import torch
from torch import Tensor, nn

from faultgraph.bench.training.step import Step

log = logging.getLogger(__name__)

# Of a step's effect, by norm. Kernels that add in any order differ by less, a broken graph by far more.
TOLERANCE = 1e-2


class CapturedStep:
    """Called like `step`, on batches of one shape. The first call captures it, or settles for eager."""

    def __init__(self, step: Step) -> None:
        self.step = step
        self.replay: Callable[[], None] | None = None
        self._batch: list[Tensor] = []

    def __call__(self, *batch: Tensor) -> None:
        if not self._batch:
            self._batch = [torch.zeros_like(tensor) for tensor in batch]
            try:
                self.replay = self._capture(batch)
            except RuntimeError as error:  # a fault of the model itself comes up again below
                _warn_once(self.step.network.name, str(error).partition("\n")[0])
        if self.replay is None:
            self.step(*batch)
        else:
            self._load(batch)
            self.replay()

    def _load(self, batch: tuple[Tensor, ...]) -> None:
        for fixed, tensor in zip(self._batch, batch, strict=True):
            fixed.copy_(tensor)

    def _capture(self, batch: tuple[Tensor, ...]) -> Callable[[], None]:
        step = self.step
        with _side_stream(step.totals.device):
            # Libraries and Adam set themselves up on the first call, which no graph can hold.
            with _undone(step):
                step(*batch)
            with _undone(step) as effect, _without_waiting(), _without_host_effects(step.modules):
                step(*batch)
                expected = effect()
            # The batch is still zeros here, so a kernel that escapes the graph fails the check.
            with _undone(step), _capturable(step.optimizer):
                replay = _record(lambda: step(*self._batch))
            with _undone(step) as effect:
                self._load(batch)
                replay()
                for name, change in effect().items():
                    if not (change - expected[name]).norm() <= TOLERANCE * expected[name].norm():
                        raise RuntimeError(f"the captured step gave other {name} than the eager one")
        return replay


@contextmanager
def _undone(step: Step) -> Iterator[Callable[[], dict[str, Tensor]]]:
    """Takes back a first step. Yields a function that tells what it has changed so far."""
    device, states, buffers = step.totals.device, step.optimizer.state.values(), list(step.modules.buffers())
    tensors = [step.totals, *step.parameters, *buffers]
    saved = [tensor.detach().clone() for tensor in tensors]
    compared = {"losses": [step.totals[:1]], "buffers": buffers}
    before = {name: _joined(group) for name, group in compared.items() if group}

    def effect() -> dict[str, Tensor]:
        # Adam blows rounding noise up in the weights, so its running means stand for them.
        means = {"gradients": _joined([state["exp_avg"] for state in states])}
        return {name: _joined(compared[name]) - start for name, start in before.items()} | means

    try:
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            yield effect
    finally:
        for tensor, value in zip(tensors, saved, strict=True):
            tensor.detach().copy_(value)
        for tensor in (tensor for state in states for tensor in state.values()):
            tensor.zero_()


@contextmanager
def _capturable(optimizer: torch.optim.Optimizer) -> Iterator[None]:
    """Fused Adam computes the same either way, but needs this flag in a capture and warns of it outside."""
    (group,) = optimizer.param_groups
    group["capturable"] = True
    try:
        yield
    finally:
        group["capturable"] = False


def _joined(tensors: list[Tensor]) -> Tensor:
    return torch.cat([tensor.flatten().float() for tensor in tensors]).nan_to_num()


@contextmanager
def _without_host_effects(network: nn.Module) -> Iterator[None]:
    """A replay runs no Python, so a counter or a random draw on the host would silently stand still."""

    def attributes() -> list[object]:
        return [
            *(value for module in network.modules() for value in vars(module).values()),
            *network.buffers(),
        ]

    def generators() -> object:
        numpy_state = [np.asarray(part).tobytes() for part in np.random.get_state()]  # noqa: NPY002
        return random.getstate(), numpy_state, torch.get_rng_state().numpy().tobytes()

    held, drawn = attributes(), generators()
    yield
    if generators() != drawn:
        raise RuntimeError("it draws random numbers on the host")
    if len(held) != len(attributes()) or not all(map(is_, held, attributes())):
        raise RuntimeError("it sets attributes in its forward pass")


@contextmanager
def _without_waiting() -> Iterator[None]:
    """Makes `.item()` and its like raise. Inside a capture they would leave the GPU in a worse state."""
    mode = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # torch calls the mode a prototype
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(mode)


@contextmanager
def _side_stream(device: torch.device) -> Iterator[None]:
    torch.cuda.synchronize(device)
    try:
        with torch.cuda.device(device), torch.cuda.stream(_stream(device)):
            yield
    finally:
        torch.cuda.synchronize(device)


@cache
def _stream(device: torch.device) -> torch.cuda.Stream:
    """One for all runs of a process, because cuBLAS keeps a workspace for each stream that it has seen."""
    return torch.cuda.Stream(device)


def _record(work: Callable[[], None]) -> Callable[[], None]:
    generator = torch.cuda.default_generators[torch.cuda.current_device()]
    graph, spare = torch.cuda.CUDAGraph(), generator.clone_state()
    try:
        with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
            work()
    except RuntimeError:
        generator.graphsafe_set_state(spare)  # a broken capture leaves the old state refusing to draw
        raise
    return graph.replay


@cache
def _warn_once(model: str, reason: str) -> None:
    log.warning("%s trains eagerly, not as a CUDA graph: %s", model, reason)
