"""Window features, the graph kernel, layers and networks.

The names in __init__.pyi load on first use, so that importing the kernel does not import the networks.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
