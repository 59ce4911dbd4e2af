"""A generalised additive model: a line for every column, and for each measurement a P-spline on top."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BSpline
from sklearn.linear_model import LogisticRegression, Ridge

from app.arrays import Floats
from app.inference.composed import Curves
from app.inference.encoding import Encoding, Form, Output
from app.inference.scorers import Linear
from app.learning.catalogue.entry import Lesson, plain_fit
from app.learning.compiling.linear import classifier, regressor
from app.learning.estimators.base import Composed

DEGREE = 3
POINTS_A_SPAN = 16
# Penalties: on a measurement's line in a regression, and on a curve's size as a share of that on its bends.
LINE_PENALTY = 0.01
SIZE_PENALTY = 0.05
ROWS_TO_BEND = 200


@dataclass(frozen=True)
class _Basis:
    """Its columns are mixed such that a plain L2 penalty on them is a penalty on second differences."""

    column: int
    knots: Floats
    mixing: Floats

    def at(self, values: Floats) -> Floats:
        terms: Floats = BSpline.design_matrix(values, np.pad(self.knots, DEGREE, "edge"), DEGREE) @ self.mixing
        return terms

    def points(self) -> Floats:
        spans = len(self.knots) - 1
        points: Floats = np.interp(np.linspace(0, spans, POINTS_A_SPAN * spans + 1), np.arange(spans + 1), self.knots)
        return np.unique(points.clip(self.knots[0], self.knots[-1]))


@dataclass
class Additive(Composed):
    alpha: float
    n_knots: int

    def learn(self, lesson: Lesson) -> Curves:
        matrix, width = lesson.matrix, lesson.matrix.shape[1]
        bases = [basis for column in range(width) if (basis := self._basis(column, matrix[:, column]))]
        stretch = np.ones(width)
        stretch[[basis.column for basis in bases]] = 1 if lesson.classes else LINE_PENALTY**-0.5
        terms = np.hstack([matrix * stretch, *(basis.at(matrix[:, basis.column]) for basis in bases)])
        fitted = _penalised_fit(Lesson(terms, lesson.y, lesson.weights))
        outputs = [Output(column) for column in range(width)]
        sums, start = [fitted.weights[:width] * stretch[:, None]], width
        for basis in bases:
            points, end = basis.points(), start + len(basis.mixing)
            curves = (basis.at(points) @ fitted.weights[start:end]).T
            outputs += [Output(basis.column, form=Form.INTERPOLATE, table=np.append(points, curve)) for curve in curves]
            sums.append(np.eye(len(curves)))
            start = end
        return Curves(Encoding.of(width, outputs), Linear(np.vstack(sums), fitted.bias, fitted.link))

    def _basis(self, column: int, values: Floats) -> _Basis | None:
        """None for flags and other columns with too few values to bend, such as a rare word's."""
        above = values[values > values.min()]
        if len(above) < min(len(values) / 2, ROWS_TO_BEND) or np.ptp(above) == 0:
            return None
        knots = np.union1d(values.min(), np.quantile(above, np.linspace(0, 1, self.n_knots)[1:], method="nearest"))
        identity = np.eye(len(knots) + DEGREE - 1)
        bends = np.diff(identity, 2, axis=0)
        penalty = self.alpha * (bends.T @ bends + SIZE_PENALTY * identity)
        return _Basis(column, knots, np.linalg.inv(np.linalg.cholesky(penalty)).T.astype(np.float64))


def _penalised_fit(lesson: Lesson) -> Linear:
    if not lesson.classes:
        plain_fit(ridge := Ridge(), lesson)
        return regressor(ridge)
    few = lesson.matrix.shape[1] * (lesson.classes - 1) <= 1000
    plain_fit(logistic := LogisticRegression(solver="newton-cholesky" if few else "newton-cg"), lesson)
    return classifier(logistic)
