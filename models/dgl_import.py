"""The one place that imports DGL. After it, a plain `import dgl` works anywhere in the process.

DGL ships its GraphBolt library for a few old torch releases only, and fails to import beside any other.
Nothing here needs GraphBolt, so an empty module stands in for it. A DGL that is already imported is left
alone.
"""

import os
import sys
from types import ModuleType

from faultgraph.models.errors import ModelError

if "dgl" not in sys.modules:
    os.environ.setdefault("DGLBACKEND", "pytorch")
    sys.modules["dgl.graphbolt"] = ModuleType("dgl.graphbolt")

try:
    import dgl
    import dgl.nn
except (ImportError, OSError, RuntimeError) as error:
    raise ModelError(
        f"DGL cannot be imported: {error}. Reinstall it with `pip install --force-reinstall --no-deps dgl`; "
        "a CUDA build of DGL also needs the CUDA runtime that it was built for."
    ) from error

__all__ = ["dgl"]
