"""Exact t-SNE (van der Maaten and Hinton, 2008) for the few hundred points of one panel.

A report has dozens of panels. At this size, dense matrix products are several times faster than the
Barnes-Hut tree of scikit-learn, which is the oracle of the tests.
"""

import numpy as np
from numpy.typing import NDArray

PERPLEXITY = 30.0
# The phases of the descent: steps, exaggeration and momentum.
_PHASES = [(100, 12.0, 0.5), (250, 1.0, 0.8)]


def tsne(features: NDArray[np.floating], dimensions: int) -> NDArray[np.float32]:
    """`[points, features]` to `[points, dimensions]`. It starts from principal components."""
    centred = np.nan_to_num(features.reshape(len(features), -1).astype(np.float64), posinf=0, neginf=0)
    centred -= centred.mean(0)
    gram = centred @ centred.T
    points = np.zeros((len(gram), dimensions), np.float32)
    if gram.trace() == 0:
        return points
    values, vectors = np.linalg.eigh(gram / gram.trace())
    components = (vectors * np.sqrt(values.clip(0)))[:, ::-1][:, :dimensions]
    points[:, : components.shape[1]] = 1e-4 * components / components[:, 0].std()
    return _descend(points, affinities(gram).astype(np.float32))


def affinities(gram: NDArray[np.float64]) -> NDArray[np.float64]:
    """Joint probabilities, from Gaussians whose widths give every point the same number of neighbours."""
    count = len(gram)
    entropy = np.log(np.clip((count - 1) / 3, 1, PERPLEXITY))
    others = ~np.eye(count, dtype=bool)
    distances = (gram.diagonal()[:, None] + gram.diagonal() - 2 * gram)[others].reshape(count, -1)
    distances -= distances.min(1, keepdims=True)
    distances /= np.maximum(distances.mean(1, keepdims=True), np.finfo(float).tiny)
    log_precision, step = np.zeros((count, 1)), 10.0
    for _ in range(16):
        # The floor keeps denormal numbers, which are slow, out of the descent.
        exponents = np.minimum(np.exp(log_precision) * distances, 40)
        weights = np.exp(-exponents)
        total = weights.sum(1, keepdims=True)
        too_wide = np.log(total) + (weights * exponents).sum(1, keepdims=True) / total > entropy
        log_precision += np.where(too_wide, step, -step)
        step /= 2
    conditional = np.zeros((count, count))
    conditional[others] = (weights / total).ravel()
    return (conditional + conditional.T) / (2 * count)


def _descend(points: NDArray[np.float32], joint: NDArray[np.float32]) -> NDArray[np.float32]:
    count = len(points)
    rate = max(count / 12, 4.0)
    ones = np.ones((count, 1), np.float32)
    kernel, force = np.empty_like(joint), np.empty_like(joint)
    for steps, exaggeration, momentum in _PHASES:
        attraction = exaggeration * joint
        velocity, gains = np.zeros_like(points), np.ones_like(points)
        for _ in range(steps):
            # 1 + |a - b|^2 for all pairs, as one matrix product.
            norms = (points * points).sum(1, keepdims=True)
            np.matmul(
                np.hstack([points, norms + 1, ones]), np.hstack([-2 * points, ones, norms]).T, out=kernel
            )
            np.reciprocal(kernel, out=kernel)
            kernel.flat[:: count + 1] = 0
            np.multiply(kernel, -1 / kernel.sum(), out=force)
            force += attraction
            force *= kernel
            gradient = (force @ ones) * points - force @ points
            gains = np.where(gradient * velocity < 0, gains + 0.2, gains * 0.8).clip(0.01)
            velocity = momentum * velocity - rate * gains * gradient
            points += velocity
        # Exaggeration can shrink data without clusters to a point, from which it would take long to recover.
        points -= points.mean(0)
        points *= max(1.0, 1e-2 / max(float(points.std()), 1e-30))
    return points
