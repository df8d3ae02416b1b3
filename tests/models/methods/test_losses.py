"""Each method's term against its paper's formula, in float64 NumPy and SciPy."""

from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from scipy.special import log_softmax, softmax
from torch import nn

from faultgraph.models import Batch, Recipe, TrainingData
from faultgraph.models.methods.base import Unlabelled
from faultgraph.models.methods.propagate import spread_labels
from faultgraph.models.methods.registry import build_method, find_method

WIDTH, CLASSES, DOMAINS, PROGRESS = 5, 3, 4, 0.4
RAMP = 2 / (1 + np.exp(-10 * (PROGRESS - 0.25))) - 1


def case(name, domains, target, seed=0):
    """A method, a batch, and the embeddings, logits and group of all the batch's samples."""
    torch.manual_seed(seed)
    count = len(domains)
    embeddings, logits = torch.randn(count + target, WIDTH) + 2, torch.randn(count + target, CLASSES)
    embeddings[count:] *= 1.5
    embeddings.requires_grad_()
    unlabelled = (
        Unlabelled(None, logits[count:], embeddings[count:], torch.arange(target)) if target else None
    )
    source = logits[:count], embeddings[:count], None, torch.tensor(domains)
    batch = Batch(None, None, *source, torch.tensor(0.25), torch.tensor(PROGRESS), unlabelled)
    facts = {
        "embedding_size": WIDTH,
        "num_classes": CLASSES,
        "num_domains": DOMAINS,
        "num_unlabelled": target,
    }
    method = build_method(find_method(name), {"weight": 2.0}, **{k: lambda v=v: v for k, v in facts.items()})
    groups = np.array([0] * count + [1] * target if target else domains)
    return method, batch, embeddings, logits.double().numpy(), groups


def coral(a, b, _):
    return np.square(np.cov(a.T) - np.cov(b.T)).sum() / (4 * WIDTH**2)


def mmd(a, b, everything):
    scale = pdist(everything, "sqeuclidean").mean()

    def kernel(x, y):
        return sum(
            np.exp(-cdist(x, y, "sqeuclidean") / (scale * 2.0**power)) for power in range(-2, 3)
        ).mean()

    return kernel(a, a) + kernel(b, b) - 2 * kernel(a, b)


batches = {
    "domains": st.lists(st.integers(0, DOMAINS - 1), min_size=2, max_size=12),
    "target": st.sampled_from([0, 6]),
}


@pytest.mark.parametrize(("name", "formula", "least"), [("coral", coral, 2), ("mmd", mmd, 1)])
@given(**batches)
def test_a_distance_is_the_mean_over_pairs_of_domains(name, formula, least, domains, target):
    method, batch, embeddings, _, groups = case(name, domains, target)
    points = embeddings.detach().double().numpy()
    parts = [points[groups == group] for group in set(groups) if (groups == group).sum() >= least]
    terms = [formula(a, b, points) for a, b in combinations(parts, 2)]
    loss = method.loss(batch)
    assert loss.item() == pytest.approx(0.25 + 2 * RAMP * np.mean(terms or 0), rel=1e-4)
    assert torch.autograd.grad(loss, embeddings)[0].isfinite().all()


@pytest.mark.parametrize("name", ["dann", "cdan"])
@given(**batches)
def test_an_adversary_descends_its_loss_and_the_network_climbs_it(name, domains, target):
    method, batch, embeddings, logits, groups = case(name, domains, target)
    first, bias, last, last_bias = (each.detach().double().numpy() for each in method.parameters())
    points, shares = embeddings.detach().double().numpy(), softmax(logits, 1)
    seen = (
        points
        if name == "dann"
        else np.stack([np.outer(*pair).ravel() for pair in zip(shares, points, strict=True)])
    )
    hidden = np.maximum(seen @ first.T + bias, 0)
    log_shares = log_softmax(hidden @ last.T + last_bias, 1)
    errors = (np.exp(log_shares) - np.eye(len(last))[groups]) / len(groups)
    slope = (errors @ last * (hidden > 0)) @ first
    if name == "cdan":
        slope = np.einsum("nc,ncw->nw", shares, slope.reshape(-1, CLASSES, WIDTH))

    loss = method.loss(batch)
    loss.backward()
    assert loss.item() == pytest.approx(0.25 - log_shares[np.arange(len(groups)), groups].mean(), rel=1e-5)
    np.testing.assert_allclose(method.classifier[-1].weight.grad, errors.T @ hidden, atol=1e-5)
    np.testing.assert_allclose(embeddings.grad, -2 * RAMP * slope, atol=1e-6)


def test_spreading_reaches_the_limit_of_its_iteration():
    rng = np.random.default_rng(0)
    weights = np.triu(rng.random((9, 9)) * (rng.random((9, 9)) < 0.5), 1)
    weights[:, 8] = 0  # a node without edges
    weights, seeds = weights + weights.T, np.eye(9)[:, :3]
    degrees = np.where(weights.any(1), weights.sum(1), 1)
    spread = seeds
    for _ in range(500):
        spread = 0.9 * weights / np.sqrt(np.outer(degrees, degrees)) @ spread + 0.1 * seeds
    found = spread_labels(torch.tensor(weights).float(), torch.tensor(seeds).float(), 0.9)
    np.testing.assert_allclose(0.1 * found, spread, atol=1e-6)


def test_labels_spread_along_clusters_and_are_then_learned():
    method, batch, _, logits, _ = case("propagate", [0, 0], 30)
    labels = torch.arange(30) % CLASSES
    source, target = (4 * torch.eye(WIDTH)[labels] + torch.randn(30, WIDTH) * 0.3 + shift for shift in (0, 9))
    network = nn.Identity()
    network.num_classes, method.neighbours = CLASSES, 12
    method.before_epoch(
        network, TrainingData(source, labels, *[None] * 3, target, Recipe(), "cpu", network), 0.5
    )
    assert torch.equal(method.targets.argmax(1), labels)
    expected = -(method.targets.numpy() * log_softmax(logits[2:], 1)).sum(1).mean()
    assert method.loss(batch).item() == pytest.approx(0.25 + 2 * expected, rel=1e-5)


def test_adabn_takes_the_targets_mean_and_variance():
    network = nn.Sequential(nn.Dropout(0.5), nn.BatchNorm1d(WIDTH))
    network(torch.randn(8, WIDTH))
    target = 3 * torch.randn(100, WIDTH) + 7
    find_method("adabn")().after_training(network, TrainingData(*[None] * 5, target, Recipe(), "cpu", None))
    np.testing.assert_allclose(network[1].running_mean, target.double().numpy().mean(0), rtol=1e-5)
    np.testing.assert_allclose(network[1].running_var, target.double().numpy().var(0, ddof=1), rtol=1e-5)
    assert (network[1].momentum, network.training) == (0.1, False)
