"""Window features, the graph kernel, layers and networks.

The names below load on first use, so that importing the kernel or the errors does not import DGL.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from faultgraph.models.adapter import build_estimator, build_network
    from faultgraph.models.dgl_import import dgl
    from faultgraph.models.features import create_features
    from faultgraph.models.graphs.convert import to_dgl
    from faultgraph.models.registry import create_model, find_model, list_models, register_model

_HOMES = {
    "build_estimator": "adapter",
    "build_network": "adapter",
    "create_features": "features",
    "create_model": "registry",
    "dgl": "dgl_import",
    "find_model": "registry",
    "list_models": "registry",
    "register_model": "registry",
    "to_dgl": "graphs.convert",
}

__all__ = [
    "build_estimator",
    "build_network",
    "create_features",
    "create_model",
    "dgl",
    "find_model",
    "list_models",
    "register_model",
    "to_dgl",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
