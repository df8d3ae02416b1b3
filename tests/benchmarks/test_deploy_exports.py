"""Every built-in network under onnxruntime against torch, on every sample of real recordings.

Networks are narrow and briefly trained, which leaves them in doubt and so makes the comparison strict. An
export takes seconds, so choose with -k. Run with -s to see the differences.
"""

import numpy as np
import pytest
import torch

from faultgraph.bench import export, train
from faultgraph.datasets import load_dataset
from faultgraph.datasets.samples import Samples, disjoint_samples
from faultgraph.models import find_model, list_models

onnxruntime = pytest.importorskip("onnxruntime")

EXPORTABLE = [
    name for name in list_models() if not find_model(name).estimator and find_model(name).input != "orders"
]


@pytest.mark.parametrize("name", EXPORTABLE)
def test_agreement_on_real_recordings(real_data, tmp_path, name):
    cwru = load_dataset("cwru:type")  # of one rate, so that the file and the data set filter nothing
    narrow = {"hidden": 32} if name != "gin_st" and "hidden" in find_model(name).settings else {}
    if find_model(name).role in ("ablation", "stand-in") and "layers" in find_model(name).settings:
        narrow["layers"] = 1
    model = train(cwru, name, tmp_path, epochs=3, budget=8, **narrow)
    file = export(model, tmp_path / "model.onnx").file

    samples = Samples.join(disjoint_samples(cwru, index, 10240) for index in range(len(cwru.recordings)))
    windows = model.card.inputs.windows(cwru, samples)
    found, _ = onnxruntime.InferenceSession(file).run(None, {"windows": windows.numpy()})
    expected = model.probabilities(windows)
    differences = np.abs(found - expected.numpy()).max(1)
    print(
        f"\n{name}: at most {differences.max():.1e} on {len(samples)} samples; "
        f"mean confidence {torch.amax(expected, 1).mean():.2f}"
    )
    assert differences.max() < 1e-3
