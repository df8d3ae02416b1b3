"""On the CPU, a stand-in that calls the step again plays the CUDA graph, which tests all around it."""

import random
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from faultgraph.bench import Study, run
from faultgraph.bench.training import capture
from faultgraph.bench.training.batches import Batches
from faultgraph.bench.training.capture import CapturedStep
from faultgraph.bench.training.loop import train_network
from faultgraph.bench.training.step import Step
from faultgraph.models import Method, TrainingData, build_network, create_features, find_model, list_models
from faultgraph.models.methods.registry import list_methods
from faultgraph.models.recipe import Recipe

NETWORKS = [name for name in list_models() if not find_model(name).estimator]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


class Quirky(nn.Module):
    def __init__(self, in_features, num_classes, quirk: str = ""):
        super().__init__()
        self.linear, self.quirk, self.calls = nn.Linear(in_features, num_classes), quirk, 0

    def forward(self, x):
        match self.quirk:
            case "counts":
                self.calls += 1
            case "python":
                random.random()
            case "numpy":
                np.random.rand()  # noqa: NPY002
            case "torch":
                torch.rand(1)
            case "waits":
                x.sum().item()
            case "breaks":
                raise RuntimeError("the model's own fault")
        return self.linear(x.mean(1))


def new_step(model, device="cpu", precision="float32", **settings):
    torch.manual_seed(0)
    spec = find_model(model)
    settings |= {"hidden": 16} if "hidden" in spec.settings else {}
    network = build_network(spec, create_features("time", window=256, nodes=6), 3, settings)
    for module in network.modules():
        if isinstance(module, nn.Dropout) and device == "cpu":  # there, its draws are the host's
            module.p = 0
        if isinstance(module, nn.MultiheadAttention) and device == "cpu":
            module.dropout = 0
    return Step(network.to(device), Recipe(precision=precision))


def train(call, step, device="cpu"):
    generator = torch.Generator().manual_seed(1)
    for number in range(3):
        step.lr.fill_(1e-3 * (1 + number))
        call(torch.randn(4, 6, 256, generator=generator).to(device), torch.arange(4, device=device) % 3)
    return step.network.state_dict() | {"totals": step.totals}


def both_ways(model, device="cpu", **settings):
    eager = new_step(model, device, **settings)
    expected = train(eager, eager, device)
    captured = CapturedStep(new_step(model, device, **settings))
    return captured, train(captured, captured.step, device), expected


@pytest.fixture
def stand_in(monkeypatch):
    monkeypatch.setattr(capture, "_side_stream", nullcontext)
    monkeypatch.setattr(capture, "_without_waiting", nullcontext)
    monkeypatch.setattr(capture, "_record", lambda work: work)
    capture._warn_once.cache_clear()


@pytest.mark.parametrize("name", NETWORKS)
def test_every_built_in_model_passes_the_checks_which_leave_no_trace(stand_in, name):
    captured, state, expected = both_ways(name)
    assert captured.replay is not None
    torch.testing.assert_close(state, expected, rtol=0, atol=0)


def refuse(work):
    work()
    raise RuntimeError("operation not permitted when stream is capturing\nand more")


def drop_the_work(work):
    return lambda: None


def repeat_the_work(work):
    return lambda: (work(), work())


@pytest.mark.parametrize(
    ("record", "reason"),
    [(refuse, "not permitted"), (drop_the_work, "other losses"), (repeat_the_work, "other losses")],
)
def test_a_broken_graph_is_dropped_and_training_is_unchanged(stand_in, monkeypatch, caplog, record, reason):
    monkeypatch.setattr(capture, "_record", record)
    captured, state, expected = both_ways("gcn")
    assert captured.replay is None
    assert "gcn trains eagerly" in caplog.text
    assert reason in caplog.text
    torch.testing.assert_close(state, expected, rtol=0, atol=0)


def test_a_graph_with_the_right_loss_and_wrong_gradients_is_dropped(stand_in, monkeypatch, caplog):
    captured = CapturedStep(new_step("gcn"))

    def record(work):
        captured.step.parameters[0].register_hook(torch.zeros_like)
        return work

    monkeypatch.setattr(capture, "_record", record)
    train(captured, captured.step)
    assert captured.replay is None
    assert "other gradients" in caplog.text


@pytest.mark.parametrize("quirk", ["counts", "python", "numpy", "torch"])
def test_a_model_whose_python_must_run_in_every_step_stays_eager(stand_in, quirk):
    captured, state, expected = both_ways(Quirky, quirk=quirk)
    assert captured.replay is None
    torch.testing.assert_close(state, expected, rtol=0, atol=0)


@pytest.mark.filterwarnings("error:.*capturable")
def test_adam_is_capturable_in_the_capture_and_does_not_warn_outside(stand_in, monkeypatch):
    stream = SimpleNamespace(is_capturing=lambda: False)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    monkeypatch.setattr(torch.accelerator, "current_stream", lambda: stream)

    def record(work):
        with monkeypatch.context() as patch:
            patch.setattr(stream, "is_capturing", lambda: True)
            work()
        return work

    monkeypatch.setattr(capture, "_record", record)
    assert both_ways("gcn")[0].replay is not None


def test_a_models_own_fault_is_not_swallowed(stand_in):
    captured = CapturedStep(new_step(Quirky, quirk="breaks"))
    with pytest.raises(RuntimeError, match="own fault"):
        train(captured, captured.step)


@needs_gpu
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", NETWORKS)
def test_gpu_captures_every_built_in_model(name, precision):
    captured, state, expected = both_ways(name, "cuda", precision=precision)
    assert captured.replay is not None
    torch.testing.assert_close(state["totals"][0], expected["totals"][0], rtol=2e-2, atol=0)


@needs_gpu
@pytest.mark.parametrize("method", list_methods())
def test_gpu_captures_every_method(method, tones, tiny, tmp_path, caplog):
    capture._warn_once.cache_clear()
    study = Study(tones, ["sa_lgcn"], split="transfer", unlabelled=0.5, method=method, hidden=8, **tiny)
    table = run(study, tmp_path, device="cuda", jobs=0, report=False)
    assert {*table.status, *table.device} == {"ok", "cuda"}
    assert "trains eagerly" not in caplog.text


@needs_gpu
def test_gpu_trains_a_model_that_waits_and_captures_the_next():
    captured, state, expected = both_ways(Quirky, "cuda", quirk="waits")
    assert captured.replay is None
    torch.testing.assert_close(state, expected)
    assert both_ways("gcn", "cuda")[0].replay is not None


@needs_gpu
def test_gpu_draws_random_numbers_after_a_broken_capture():
    x = torch.ones(2, device="cuda")
    with pytest.raises(RuntimeError), capture._side_stream(x.device):
        capture._record(lambda: (torch.rand_like(x), x.sum().item()))
    assert torch.rand_like(x).max() < 1


@needs_gpu
def test_gpu_fit_replays_and_a_replay_never_waits():
    device, step = torch.device("cuda"), new_step("sa_lgcn", "cuda")
    x, y = torch.randn(12, 6, 256, device=device), torch.arange(12, device=device) % 3
    batches, data = (
        Batches(x, [y], 4, 12, 0, device),
        TrainingData(x, y, y, x, y, None, Recipe(2), device, None),
    )
    assert train_network(step.network, Method(), data, [batches]).captured

    captured, epoch = CapturedStep(Step(step.network.train(), Recipe())), iter(batches)
    captured(*next(epoch))
    with capture._without_waiting():
        for x, y in epoch:
            captured(x, y)
