"""The check of the CUDA kernel on first use, with the CPU kernel in its place."""

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from faultgraph.models.ops import _kernel, gpu_check, native
from faultgraph.models.ops.gpu_check import first_difference, runs_on_gpu


@pytest.fixture
def checks(monkeypatch):
    """The devices that have been checked."""
    checked = []

    def check_the_cpu(device):
        checked.append(device.index)
        return first_difference(torch.device("cpu"))

    monkeypatch.setattr(gpu_check, "_usable", {})
    monkeypatch.setattr(gpu_check, "first_difference", check_the_cpu)
    monkeypatch.setattr(_kernel, "has_cuda", True)
    monkeypatch.setattr(_kernel, "cuda_obstacle", lambda index: None, raising=False)
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: False)
    return checked


@pytest.mark.filterwarnings("error")
def test_a_right_kernel_is_checked_once_and_the_caller_notices_nothing(checks):
    random_state = torch.get_rng_state()
    with torch.inference_mode(), torch.autocast("cpu"), FlopCounterMode(display=False) as counter:
        assert runs_on_gpu(0)
    assert runs_on_gpu(0)
    assert (checks, counter.get_total_flops()) == ([0], 0)
    assert torch.equal(torch.get_rng_state(), random_state)


def test_a_capture_gets_the_reference_and_puts_the_check_off(checks, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "is_current_stream_capturing", lambda: True)
        assert (runs_on_gpu(0), checks) == (False, [])
    assert runs_on_gpu(0)


def fail_to_launch(result):
    raise RuntimeError("CUDA: too many resources requested for launch")


@pytest.mark.parametrize(
    ("function", "spoil", "message"),
    [
        ("knn_graph", lambda result: result[-1, 0].zero_(), "1x10x1300x3: knn_graph"),
        ("expand", lambda result: result[0][-1, -1, -1, -1].add_(0.1), "basis, legendre_basis"),
        ("expand_backward", lambda result: result[2:, 0, 0].fill_(torch.nan), "512x5x7x2: the gradient"),
        ("expand", fail_to_launch, "too many resources"),
    ],
)
def test_a_wrong_kernel_gives_way_with_one_warning(checks, monkeypatch, function, spoil, message):
    right = getattr(native, function)
    monkeypatch.setattr(native, function, lambda *given: (result := right(*given), spoil(result))[0])
    with pytest.warns(UserWarning, match=f"torch reference.*{message}") as caught:
        assert [runs_on_gpu(0), runs_on_gpu(0)] == [False, False]
    assert len(caught) == 1


def test_a_build_without_cuda_warns_once_and_says_how_to_get_it(checks, monkeypatch):
    monkeypatch.setattr(_kernel, "has_cuda", False)
    with pytest.warns(UserWarning, match="built without CUDA.*FAULTGRAPH_CUDA=ON") as caught:
        compiled = torch.compile(lambda x: x + runs_on_gpu(0), fullgraph=True, backend="eager")
        assert [compiled(torch.zeros(())), runs_on_gpu(0)] == [0, False]
    assert sum("FAULTGRAPH_CUDA" in str(warning.message) for warning in caught) == 1
