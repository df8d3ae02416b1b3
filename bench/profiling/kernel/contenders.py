"""The implementations of the operators that are timed beside ours, each as a ready call."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor

from faultgraph.bench.errors import FailedError
from faultgraph.bench.profiling.kernel.cases import Case
from faultgraph.bench.profiling.kernel.dense_torch import DenseTorch
from faultgraph.bench.profiling.kernel.message_passing import Dgl, Pyg
from faultgraph.bench.timing import Call
from faultgraph.models import ops, torch_private
from faultgraph.models.dgl_import import dgl_has_cuda, has_dgl

TOLERANCE = 1e-3  # of a result's largest value


class UnavailableError(Exception):
    """The error for an implementation that cannot run on this machine."""


class CaseInputs:
    """The inputs of one case, and each implementation's call on them.

    A call returns what the operator does; going backward, with the gradient of x in place of the basis.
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
        if name == "torch":
            return self._call(getattr(DenseTorch(), self.case.operator))
        if name == "captured" and self.device.type != "cuda":
            raise UnavailableError("CUDA graphs need a GPU")
        return self._compiled() if name == "compiled" else self._captured()

    def check(self, name: str, contender: Call) -> None:
        """Raise unless the contender's result is ours, but for neighbours that float32 cannot tell apart."""
        if name in ("ours", "floor"):
            return
        found, operator = _tensors(contender()), self.case.operator
        adjacency = self.adjacency if operator == "legendre_basis" else found[-1]
        differs = not _is_same_graph(adjacency, self.adjacency, self.shape.k)
        if operator != "knn_graph":
            # One swapped neighbour changes the whole basis, so ours is taken on the contender's own graph.
            (expected,) = _tensors(
                self._directed(lambda x: ops.legendre_basis(adjacency, x, self.shape.order))()
            )
            differs |= not _is_close(found[0], expected).all()
        if differs:
            raise FailedError(f"{name} and ours differ in {self.case.name}.")

    def _noise(self, seed: int, *shape: int) -> Tensor:
        generator = torch.Generator(self.device).manual_seed(seed)
        return torch.randn(shape, generator=generator, device=self.device)

    def _call(self, operator: Callable[..., Any]) -> Call:
        k, order = self.shape.k, self.shape.order
        if self.case.operator == "legendre_basis":
            adjacency = self.adjacency
            return self._directed(lambda x: operator(adjacency, x, order))
        options = (k, order) if self.case.operator == "knn_legendre" else (k,)
        return self._directed(lambda x: operator(x, *options))

    def _directed(self, forward: Callable[[Tensor], Any]) -> Call:
        """A function of x, or its backward pass, as a call."""
        x = self.x.detach().requires_grad_(self.case.is_backward)
        if not self.case.is_backward:
            return partial(forward, x)
        (basis, *others), gradient = _tensors(forward(x)), self.gradient
        return lambda: (*torch.autograd.grad(basis, x, gradient, retain_graph=True), *others)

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
        if not has_dgl():
            raise UnavailableError("DGL is not installed")
        if self.device.type == "cuda" and not dgl_has_cuda():
            raise UnavailableError("this build of DGL has no CUDA")
        return Dgl()

    @cached_property
    def _compiled_operator(self) -> Callable[..., Any]:
        torch.compiler.reset()  # each case gets code of its own, however many came before
        torch_private.allow_repeated_compiled_backward()
        return torch.compile(getattr(DenseTorch(), self.case.operator), fullgraph=True, dynamic=False)

    def _compiled(self) -> Call:
        try:
            contender = self._call(self._compiled_operator)
            contender()
        except RuntimeError as error:
            raise UnavailableError(f"torch.compile failed: {str(error).splitlines()[0]}") from error
        return contender

    def _captured(self) -> Call:
        """The compiled form, or failing that the eager one, replayed as a CUDA graph."""
        # A backward pass runs on the stream of its forward pass, so both must use the capturing one.
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            try:
                contender = self._compiled()
            except UnavailableError:
                contender = self.contender("torch")
            for _ in range(3):
                contender()
        with torch.cuda.graph(graph, stream=stream):
            result = contender()

        def replay(_saved_tensors: Call = contender) -> Any:
            graph.replay()
            return result

        return replay


def _is_close(found: Tensor, expected: Tensor) -> Tensor:
    return (found - expected).abs() <= TOLERANCE * expected.abs().max()


def _is_same_graph(found: Tensor, expected: Tensor, k: int) -> bool:
    """Whether two adjacencies agree, but for edges that tie with the k-th neighbour of one of their ends."""
    is_tie = _is_close(torch.maximum(found, expected), expected.topk(k).values[..., -1:])
    is_swapped = (is_tie | is_tie.mT) & ((found == 0) | (expected == 0))
    has_enough = found.count_nonzero(-1) >= expected.count_nonzero(-1).clamp_max(k)
    return bool((_is_close(found, expected) | is_swapped).all() & has_enough.all())


def _tensors(result: Any) -> tuple[Tensor, ...]:
    return result if isinstance(result, tuple) else (result,)
