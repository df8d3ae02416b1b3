import pytest
import torch
import torch.nn.functional as F

from faultgraph.bench.training import inputs
from faultgraph.bench.training.batches import Batches
from faultgraph.bench.training.inference import predict
from faultgraph.bench.training.inputs import Inputs, prepare
from faultgraph.bench.training.loop import train_network
from faultgraph.datasets import load_dataset
from faultgraph.datasets.samples import disjoint_samples
from faultgraph.models import Method, TrainingData, build_network, create_features, find_model
from faultgraph.models.recipe import Recipe

CPU = torch.device("cpu")


def numbered(samples, nodes=4):
    x = torch.arange(samples * nodes, dtype=torch.float32).view(samples, nodes, 1)
    return x, [torch.arange(samples)]


def test_an_epoch_shows_every_sample_in_equal_batches():
    batches = list(Batches(*numbered(65), 64, 65, 0, CPU))
    assert [len(y) for _, y in batches] == [33, 33]
    assert set(torch.cat([y for _, y in batches]).tolist()) == set(range(65))
    assert all(torch.equal(x, numbered(65)[0][y]) for x, y in batches)


def test_a_label_budget_leaves_the_steps_unchanged():
    assert [len(y) for _, y in Batches(*numbered(6), 64, 300, 0, CPU)] == [60] * 5


def test_drawn_windows_belong_to_their_sample_and_leave_the_order_alone():
    whole, drawn = (Batches(*numbered(20), 8, 20, 0, CPU, windows) for windows in (None, 2))
    for _ in range(2):
        for (_, expected), (x, y) in zip(whole, drawn, strict=True):
            assert torch.equal(y, expected)
            assert torch.equal(x[..., 0].long() // 4, y[:, None].expand(-1, 2))
            assert (x[:, 0] != x[:, 1]).all()


@pytest.mark.parametrize("keep", ["best", "last"])
def test_the_network_is_left_at_the_epoch_to_keep(keep):
    torch.manual_seed(0)
    network = build_network(find_model("gcn"), create_features("time", window=32, nodes=6, channels=1), 2, {})
    (x, y), (validation, labels) = ((torch.randn(n, 6, 32), torch.arange(n) % 2) for n in (40, 5))
    data = TrainingData(x, y, 0 * y, validation, labels, None, Recipe(epochs=8, keep_epoch=keep), CPU, None)
    history = train_network(network, Method(), data, [Batches(x, [y], 20, 40, 0, CPU)])
    losses = history.curves["validation_loss"]
    assert losses.index(min(losses)) + 1 < 8
    assert history.kept_epoch == (8 if keep == "last" else losses.index(min(losses)) + 1)
    loss = F.cross_entropy(predict(network, validation, CPU), labels).item()
    assert loss == pytest.approx(losses[history.kept_epoch - 1])


@pytest.mark.parametrize(
    ("recipe", "epoch", "expected"),
    [
        (Recipe(200, lr=0.01, schedule="linear"), 50, 0.01 - 50e-5),
        (Recipe(100, schedule="steps"), 9, 1e-3),
        (Recipe(100, schedule="steps"), 10, 5e-4),
        (Recipe(10, schedule="steps"), 6, 1.25e-4),
        (Recipe(30), 15, 5e-4),
    ],
)
def test_schedules(recipe, epoch, expected):
    assert recipe.learning_rate(epoch) == pytest.approx(expected)


def test_features_are_the_same_from_memory_cache_and_disk(tones, monkeypatch):
    dataset, how = load_dataset(tones), Inputs("fft", 64, 6, 1)
    samples = disjoint_samples(dataset, 0, 384)
    first = prepare(dataset, samples, how, CPU)
    assert prepare(dataset, samples[:], how, CPU).x is first.x
    inputs._features.clear()
    monkeypatch.setattr(inputs, "IN_MEMORY_BYTES", 2)
    monkeypatch.setattr(inputs, "CHUNK_POINTS", 1000)
    torch.testing.assert_close(prepare(dataset, samples, how, CPU).x, first.x)
