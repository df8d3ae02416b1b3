"""Choosing a device, setting its arithmetic, and waiting for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from faultgraph.bench.errors import UsageError


def parse_device(name: str) -> torch.device:
    try:
        device = torch.device(name.strip().lower())
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise UsageError(f"device={name} is none of cpu, cuda and cuda:N.")
    return torch.device("cpu") if device.type == "cpu" else device


def available_device(name: str | None) -> torch.device:
    """The named device, which must exist here; by default a GPU if there is one."""
    # device_count alone includes cards that an old driver leaves unusable.
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    device = parse_device(name or ("cuda" if gpus else "cpu"))
    if device.type == "cuda" and (device.index or 0) >= gpus:
        raise UsageError(f"device={name} is not here: torch {torch.__version__} sees {gpus} GPUs. Use cpu.")
    return device


def use_device(name: str | None) -> torch.device:
    """`available_device`, for work in this process: a GPU becomes the current one."""
    device = available_device(name)
    if device.type == "cuda":
        device = torch.device("cuda", device.index or 0)
        torch.cuda.set_device(device)
    return device


@contextmanager
def without_tf32() -> Iterator[None]:
    """By default torch rounds cuDNN's convolutions and recurrent layers to TF32, but not matrix products."""
    cudnn: Any = torch.backends.cudnn
    # Reading allow_tf32 raises once a caller has used the newer settings. Writing it sets them all.
    was_allowed, cudnn.allow_tf32 = cudnn.conv.fp32_precision == "tf32", False
    try:
        yield
    finally:
        cudnn.allow_tf32 = was_allowed


def synchronize(device: torch.device) -> None:
    if device.type != "cpu":
        torch.accelerator.synchronize(device)
