import numpy as np
import pytest
import torch

from faultgraph.models import ModelError, build_estimator, create_features, find_model
from faultgraph.models.networks import minirocket

SPEC = find_model("minirocket")


@pytest.mark.parametrize(("sensors", "classes"), [("features", [0, 2]), ("nodes", [0, 1, 2])])
def test_it_learns_from_each_sensors_whole_signal(sensors, classes):
    pytest.importorskip("sktime_cython")
    labels = np.resize(classes, 48)
    raw = torch.randn(48, 2, 4, 32, generator=torch.Generator().manual_seed(0))
    # Only the second sensor tells the class, by a tone that the mean of the windows would cancel.
    tone = torch.sin(torch.pi * torch.tensor(5 + 6 * labels)[:, None] / 32 * torch.arange(128))
    raw[:, 1] += 2 * tone.view(48, 4, 32)
    features = create_features("time", window=32, nodes=4, channels=2, sensors=sensors, scaling="none")
    x = features(raw).numpy()
    fits = [build_estimator(SPEC, 3, {"kernels": 168}, seed, features) for seed in (0, 0, 1)]
    np.testing.assert_array_equal(fits[0]._input(x), raw.flatten(2))
    first, again, other = (each.fit(x[:30], labels[:30]).predict_proba(x[30:]) for each in fits)
    assert (first.argmax(1) == labels[30:]).all() and np.allclose(first.sum(1), 1)
    assert (first == again).all() and (first != other).any() and fits[0].parameters >= 168


def test_without_its_library_it_names_the_extra(monkeypatch):
    monkeypatch.setattr(minirocket, "find_spec", lambda name: None)
    with pytest.raises(ModelError, match="minirocket extra: pip install sktime-cython"):
        build_estimator(SPEC, 3)
