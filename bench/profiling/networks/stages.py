"""Named stages of a call: marked for torch.profiler and Nsight, and charged their share of a counter."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import torch

from faultgraph.models.adapter.network import Network

STAGES = ("batching", "features", "graph", "layers", "backward", "optimiser")
OUTSIDE_MODULES = "(outside any module)"


class Stages:
    """The total of each stage, by `read`: a clock or any other counter.

    A stage is not charged for the stages inside it.
    """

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
                self._wrap(owner, method, name, patches)
            yield

    @contextmanager
    def watching_modules(self, model: torch.nn.Module) -> Iterator[None]:
        """Makes each module a stage under its own name. What lies between them is `OUTSIDE_MODULES`."""
        with ExitStack() as patches:
            for name, module in model.named_modules():
                label = f"{name} ({type(module).__name__})" if name else OUTSIDE_MODULES
                self._wrap(module, "forward", label, patches)
            with self(OUTSIDE_MODULES):
                yield

    def _wrap(self, owner: object, method: str, name: str, patches: ExitStack) -> None:
        """Makes a method the stage `name` until `patches` is closed."""
        original = getattr(owner, method)
        setattr(owner, method, self(name)(original))
        patches.callback(setattr, owner, method, original)

    def _charge(self) -> None:
        now = self._read()
        if self._open:
            self.totals[self._open[-1]] = self.totals.get(self._open[-1], 0) + now - self._last
        self._last = now
