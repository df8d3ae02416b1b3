"""What `float32` and `bfloat16` mean, where torch and DGL would otherwise treat models unequally."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence


@contextmanager
def mixed_precision(network: nn.Module, device_type: str) -> Iterator[None]:
    """Autocast to bfloat16, but for recurrent layers and, on a CPU, DGL's messages, which stay in float32."""
    with ExitStack() as stack:
        # A CUDA graph cannot share autocast's cache of weights.
        stack.enter_context(torch.autocast(device_type, torch.bfloat16, cache_enabled=False))
        for layer in network.modules():
            if isinstance(layer, nn.RNNBase):  # cuDNN's would run in float16, whose gradients underflow
                in_float32 = partial(_call_in_float32, layer.forward, device_type)
                stack.enter_context(_replaced(layer, "forward", in_float32))
        if device_type == "cpu" and (sparse := sys.modules.get("dgl.backend.pytorch.sparse")):
            # DGL knows only CUDA's autocast, and refuses features and edge weights of different types.
            stack.enter_context(_replaced(sparse, "_cast_if_autocast_enabled", lambda *args: _float32(args)))
        yield


@contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    own = vars(owner)
    before = {name: own[name]} if name in own else {}
    own[name] = value
    try:
        yield
    finally:
        del own[name]
        own.update(before)


def _call_in_float32(forward: Callable[..., Any], device_type: str, *args: Any, **kwargs: Any) -> Any:
    with torch.autocast(device_type, enabled=False):
        return forward(*_float32(args), **{name: _float32(value) for name, value in kwargs.items()})


def _float32(value: Any) -> Any:
    if isinstance(value, PackedSequence) or (isinstance(value, Tensor) and value.dtype is torch.bfloat16):
        return value.float()
    return tuple(map(_float32, value)) if isinstance(value, tuple) else value
