"""Two-class logistic regression at many values of `C`, to the same optimum that the library finds for each.

Most of Newton's method is the Hessian, which changes little along the path. The library makes a new one at every step;
here one serves for as long as it keeps the steps shrinking fast.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit

from app.arrays import Floats
from app.inference.scorers import Linear, Link, Matrix
from app.learning.catalogue.entry import Lesson

MOST_STEPS = 100
MOST_HALVINGS = 40
# Of the loss that a step promises to save: the least for each row, and the most as a share of the last step's.
LEAST_GAIN = 1e-9
SLOWEST = 0.3


@dataclass(frozen=True)
class _Loss:
    """The last column of `terms` is the constant."""

    terms: Matrix
    signs: Floats
    weights: Floats

    def margins(self, point: Floats) -> Floats:
        margins: Floats = self.signs * (self.terms @ point)
        return margins

    def value(self, margins: Floats) -> float:
        return float(self.weights @ (np.log1p(np.exp(-np.abs(margins))) - np.minimum(margins, 0)))

    def slope(self, margins: Floats) -> Floats:
        slope: Floats = self.terms.T @ (-self.weights * self.signs * expit(-margins))
        return slope

    def curvature(self, margins: Floats) -> Floats:
        chances = expit(margins)
        product = self.terms.T @ (sparse.diags_array(self.weights * chances * (1 - chances)) @ self.terms)
        curvature: Floats = product.toarray() if sparse.issparse(product) else product
        return curvature


def newton_path(lesson: Lesson, values: Sequence[float]) -> Iterator[Linear]:
    matrix, ones = lesson.matrix, np.ones((len(lesson.y), 1))
    terms = (
        sparse.hstack([matrix, sparse.csr_array(ones)], "csr") if sparse.issparse(matrix) else np.hstack([matrix, ones])
    )
    loss = _Loss(terms, 2.0 * lesson.y - 1, ones[:, 0] if lesson.weights is None else lesson.weights)
    point, margins = np.zeros(terms.shape[1]), np.zeros(len(ones))
    curvature = loss.curvature(margins)
    for value in values:
        penalties, last_gain = np.append(np.full(len(point) - 1, 1 / value), 0), math.inf
        for _ in range(MOST_STEPS):
            slope = loss.slope(margins) + penalties * point
            step = _solve(curvature, penalties, slope)
            if slope @ step > SLOWEST * last_gain:
                step = _solve(curvature := loss.curvature(margins), penalties, slope)
            if (last_gain := float(slope @ step)) < LEAST_GAIN * loss.weights.sum():
                break
            point, margins = _descend(loss, penalties, point, margins, step)
        yield Linear(point[:-1, None], point[-1:], Link.LOGISTIC)


def _solve(curvature: Floats, penalties: Floats, slope: Floats) -> Floats:
    """One-hot columns add up to the constant, so with a faint penalty the matrix is singular to rounding."""
    return np.linalg.solve(curvature + np.diag(penalties + 1e-12 * (1 + curvature.diagonal())), slope).astype(
        np.float64
    )


def _descend(loss: _Loss, penalties: Floats, point: Floats, margins: Floats, step: Floats) -> tuple[Floats, Floats]:
    before, moves = loss.value(margins) + penalties @ point**2 / 2, loss.margins(step)
    for halvings in range(MOST_HALVINGS):
        after = point - step / 2**halvings, margins - moves / 2**halvings
        if loss.value(after[1]) + penalties @ after[0] ** 2 / 2 < before:
            return after
    return point, margins
