"""The implementations of the operators that are timed beside ours, each as a ready call."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from faultgraph.bench.errors import FailedError
from faultgraph.bench.profiling.kernel.cases import Case
from faultgraph.bench.profiling.kernel.dense_torch import DenseTorch
from faultgraph.bench.profiling.kernel.message_passing import Dgl, Pyg
from faultgraph.bench.timing import Call
from faultgraph.models import ops, torch_private


class UnavailableError(Exception):
    """The error for an implementation that cannot run on this machine."""


class CaseInputs:
    """The inputs of one case, and each implementation's call on them.

    A call returns what the operator does or, going backward, the gradient of x.
    """

    def __init__(self, case: Case, device: torch.device) -> None:
        self.case, self.shape, self.device = case, case.shape, device
        self.x = self._noise(0, *self.shape[:3])

    @cached_property
    def adjacency(self) -> Tensor:
        return ops.knn_graph(self.x, self.shape.k)

    @cached_property
    def gradient(self) -> Tensor:
        graphs, nodes, features, order = self.shape
        return self._noise(1, graphs, nodes, order + 1, features)

    def contender(self, name: str) -> Call:
        if name == "floor":
            return self._floor()
        if name == "ours":
            return self._call(getattr(ops, self.case.operator))
        if name in ("dgl", "pyg"):
            return self._call(getattr(self._library(name), self.case.operator))
        operator = getattr(DenseTorch(), self.case.operator)
        if name == "torch":
            return self._call(operator)
        if name == "captured" and self.device.type != "cuda":
            raise UnavailableError("CUDA graphs need a GPU")
        return self._compiled(operator) if name == "compiled" else self._captured(operator)

    def check(self, name: str, contender: Call) -> None:
        """Raise unless the contender's result is ours, but for neighbours that float32 cannot tell apart."""
        if name in ("ours", "floor"):
            return
        found, expected = _tensors(contender()), _tensors(self.contender("ours")())
        for found_part, expected_part in zip(found, expected, strict=True):
            is_close = (found_part - expected_part).abs() <= 1e-3 * expected_part.abs().max()
            # Rounding may swap a near tie, which changes the rows within `order` edges of it.
            wrong_rows = 1 - is_close.flatten(2).all(2).float().mean().item()
            if wrong_rows > (0 if self.case.operator == "legendre_basis" else 0.05):
                raise FailedError(
                    f"{name} and ours differ in {wrong_rows:.1%} of the rows of {self.case.name}."
                )

    def _noise(self, seed: int, *shape: int) -> Tensor:
        generator = torch.Generator(self.device).manual_seed(seed)
        return torch.randn(shape, generator=generator, device=self.device)

    def _call(self, operator: Callable[..., Any]) -> Call:
        x = self.x.detach().requires_grad_(self.case.is_backward)
        if self.case.operator == "legendre_basis":
            arguments: tuple = (self.adjacency, x, self.shape.order)
        elif self.case.operator == "knn_legendre":
            arguments = (x, self.shape.k, self.shape.order)
        else:
            arguments = (x, self.shape.k)
        if not self.case.is_backward:
            return lambda: operator(*arguments)
        basis, gradient = _tensors(operator(*arguments))[0], self.gradient
        return lambda: torch.autograd.grad(basis, x, gradient, retain_graph=True)

    def _floor(self) -> Call:
        """Read the input and fill a preallocated output, with as little arithmetic as torch allows."""
        graphs, nodes, features, order = self.shape
        x = self.x
        if self.device.type == "cuda":  # there only a contiguous copy reaches the card's bandwidth
            original, copy = self._noise(2, 2, self.case.bytes_moved // 32 * 4)
            return lambda: copy.copy_(original)
        if self.case.is_backward:
            gradient, output = self.gradient, torch.zeros_like(x)
            return lambda: torch.sum(gradient, 2, out=output)
        if self.case.operator == "knn_graph":
            adjacency, totals = x.new_zeros(graphs, nodes, nodes), x.new_zeros(graphs, nodes, 1)
            return lambda: adjacency.copy_(torch.sum(x, 2, keepdim=True, out=totals))
        basis = x.new_zeros(graphs, nodes, order + 1, features)
        source = x.unsqueeze(2).expand_as(basis)
        return lambda: basis.copy_(source)

    def _library(self, name: str) -> DenseTorch:
        if name == "pyg":
            try:
                return Pyg()
            except ImportError as error:
                raise UnavailableError("PyG is not installed: pip install torch_geometric") from error
        library = Dgl()
        try:
            library.dgl.graph(([0], [0])).to(self.device)
        except library.dgl.DGLError as error:
            raise UnavailableError("this build of DGL has no CUDA") from error
        return library

    def _compiled(self, operator: Callable[..., Any]) -> Call:
        torch.compiler.reset()  # each shape gets code of its own, however many came before
        torch_private.allow_repeated_compiled_backward()
        try:
            contender = self._call(torch.compile(operator, fullgraph=True, dynamic=False))
            contender()
        except RuntimeError as error:
            raise UnavailableError(f"torch.compile failed: {str(error).splitlines()[0]}") from error
        return contender

    def _captured(self, operator: Callable[..., Any]) -> Call:
        """The compiled form, or failing that the eager one, replayed as a CUDA graph."""
        # A backward pass runs on the stream of its forward pass, so both must use the capturing one.
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            try:
                contender = self._call(torch.compile(operator, fullgraph=True, dynamic=False))
                contender()
            except RuntimeError:
                contender = self._call(operator)
            for _ in range(3):
                contender()
        with torch.cuda.graph(graph, stream=stream):
            result = contender()

        def replay(_saved_tensors: Call = contender) -> Any:
            graph.replay()
            return result

        return replay


def _tensors(result: Any) -> tuple[Tensor, ...]:
    return result if isinstance(result, tuple) else (result,)
