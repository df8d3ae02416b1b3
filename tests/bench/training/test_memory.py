import subprocess
import sys
from unittest.mock import Mock

import pytest
import torch

from faultgraph.bench.hardware import memory


def test_what_only_a_first_call_allocates_is_no_part_of_a_peak(monkeypatch):
    """A counter plays the GPU's allocator, and a linear layer's two passes each keep a workspace."""
    workspaces, linear, ones = set(), torch.nn.functional.linear, torch.ones

    def counted_linear(*tensors):
        workspaces.add("forward")
        result = linear(*tensors)
        result.register_hook(lambda _: workspaces.add("backward"))
        return result

    monkeypatch.setattr(torch.nn.functional, "linear", counted_linear)
    monkeypatch.setattr(torch, "ones", lambda *shape, device, **options: ones(*shape, **options))
    monkeypatch.setattr(torch.cuda, "reset_peak_memory_stats", Mock())
    for name in ("memory_allocated", "max_memory_allocated"):
        monkeypatch.setattr(torch.cuda, name, lambda _: len(workspaces) << 25)
    layer = torch.nn.Linear(2, 2)
    assert memory.peak_tensor_bytes(lambda: layer(ones(2)).sum().backward(), torch.device("cuda")) == 0
    assert len(workspaces) == 2


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_gpu_first_peak_of_a_process_is_like_the_second():
    script = """
import torch
from faultgraph.bench.hardware.memory import peak_tensor_bytes
from faultgraph.models.ops import knn_legendre
def work():
    layer = torch.nn.Linear(192, 8, device="cuda")
    layer(knn_legendre(torch.randn(4, 10, 64, device="cuda"))[0].flatten(2)).sum().backward()
print(*(peak_tensor_bytes(work, torch.device("cuda")) for _ in range(2)))
"""
    first, second = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert first == second < 4 << 20
