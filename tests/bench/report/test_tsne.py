import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from sklearn.manifold import TSNE
from sklearn.manifold._t_sne import _joint_probabilities

from faultgraph.bench.report.figures.tsne import affinities, tsne


def clusters(points, separation):
    rng = np.random.default_rng(0)
    return rng.normal(size=(points, 32)) + separation * rng.normal(size=(5, 32))[np.arange(points) % 5]


def reference_affinities(x):
    return _joint_probabilities(squareform(pdist(x, "sqeuclidean")), min(30, (len(x) - 1) / 3), 0)


def divergence(x, embedded):
    p, q = reference_affinities(x), 1 / (1 + pdist(embedded, "sqeuclidean"))
    return 2 * np.sum(p * np.log(p / (q / (2 * q.sum()))))


def test_affinities_match_scikit_learn():
    x = clusters(100, 1)
    np.testing.assert_allclose(affinities(x @ x.T), squareform(reference_affinities(x)), rtol=0.02, atol=1e-7)


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize(("points", "separation"), [(20, 1), (100, 0), (100, 1)])
def test_fits_as_well_as_scikit_learn(points, separation, dimensions):
    x = clusters(points, separation)
    reference = TSNE(dimensions, perplexity=min(30, (points - 1) / 3), random_state=0).fit_transform(x)
    assert divergence(x, tsne(x, dimensions)) <= 1.1 * divergence(x, reference) + 0.03


@pytest.mark.parametrize(
    "x",
    [
        np.ones((6, 4)),
        np.eye(1),
        np.eye(2),
        np.eye(3).repeat(4, 0),
        np.arange(6.0)[:, None],
        np.diag([np.nan, 1, 2]),
    ],
)
def test_copes_with_few_equal_or_broken_points(x):
    embedded = tsne(x, 3)
    assert embedded.shape == (len(x), 3)
    assert np.isfinite(embedded).all()
