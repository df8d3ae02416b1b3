"""The one place that imports DGL, on first use. After this module, a plain `import dgl` works anywhere.

DGL ships its GraphBolt library for a few old torch releases only, and fails to import beside any other.
Nothing here needs GraphBolt, so an empty module stands in for it. A DGL that is already imported is left
alone.
"""

import os
import sys
from functools import cache
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import torch

from faultgraph.models.errors import NO_DGL, ModelError

if "dgl" not in sys.modules:
    os.environ.setdefault("DGLBACKEND", "pytorch")
    sys.modules["dgl.graphbolt"] = ModuleType("dgl.graphbolt")


def has_dgl() -> bool:
    return find_spec("dgl") is not None


def import_dgl() -> Any:
    if not has_dgl():
        raise ModelError(NO_DGL)
    try:
        import dgl
    except (ImportError, OSError, RuntimeError) as error:
        raise ModelError(
            f"DGL cannot be imported: {error}. Reinstall it with `pip install --force-reinstall --no-deps "
            "dgl`; a CUDA build of DGL also needs the CUDA runtime that it was built for."
        ) from error
    return dgl


@cache
def dgl_has_cuda() -> bool:
    dgl = import_dgl()
    if not torch.cuda.is_available():
        return False
    try:
        dgl.graph(([0], [0])).to("cuda")
    except dgl.DGLError:
        return False
    return True


def __getattr__(name: str) -> Any:
    """Serves `from faultgraph.models import dgl`."""
    if name != "dgl":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_dgl()
