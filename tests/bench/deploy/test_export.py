import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from faultgraph.bench import export, train
from faultgraph.bench.deploy import exporting
from faultgraph.bench.deploy.fourier import FourierByProducts
from faultgraph.bench.training.inputs import band_limit
from faultgraph.datasets import from_arrays
from faultgraph.datasets.resampling import band_filter
from faultgraph.models.errors import ModelError

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")


@given(
    st.sampled_from(["fft", "ifft", "rfft", "irfft"]),
    st.sampled_from([2, 7, 12, 64, 97, 250, 1024, 10240]),
    st.sampled_from([None, 9, 30, 640]),
    st.sampled_from([None, "ortho", "forward"]),
    st.booleans(),
)
def test_products_give_the_fourier_transform(name, points, n, norm, is_complex):
    real, imaginary = np.random.default_rng(points).normal(size=(2, 2, 3, points))
    x = real + 1j * imaginary if is_complex and name != "rfft" else real
    with FourierByProducts():
        found = getattr(torch.fft, name)(torch.from_numpy(x), n, norm=norm)
    expected = getattr(np.fft, name)(x, n, norm=norm)
    np.testing.assert_allclose(found, expected, atol=1e-11 * np.abs(expected).max())


def assert_exports(model, file, windows):
    assert export(model, file).difference < 1e-4
    graph = onnx.load(file)
    onnx.checker.check_model(graph, full_check=True)
    assert [each.domain for each in graph.opset_import] == [""]
    assert "DFT" not in {node.op_type for node in graph.graph.node}
    found, _ = onnxruntime.InferenceSession(file).run(None, {"windows": windows})
    np.testing.assert_allclose(found, model.probabilities(torch.from_numpy(windows)), atol=1e-4)


@pytest.fixture(scope="module")
def windows(record):
    """Of two states at once, which leaves the model in doubt, and in large units."""
    signals = 1e6 * (record("ball", 3) + record("outer", 3))[:, : 7 * 384]
    return signals.reshape(2, 7, 6, 64).swapaxes(0, 1).astype(np.float32)


def test_a_baseline_exports(machine, small, windows, tmp_path):
    model = train(machine, "gat", tmp_path, layers=1, **small)
    assert_exports(model, tmp_path / "model.onnx", windows)


def test_sa_lgcn_on_the_robust_input_exports(machine, small, record, tmp_path):
    model = train(machine, "robust_lgcn", tmp_path, layers=1, **small | {"window": 200, "epochs": 1})
    windows = (record("ball", 2.4) + record("outer", 2.4)).reshape(2, 2, 6, 200).swapaxes(0, 1)
    assert_exports(model, tmp_path / "model.onnx", windows.astype(np.float32))


@pytest.mark.parametrize("shape", [(2, 1, 1, 32), (1, 2, 6, 401)])
def test_a_sample_is_filtered_as_a_recording_is(shape):
    windows = np.random.default_rng(0).normal(50, 1, shape)
    expected = ndimage.convolve1d(windows.reshape(*shape[:2], -1), band_filter(), mode="reflect")
    np.testing.assert_allclose(band_limit(torch.from_numpy(windows)).flatten(2), expected, atol=1e-3)


def as_windows(signals):
    return np.float32([signal[:, :384].reshape(-1, 6, 64) for signal in signals])


def test_a_model_of_mixed_rates_filters_in_the_file_too(record, small, tmp_path):
    signals = [record("ball", 12), record("inner", 12, rate=2000, seed=2)]
    model = train(
        from_arrays(signals, ["a", "b"], sample_rate=[1000, 2000]), "mlp", tmp_path, **small | {"epochs": 2}
    )
    session = onnxruntime.InferenceSession(export(model, tmp_path / "model.onnx", scale=0.1).file)
    # A tone that the common band removes, and which would otherwise change everything.
    signal = 10 * (record("ball", 3) + 3 * np.sin(2 * np.pi * 0.475 * np.arange(3000)) * np.hanning(3000))
    moment = model.diagnose(signal, 1000, timeline=True, scale=0.1).timeline[3]
    shares, unfamiliar = session.run(None, {"windows": as_windows([signal[:, moment.start :]])})
    assert (moment.reason, unfamiliar.tolist()) == (None, [False])
    assert shares.max() == pytest.approx(moment.confidence, abs=0.01)


def test_the_file_stands_alone_and_knows_what_is_unfamiliar(model, windows, record, tmp_path):
    file = tmp_path / "new/model.onnx"
    assert_exports(model, file, windows)
    assert [path.name for path in file.parent.iterdir()] == ["model.onnx"]
    assert b".py" not in file.read_bytes()

    known, session = record("ball", 0.384), onnxruntime.InferenceSession(file)
    signals = [
        known,
        known + 100,
        0 * known,
        known * [[1], [0]],
        known.clip(-1.2, 1.2),
        known[::-1],
        50 * known,
    ]
    (flags,) = session.run(["unfamiliar"], {"windows": as_windows(signals)})
    assert flags.tolist() == [model.diagnose(signal).label == "unfamiliar" for signal in signals]
    assert flags.tolist() == [False] * 2 + [True] * 5
    assert session.get_modelmeta().custom_metadata_map["format_version"] == "2"

    np.save(tmp_path / "windows.npy", windows[:1])
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['torch', 'faultgraph', 'onnx', 'scipy']))\n"
        "import numpy, onnxruntime\n"
        "session = onnxruntime.InferenceSession('new/model.onnx')\n"
        "print(session.get_modelmeta().custom_metadata_map['classes'])\n"
        "print(session.run(None, {'windows': numpy.load('windows.npy')})[0][0].tolist())"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=True)
    classes, shares = map(json.loads, done.stdout.splitlines())
    assert classes == ["ball", "inner", "outer"]
    assert shares == pytest.approx(model.probabilities(torch.from_numpy(windows[:1]))[0].tolist(), abs=1e-4)


def test_a_wrong_export_is_not_written(cli, machine, small, tmp_path, monkeypatch):
    train(machine, "mlp", tmp_path, input="time", **small)
    monkeypatch.setattr(exporting, "calibrated", lambda logits, _: logits.softmax(1))
    file = tmp_path / "model.onnx"
    file.write_text("earlier")
    status, _, error = cli("export", tmp_path, "--out", file)
    assert status == 2 and "--overwrite" in error
    status, out, error = cli("export", tmp_path, "--out", file, "--overwrite")
    assert (status, out) == (1, "") and "differs from torch" in error
    assert file.read_text() == "earlier"


class Branching(torch.nn.Module):
    def __init__(self, in_features, num_classes, hidden=8):
        super().__init__()
        self.linear = torch.nn.Linear(in_features, num_classes)

    def forward(self, x):
        return self.linear(x if x.sum() > 0 else -x)


class OnDGL(Branching):
    def forward(self, graph, x):
        return self.linear(x)


@pytest.mark.parametrize(("own", "cause"), [(Branching, "cannot be exported"), (OnDGL, "DGL graph")])
def test_a_model_that_cannot_be_exported_says_why(machine, small, tmp_path, own, cause):
    with pytest.raises(ModelError, match=cause):
        export(train(machine, own, tmp_path, **small | {"epochs": 1}), tmp_path / "model.onnx")
    assert not (tmp_path / "model.onnx").exists()
