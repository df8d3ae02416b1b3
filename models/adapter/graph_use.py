"""Whether a user's model builds a graph for itself, from the functions that its forward pass calls."""

import re
import sys
from collections.abc import Callable
from types import FrameType

# By module and function. Pooling over nodes and plain layers, which these libraries have too, need no edges.
_GRAPH_CALLS = re.compile(
    r"faultgraph\.models\.ops\.functional\.(knn_\w+|legendre_basis)"
    r"|dgl\.(heterograph\.(update_all|apply_edges|adj\w*)|(ops|sparse|nn\.pytorch\.conv)\..+)"
    r"|torch_geometric\.nn\.(conv\..+|dense\.dense_\w+\..+)"
)


def calls_graph_library(forward: Callable[[], object]) -> bool:
    """Whether `forward` calls our kernel, or passes messages with DGL or PyG."""
    called = set()

    def record(frame: FrameType, event: str, _: object) -> None:
        if event == "call" and frame.f_code.co_name.isidentifier():  # not a module as it is imported
            called.add(f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}")

    profiler = sys.getprofile()
    sys.setprofile(record)
    try:
        forward()
    finally:
        sys.setprofile(profiler if callable(profiler) else None)
    return any(map(_GRAPH_CALLS.fullmatch, called))
