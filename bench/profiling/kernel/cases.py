"""What is timed: an operator, a direction and a shape."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from faultgraph.bench.errors import UsageError

OPERATORS = ("knn_legendre", "knn_graph", "legendre_basis")
DIRECTIONS = ("forward", "backward")
CONTENDERS = ("ours", "torch", "compiled", "captured", "dgl", "pyg", "floor")


class Shape(NamedTuple):
    graphs: int
    nodes: int
    features: int
    order: int

    def __str__(self) -> str:
        return "x".join(map(str, self))

    @property
    def k(self) -> int:
        return min(5, self.nodes - 1)

    @classmethod
    def parse(cls, text: str) -> "Shape":
        match = re.fullmatch(r"\s*[x,×]\s*".join([r"(\d+)"] * 4), text.strip().lower())
        if not match:
            raise UsageError(f"A shape is GRAPHSxNODESxFEATURESxORDER, such as 64x10x1024x3; got {text!r}.")
        shape = cls(*map(int, match.groups()))
        if min(shape) < 1 or shape.nodes < 2:
            raise UsageError(
                f"A shape needs at least 2 nodes, and at least 1 of everything else; got {text!r}."
            )
        return shape


QUICK_SHAPES = (Shape(64, 10, 1024, 3), Shape(64, 10, 512, 2), Shape(1, 10, 1024, 3))
ALL_SHAPES = (
    *QUICK_SHAPES,
    Shape(1024, 10, 1024, 3),
    Shape(4096, 5, 64, 1),
    Shape(16, 10, 4096, 8),
    Shape(37, 13, 333, 5),
    Shape(64, 32, 512, 3),
    Shape(256, 64, 64, 2),
    Shape(8, 64, 4096, 3),
    Shape(8, 257, 129, 4),
    Shape(2, 1024, 64, 2),
    Shape(1, 1024, 4096, 1),
)
GPU_SHAPES = (*ALL_SHAPES, Shape(4096, 10, 1024, 3))


@dataclass(frozen=True)
class Case:
    operator: str
    direction: str
    shape: Shape

    @property
    def name(self) -> str:
        return f"{self.operator}/{self.direction}/{self.shape}"

    @property
    def is_backward(self) -> bool:
        return self.direction == "backward"

    @property
    def bytes_moved(self) -> int:
        """The bytes of reading each input once and writing each output once."""
        graphs, nodes, features, order = self.shape
        basis = 0 if self.operator == "knn_graph" else (order + 1) * features
        return 4 * graphs * nodes * (features + nodes + basis)


@dataclass(frozen=True)
class CaseFilter:
    """The operators, directions and implementations that `--only` keeps."""

    operators: tuple[str, ...] = OPERATORS
    directions: tuple[str, ...] = DIRECTIONS
    contenders: tuple[str, ...] = CONTENDERS

    @classmethod
    def parse(cls, text: str) -> "CaseFilter":
        """The filter for a list of words; a kind that none of them names is left whole."""
        words = set(text.lower().replace(",", " ").split())
        kinds = (OPERATORS, DIRECTIONS, CONTENDERS)
        if unknown := words.difference(*kinds):
            known = "; ".join(", ".join(kind) for kind in kinds)
            raise UsageError(f"--only does not know {', '.join(sorted(unknown))}. It takes: {known}.")
        return cls(*(tuple(word for word in kind if word in words) or kind for kind in kinds))

    def cases(self, shapes: Iterable[Shape]) -> list[Case]:
        cases = [
            Case(operator, direction, shape)
            for shape in dict.fromkeys(shapes)
            for operator in self.operators
            for direction in self.directions
            if (operator, direction) != ("knn_graph", "backward")
        ]
        if not cases:
            raise UsageError(
                "knn_graph has no backward pass, because the graph is a constant; time its forward."
            )
        return cases
