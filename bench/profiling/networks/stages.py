"""Named stages of a call: marked for torch.profiler and Nsight, and charged their share of a counter."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import torch

from faultgraph.models.adapter.network import Network

STAGES = ("batching", "features", "graph", "layers", "backward", "optimiser")
OUTSIDE_MODULES = "(outside any module)"


class Stages:
    """`read` is a clock or any other counter. A stage is not charged for the stages inside it."""

    def __init__(self, read: Callable[[], float], device: torch.device, traced: bool = False) -> None:
        self.totals: dict[str, float] = {}
        self._read, self._on_gpu, self._traced = read, device.type == "cuda", traced
        self._open: list[str] = []
        self._last = 0.0

    @contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        with ExitStack() as marks:
            if self._traced:
                marks.enter_context(torch.profiler.record_function(name))
            if self._on_gpu:
                marks.enter_context(torch.cuda.nvtx.range(name))
            self._charge()
            self._open.append(name)
            try:
                yield
            finally:
                self._charge()
                self._open.pop()

    @contextmanager
    def watching(self, network: Network) -> Iterator[None]:
        """Tells apart, inside the network's forward pass, what makes the graph and what uses it."""
        methods: list[tuple[object, str, str]] = []
        if builder := network.graph_builder:
            methods += [(builder, "forward", "graph"), (builder, "with_basis", "graph")]
        if network.graphs:  # around a user's graph model, all else is the conversion to its form
            methods += [(network, "forward", "graph"), (network.model, "forward", "layers")]
        with ExitStack() as patches:
            for owner, method, name in methods:
                patches.enter_context(patch.object(owner, method, self(name)(getattr(owner, method))))
            yield

    @contextmanager
    def watching_modules(self, model: torch.nn.Module) -> Iterator[None]:
        """Makes each module a stage under its own name. What lies between them is `OUTSIDE_MODULES`."""
        with ExitStack() as patches:
            for name, module in model.named_modules():
                label = f"{name} ({type(module).__name__})" if name else OUTSIDE_MODULES
                patches.enter_context(patch.object(module, "forward", self(label)(module.forward)))
            with self(OUTSIDE_MODULES):
                yield

    def _charge(self) -> None:
        now = self._read()
        if self._open:
            self.totals[self._open[-1]] = self.totals.get(self._open[-1], 0) + now - self._last
        self._last = now
