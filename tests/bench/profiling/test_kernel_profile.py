import json
from functools import partial
from importlib.metadata import version
from unittest.mock import MagicMock

import pytest
import torch
from typer.testing import CliRunner

from faultgraph.bench import profile_kernel
from faultgraph.bench.cli.profile import app
from faultgraph.bench.errors import FailedError, UsageError
from faultgraph.bench.hardware.devices import use_device
from faultgraph.bench.profiling import conditions
from faultgraph.bench.profiling.kernel import cases, dense_torch, report
from faultgraph.bench.profiling.kernel.cases import Case, CaseFilter, Shape
from faultgraph.bench.profiling.kernel.contenders import CaseInputs, UnavailableError
from faultgraph.bench.profiling.kernel.measure import KernelMeasurement
from faultgraph.bench.timing import Timing
from faultgraph.models import ops


@pytest.fixture(autouse=True)
def leave_the_allocator_alone(monkeypatch):
    monkeypatch.setattr(conditions, "steady_allocator", lambda: None)


def profile(arguments, *more):
    return CliRunner().invoke(app, [*arguments.split(), *map(str, more)], catch_exceptions=False)


def timings(**milliseconds):
    return {name: Timing((value,)) for name, value in milliseconds.items()}


@pytest.mark.parametrize("name", ["torch", "captured", "dgl", "pyg", "floor"])
@pytest.mark.parametrize(
    "case", CaseFilter().cases([Shape(3, 6, 33, 3), Shape(2, 70, 9, 1)]), ids=lambda case: case.name
)
def test_contenders_agree_and_can_be_repeated(case, name):
    inputs = CaseInputs(case, use_device(None))
    try:
        contender = inputs.contender(name)
    except UnavailableError as error:
        pytest.skip(str(error))
    inputs.check(name, contender)
    torch.testing.assert_close(contender(), contender())


@pytest.mark.parametrize("direction", cases.DIRECTIONS)
def test_a_near_tie_may_fall_either_way_and_a_neighbour_may_not_be_lost(direction, monkeypatch):
    inputs = CaseInputs(Case("knn_legendre", direction, Shape(1, 15, 1, 2)), torch.device("cpu"))
    # The fifth neighbour of the first node is at 9 or at -9, and neither of those picks it in turn.
    inputs.x = torch.tensor([0, 1, 2, -1, -2, 9.00001, 10, 11, 12, 13, -9, -10, -11, -12, -13]).view(1, 15, 1)
    swapped = ops.knn_graph(inputs.x + 3e-5 * (inputs.x == 0), 5)
    assert ((swapped > 0) != (inputs.adjacency > 0)).sum() == 4
    monkeypatch.setattr(dense_torch.DenseTorch, "knn_graph", lambda *_: swapped)
    inputs.check("torch", inputs.contender("torch"))
    swapped[0, 0, 5] = swapped[0, 5, 0] = 0
    with pytest.raises(FailedError, match="differ"):
        inputs.check("torch", inputs.contender("torch"))


def test_a_sweep_of_captured_calls_stays_under_the_recompile_limit(monkeypatch):
    for name in ("Stream", "CUDAGraph", "current_stream", "stream", "graph"):
        monkeypatch.setattr(torch.cuda, name, MagicMock())
    monkeypatch.setattr(
        torch, "compile", partial(torch.compile, backend=lambda graph, _: compiled.append(1) or graph)
    )
    compiled = []
    with torch._dynamo.config.patch(recompile_limit=1):
        for features in (2, 3):
            CaseInputs(
                Case("knn_graph", "forward", Shape(1, 3, features, 1)), torch.device("cpu")
            )._captured()
    assert len(compiled) == 2


def test_the_capturable_eigenvalue_step():
    adjacency = CaseInputs(Case("knn_graph", "forward", Shape(20, 40, 8, 1)), torch.device("cpu")).adjacency
    laplacian = torch.diag_embed(adjacency.sum(2)) - adjacency
    expected = torch.linalg.eigvalsh(laplacian)[:, -1]
    torch.testing.assert_close(
        dense_torch.largest_by_squaring(laplacian).flatten(), expected, rtol=2e-5, atol=0
    )


def test_the_command_prints_and_writes_its_measurements(tmp_path):
    result = profile(
        "kernel --shape 2X6x9x2 --only Ours,torch,floor --only knn_legendre --rounds 2 --out",
        tmp_path / "a/b",
    )
    assert "knn_legendre/backward/2x6x9x2" in result.output
    assert all(
        word in result.output for word in ("median ms", "spread", "time / ours", "GB/s", version("torch"))
    )
    saved = json.loads((tmp_path / "a/b/kernel.json").read_text())
    assert (saved["format"], saved["version"], saved["kind"]) == ("faultgraph-profile", 1, "kernel")
    assert {"hardware", "versions"} <= saved["environment"].keys()
    assert len({(entry["case"], entry["contender"]) for entry in saved["timings"]}) == 6
    assert all(len(entry["samples_ms"]) == 2 for entry in saved["timings"])
    assert "knn_legendre backward" in (tmp_path / "a/b/kernel.md").read_text()
    assert (tmp_path / "a/b/kernel.png").read_bytes().startswith(b"\x89PNG")


def test_bare_profile_times_the_kernel(monkeypatch):
    monkeypatch.setattr(cases, "QUICK_SHAPES", [Shape(1, 3, 4, 1)])
    monkeypatch.setattr(CaseFilter, "parse", lambda _: CaseFilter(("knn_graph",), contenders=("ours",)))
    assert "knn_graph/forward/1x3x4x1" in profile("").output


def test_once_makes_exactly_one_call(monkeypatch):
    calls = []
    monkeypatch.setattr("faultgraph.models.ops.knn_graph", lambda x, k: calls.append((x.shape, k)))
    profile("kernel --shape 2x4x3x1 --only knn_graph,ours --once")
    assert calls == [((2, 4, 3), 3)]


def test_a_contender_that_disagrees_is_not_timed(cli, monkeypatch):
    monkeypatch.setattr(dense_torch, "largest_eigenvalue", lambda laplacian: 2.0)
    status, printed, messages = cli(
        "profile", "kernel", "--shape", "2x6x9x2", "--only", "ours,torch,knn_legendre"
    )
    assert status == 1
    assert "torch and ours differ" in messages
    assert "median" not in printed


def test_from_python_it_returns_the_rows_and_restores_the_threads(capsys):
    threads = torch.get_num_threads()
    table = profile_kernel(
        "2x6x9x2", only="knn_graph,ours,floor", rounds=2, threads=threads + 1, progress=False
    )
    assert table[["case", "contender"]].values.tolist() == [
        ["knn_graph/forward/2x6x9x2", name] for name in ("ours", "floor")
    ]
    assert (capsys.readouterr().out, torch.get_num_threads()) == ("", threads)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--shape 64x10", "GRAPHSxNODESxFEATURESxORDER"),
        ("--shape 4x1x8x1", "at least 2 nodes"),
        ("--shape 1x9000x8x1", "8192 nodes"),
        ("--shape 99999999x10x4096x8", "GB are free"),
        ("--only numpy", "does not know numpy"),
        ("--only knn_graph,backward", "no backward pass"),
        ("--only captured --device cpu", "need a GPU"),
        ("--device tpu", "none of cpu"),
        ("--once --out somewhere", "times nothing"),
    ],
)
def test_bad_options(arguments, message):
    with pytest.raises(UsageError, match=message):
        profile(f"kernel {arguments}")


def test_a_gpu_measurement_shows_its_event_times():
    wall, events = timings(ours=1, torch=11, floor=0.9), timings(ours=0.5, torch=9, floor=0.3)
    measurement = KernelMeasurement(
        Case("knn_legendre", "forward", Shape(4096, 10, 1024, 3)), wall, events, events
    )
    assert (measurement.ratio("torch"), measurement.ratio("dgl")) == (11, None)
    assert "flushed ms" in report.case_text(measurement)
    assert "Flushed ms" in report.markdown_table([measurement])
    assert report.as_rows([measurement])[0]["event_warm_ms"] == [0.5]
