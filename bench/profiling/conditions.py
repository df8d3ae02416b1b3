"""The conditions under which a profile is taken."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from faultgraph.bench.errors import UsageError
from faultgraph.bench.hardware.devices import without_tf32
from faultgraph.bench.hardware.environment import describe_environment, idle_cores
from faultgraph.bench.hardware.memory import steady_allocator
from faultgraph.bench.tables.text import count
from faultgraph.models.ops import backend

log = logging.getLogger(__name__)

MAX_THREADS = 1024


@contextmanager
def conditions(device: torch.device, threads: int | None) -> Iterator[dict[str, Any]]:
    """Sets the threads and steadies the allocator. Yields the environment that the times belong to."""
    if threads is not None and not 1 <= threads <= MAX_THREADS:
        raise UsageError(f"threads={threads} is outside the range from 1 to {MAX_THREADS}.")
    usual = torch.get_num_threads()
    torch.set_num_threads(threads or usual)
    steady_allocator()
    if (idle := idle_cores()) < torch.get_num_threads() - 0.5:
        log.warning(
            "Only %.1f cores are idle, for %s. Threads that wait for a core can take a hundred times longer, "
            "so these times and ratios may mean nothing; stop other programs, or lower --threads.",
            *(idle, count(torch.get_num_threads(), "thread")),
        )
    kernel = backend(torch.empty(0, dtype=torch.float32, device=device))
    facts = {"device": device.type, "backend": kernel, "threads": torch.get_num_threads()}
    try:
        with without_tf32():
            yield describe_environment(device) | facts
    finally:
        torch.set_num_threads(usual)


def describe(environment: dict[str, Any]) -> str:
    hardware = environment["hardware"]
    shown = ("python", "faultgraph", "torch", "dgl", "torch_geometric")
    versions = ", ".join(
        f"{name} {version}" for name, version in environment["versions"].items() if name in shown
    )
    return (
        f"{hardware.get('gpu', hardware['cpu'])}, {environment['backend']} kernel,"
        f" {environment['threads']} of {hardware['cores']} cores\n{versions}"
    )
