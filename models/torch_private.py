"""Every use of a private name of torch. A test calls each, so that a new torch cannot drop one unnoticed."""

from collections.abc import Callable
from typing import TypeVar

import torch
from torch.autograd import forward_ad
from torch.utils._python_dispatch import TorchDispatchMode

Function = TypeVar("Function", bound=Callable)


class DispatchMode(TorchDispatchMode):
    """A mode that sees every operator. torch's own first imports its compiler, which takes a second."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False


def assume_constant_result(function: Function) -> Function:
    """`torch.compiler.assume_constant_result`, without importing the compiler."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


def is_exporting() -> bool:
    """In torch 2.11, the public function is true under torch.compile too."""
    return torch.compiler._is_exporting_flag


def is_transforming() -> bool:
    """Whether torch.func or forward-mode differentiation is at work."""
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def has_mode() -> bool:
    """Whether a mode watches or fakes the operators."""
    return torch._C._len_torch_dispatch_stack() > 0


def current_stream(device_index: int) -> int:
    return torch._C._cuda_getCurrentRawStream(device_index)


def occupy_gpu(cycles: int) -> None:
    torch.cuda._sleep(cycles)


def allow_repeated_compiled_backward() -> None:
    """By default, a compiled backward pass overwrites what its forward pass saved."""
    torch._functorch.config.donated_buffer = False
