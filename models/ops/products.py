"""Matrix products from our own kernel, for every network alike, where torch's leave half of a core unused.

torch multiplies with MKL, which does not use the AVX-512 of AMD's processors. Within `fast_products`, the
kernel stands in for MKL behind torch's own operators, so autograd and operation counts work as they did.
"""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from faultgraph.models.ops import _kernel, native

WORTHWHILE = _kernel.is_amd and native.cpu_variant == "avx512"
# With fewer rows, copying the right matrix into panels takes longer than the product.
FEWEST_ROWS = 8

_in_use = threading.Lock()


def multiply(left: Tensor, right: Tensor, addend: Tensor | None = None) -> Tensor:
    """`left @ right + addend` for two matrices or two batches, of float32 and with no size of zero."""
    *batch, rows, depth = left.shape
    columns = right.shape[-1]
    result = left.new_empty(*batch, rows, columns)
    if addend is not None:
        result.copy_(addend)
    count, padding = (batch[0], ()) if batch else (1, (0,))
    matrices = (left, *padding, *left.stride()), (right, *padding, *right.stride())
    native.run_dense("multiply", (count, rows, depth, columns, *matrices, result, addend is not None))
    return result


def _suits(left: Tensor, right: Tensor, dimensions: int) -> bool:
    """Anything else is left to torch, which also words the errors."""
    ours, theirs = left.shape, right.shape
    return (
        left.dtype is right.dtype is torch.float32
        and len(ours) == len(theirs) == dimensions
        and ours[-1] == theirs[-2] > 0
        and theirs[-1] > 0
        and (ours[0] >= FEWEST_ROWS if dimensions == 2 else ours[0] == theirs[0] > 0 and ours[1] > 0)
    )


def _stand_in(original: Callable[..., Tensor], dimensions: int) -> Callable[..., Tensor]:
    """What takes the place of an operator `original([addend,] left, right)`."""

    def product(*operands: Tensor, **factors: Any) -> Tensor:
        *addend, left, right = operands
        if not factors and operands[0].dtype is torch.float32 and _suits(left, right, dimensions):
            return multiply(left, right, *addend)
        # With `out` it is another operator, which is still torch's.
        return original(*operands, **factors, out=left.new_empty(0))

    return product


@contextmanager
def fast_products() -> Iterator[None]:
    """A context, or a decorator, in which this process's float32 products on the CPU take the faster way.

    torch cannot change an operator while another thread calls it, so it is for long jobs, not for each call.
    """
    if not WORTHWHILE or not _in_use.acquire(blocking=False):
        yield
        return
    try:
        library = torch.library.Library("aten", "IMPL")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
            for name, dimensions in {"mm": 2, "addmm": 2, "bmm": 3, "baddbmm": 3}.items():
                library.impl(name, _stand_in(getattr(torch, name), dimensions), "CPU")
        yield
    finally:
        del library  # which puts torch's kernels back
        _in_use.release()
