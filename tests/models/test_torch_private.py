"""The private names of torch that we rely on still do what we need, and are used in one module."""

import re
import subprocess
import sys
from pathlib import Path

import torch
from torch.autograd import forward_ad

from faultgraph.models import torch_private

ROOT = Path(__file__).parents[2]


def test_no_other_module_uses_a_private_name():
    private = re.compile(r"\btorch(\.\w+)*(\.| import )_[a-zA-Z]")
    files = [file for package in ("bench", "datasets", "models") for file in (ROOT / package).rglob("*.py")]
    assert [file.name for file in files if private.search(file.read_text())] == ["torch_private.py"]


def test_transforms_and_export_are_seen():
    seen = []

    class Watching(torch.nn.Module):
        def forward(self, x):
            seen.append((torch_private.is_transforming(), torch_private.is_exporting()))
            return 2 * x

    model, x = Watching(), torch.ones(2)
    model(x)
    torch.vmap(model)(x)
    with forward_ad.dual_level():
        model(x)
    torch.export.export(model, (x,))
    assert seen == [(False, False), (True, False), (True, False), (False, True)]


def test_a_mode_is_seen():
    assert not torch_private.has_mode()
    with torch_private.DispatchMode():
        assert torch_private.has_mode()


def test_a_constant_result_is_marked_as_torch_marks_it():
    ours, theirs = torch_private.assume_constant_result, torch.compiler.assume_constant_result
    assert vars(ours(lambda: 0)) == vars(theirs(lambda: 0))


def test_the_compilers_switch_and_the_gpus_functions_exist(monkeypatch):
    import torch._functorch.config as config

    monkeypatch.setattr(config, "donated_buffer", True)
    torch_private.allow_repeated_compiled_backward()
    assert config.donated_buffer is False and callable(torch.cuda._sleep)
    if torch.cuda.is_available():
        assert torch_private.current_stream(0) == torch.cuda.current_stream(0).cuda_stream


def test_counting_flops_through_the_kernel_does_not_import_the_compiler():
    program = (
        "import sys, torch; from faultgraph.models.adapter.flops import count_flops;"
        "from faultgraph.models.ops import knn_graph;"
        "assert count_flops(knn_graph, torch.rand(1, 6, 2)) and 'torch._dynamo' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
