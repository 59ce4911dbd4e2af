"""Ridge regression with a Laplace kernel whose distance is learnt from the fit's own gradients.

This is the recursive feature machine of Radhakrishnan, Beaglehole, Pandit and Belkin. Classes are fitted as indicators.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve

from app.arrays import Floats, Singles
from app.inference.scorers import Kernel, Linear, Link
from app.learning.catalogue.entry import Lesson
from app.learning.estimators.base import Composed

ALPHAS: tuple[float, ...] = (0.003, 0.02, 0.1, 0.4, 1.5)
TRIAL_ROWS = 1200
GRADIENT_ROWS = 400
MOST_AXES = 48
CHUNK_ROWS = 4000


@dataclass(eq=False, repr=False)
class KernelMachine(Composed):
    centres: int = 4000
    rounds: int = 3
    random_state: int = 0

    def learn(self, lesson: Lesson) -> Kernel:
        """The distance and the penalty are chosen on a sample, by the error on a second sample."""
        order = np.random.default_rng(self.random_state).permutation(len(lesson.y))
        middle = lesson.matrix.mean(axis=0)
        points, y = (lesson.matrix[order] - middle).astype(np.float32), lesson.y[order, None]
        targets = (y == np.arange(lesson.classes) if lesson.classes else y).astype(np.float32)
        prior = targets.mean(axis=0)
        projection, alpha = self._choose(points, targets - prior)
        points = points @ projection
        centres = points[: self.centres if len(points) <= self.centres else self.centres // 2]
        weights = _solve(points, centres, targets - prior, alpha)
        head = Linear(weights.astype(np.float64), np.asarray(prior), Link.SOFTMAX if lesson.classes else Link.IDENTITY)
        return Kernel(Linear(projection.astype(np.float64), -middle @ projection), centres.T, head)

    def _choose(self, points: Singles, targets: Singles) -> tuple[Singles, float]:
        count = min(TRIAL_ROWS, len(points) * 3 // 4)
        fitted, checked = slice(count), slice(count, count + 2 * TRIAL_ROWS)
        moments = points[: 2 * count].T @ points[: 2 * count]
        axes = np.linalg.eigh(moments)[1][:, -4 * MOST_AXES :]
        projection, alphas, tried = axes, ALPHAS, []
        for _ in range(self.rounds + 1):
            spread = np.sqrt(8 * ((points[fitted] @ projection) ** 2).sum(axis=1).mean())
            projection = (projection / (spread or 1)).astype(np.float32)
            near, far = points[fitted] @ projection, points[checked] @ projection
            inner, outer = _likeness(near, near), _likeness(far, near)
            fits = {alpha: _ridge(inner.copy(), targets[fitted], alpha) for alpha in alphas}
            errors = {alpha: float(((outer @ fit - targets[checked]) ** 2).sum()) for alpha, fit in fits.items()}
            alpha = min(errors, key=errors.__getitem__)
            tried.append((errors[alpha], alpha, projection))
            alphas = ALPHAS[max(ALPHAS.index(alpha) - 1, 0) : ALPHAS.index(alpha) + 2]
            projection = _steepest_axes(near, inner, fits[alpha], projection)
        _, alpha, projection = min(tried, key=lambda trial: trial[0])
        return projection, alpha


def _likeness(points: Singles, centres: Singles) -> Singles:
    squares = points @ (-2 * centres.T)
    squares += (points**2).sum(axis=1)[:, None]
    squares += (centres**2).sum(axis=1)
    np.sqrt(squares.clip(0, 900, out=squares), out=squares)
    likeness: Singles = np.exp(np.negative(squares, out=squares), out=squares)
    return likeness


def _ridge(inner: NDArray[np.floating], targets: NDArray[np.floating], alpha: float) -> Singles:
    """Overwrites `inner`."""
    inner.flat[:: len(inner) + 1] += alpha
    weights: Singles = cho_solve(cho_factor(inner.T, overwrite_a=True, check_finite=False), targets, check_finite=False)
    return weights


def _solve(points: Singles, centres: Singles, targets: Singles, alpha: float) -> Singles:
    """Exactly if every point is a centre; else least squares on the centres that there are (Nystroem)."""
    inner = _likeness(centres, centres)
    if len(centres) == len(points):
        return _ridge(inner, targets, alpha)
    normal, moments = alpha * inner.astype(np.float64), np.zeros((len(centres), targets.shape[1]))
    for start in range(0, len(points), CHUNK_ROWS):
        chunk = _likeness(points[start : start + CHUNK_ROWS], centres).astype(np.float64)
        normal += chunk.T @ chunk
        moments += chunk.T @ targets[start : start + CHUNK_ROWS]
    return _ridge(normal, moments, 1e-3 * alpha + 1e-4)


def _steepest_axes(points: Singles, inner: Singles, weights: Singles, projection: Singles) -> Floats:
    """A projection that stretches each direction by how much the fit changes along it."""
    distances = -np.log(inner[:GRADIENT_ROWS])
    pull = inner[:GRADIENT_ROWS] / np.where(distances > 2e-3, distances, np.inf)
    moments = np.zeros((points.shape[1],) * 2)
    for column in weights.T[:30]:
        gradients = pull @ (column[:, None] * points) - (pull @ column)[:, None] * points[:GRADIENT_ROWS]
        moments += gradients.T @ gradients
    moments = projection @ moments @ projection.T
    # Leaning toward the diagonal keeps single columns from being rotated away on thin evidence.
    sizes, axes = np.linalg.eigh(0.5 * moments + 0.5 * np.diag(moments.diagonal()))
    return (axes * np.sqrt(sizes.clip(0)))[:, -MOST_AXES:]
