"""Two-class logistic regression at many values of `C`, to the same optimum that the library finds for each.

Most of Newton's method is the Hessian, which changes little along the path. The library makes a new one at every step;
here one is corrected step by step, and serves while it keeps the steps shrinking fast.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit

from app.arrays import Floats
from app.inference.features import side_by_side
from app.inference.scorers import Linear, Link, Matrix
from app.learning.catalogue.entry import Lesson

MOST_STEPS = 100
MOST_HALVINGS = 40
# Of the loss that a step promises to save: the least for each row, and the most as a share of the last step's.
LEAST_GAIN = 1e-8
SLOWEST = 0.5


@dataclass(frozen=True)
class _Place:
    """Weights, with the unpenalised loss and its slope there."""

    point: Floats
    margins: Floats
    loss: float
    slope: Floats

    def penalised(self, penalties: Floats) -> float:
        return self.loss + float(penalties @ self.point**2) / 2


@dataclass(frozen=True)
class _Loss:
    """The last column of `terms` is the constant."""

    terms: Matrix
    signs: Floats
    weights: Floats

    def at(self, point: Floats) -> _Place:
        margins = self.signs * (self.terms @ point)
        odds = np.exp(-np.abs(margins))
        errors = np.where(margins > 0, odds, 1) / (1 + odds)
        loss = float(self.weights @ (np.log1p(odds) - np.minimum(margins, 0)))
        return _Place(point, margins, loss, self.terms.T @ (-self.weights * self.signs * errors))

    def curvature(self, place: _Place) -> Floats:
        chances = expit(place.margins)
        product = self.terms.T @ (sparse.diags_array(self.weights * chances * (1 - chances)) @ self.terms)
        curvature: Floats = product.toarray() if sparse.issparse(product) else product
        return curvature


def newton_path(lesson: Lesson, values: Sequence[float]) -> Iterator[Linear]:
    ones = np.ones((len(lesson.y), 1))
    terms = side_by_side([lesson.matrix, ones])
    loss = _Loss(terms, 2.0 * lesson.y - 1, ones[:, 0] if lesson.weights is None else lesson.weights)
    place = loss.at(np.zeros(terms.shape[1]))
    curvature = loss.curvature(place)
    for value in values:
        penalties, gain = np.append(np.full(terms.shape[1] - 1, 1 / value), 0), math.inf
        for _ in range(MOST_STEPS):
            slope = place.slope + penalties * place.point
            step = _solve(curvature, penalties, slope)
            if slope @ step > SLOWEST * gain:
                step = _solve(curvature := loss.curvature(place), penalties, slope)
            if (gain := float(slope @ step)) < LEAST_GAIN * loss.weights.sum():
                break
            before, place = place, _descend(loss, penalties, place, step)
            curvature = _corrected(curvature, place.point - before.point, place.slope - before.slope)
        yield Linear(place.point[:-1, None], place.point[-1:], Link.LOGISTIC)


def _solve(curvature: Floats, penalties: Floats, slope: Floats) -> Floats:
    """One-hot columns add up to the constant, so with a faint penalty the matrix is singular to rounding."""
    damped = curvature + np.diag(penalties + 1e-12 * (1 + curvature.diagonal()))
    return np.linalg.solve(damped, slope).astype(np.float64)


def _descend(loss: _Loss, penalties: Floats, place: _Place, step: Floats) -> _Place:
    tried = (loss.at(place.point - step / 2**halvings) for halvings in range(MOST_HALVINGS))
    return next((after for after in tried if after.penalised(penalties) < place.penalised(penalties)), place)


def _corrected(curvature: Floats, moved: Floats, turned: Floats) -> Floats:
    """The BFGS update, which makes the curvature agree with how the slope turned over the last move."""
    expected = curvature @ moved
    if min(moved @ turned, moved @ expected) <= 0:
        return curvature
    update: Floats = np.outer(turned, turned) / (moved @ turned) - np.outer(expected, expected) / (moved @ expected)
    return curvature + update
