"""Ways to keep some of a matrix's columns. Each ranks them, best first, and cuts by `k` or its own rule."""

from collections.abc import Callable

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.feature_selection import f_classif, r_regression
from sklearn.linear_model import LassoCV
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from app.arrays import Floats, Ints
from app.inference.encoding import Encoding
from app.inference.features import Features
from app.inference.scorers.base import Matrix
from app.inference.steps import Selection
from app.inference.tasks import Classification
from app.learning.options import Select
from app.learning.rows import Rows

# Methods that compare columns with each other start from this many, the best on their own.
MOST_COMPARED = 2000


def fit_selection(matrix: Matrix, rows: Rows, select: Select, seed: int, features: Features) -> Selection:
    if select.method == "variance":
        matrix = matrix * _scales(features, matrix.shape[1])
    ranked = METHODS[select.method](matrix, rows, select, seed)[: select.k]
    return Selection(np.sort(ranked) if len(ranked) else np.zeros(1, np.int64))


def _scales(features: Features, width: int) -> Floats:
    """What each column was divided by. Once standardised, all have the same variance."""
    first = features.blocks[0]
    scales = first.outputs["scale"] if isinstance(first, Encoding) else np.empty(0)
    return np.pad(scales, (0, width - len(scales)), constant_values=1).astype(np.float64)


def _ranked(merit: Floats, select: Select, least: float) -> Ints:
    order = np.argsort(-np.nan_to_num(merit), kind="stable")
    return order if select.k else order[merit[order] > least]


def _variance(matrix: Matrix, rows: Rows, select: Select, seed: int) -> Ints:
    return _ranked(StandardScaler(with_mean=False).fit(matrix).var_, select, select.threshold or 0)


def _merit(matrix: Matrix, rows: Rows) -> Floats:
    """Rounding can make the F statistic of a perfect column hugely negative."""
    ties = f_classif(matrix, rows.y)[0] if isinstance(rows.task, Classification) else r_regression(matrix, rows.y)
    merit: Floats = np.abs(np.nan_to_num(ties))
    return merit


def _univariate(matrix: Matrix, rows: Rows, select: Select, seed: int) -> Ints:
    merit = _merit(matrix, rows)
    return _ranked(merit, select, float(np.median(merit)))


def _shortlist(matrix: Matrix, rows: Rows) -> tuple[Ints, Floats]:
    """The best columns on their own, and those columns centred and of length 1."""
    order = np.argsort(-_merit(matrix, rows), kind="stable")[:MOST_COMPARED]
    columns = matrix[:, order] if isinstance(matrix, np.ndarray) else matrix[:, order].toarray()
    return order, StandardScaler().fit_transform(columns) / np.sqrt(len(rows))


def _correlation(matrix: Matrix, rows: Rows, select: Select, seed: int) -> Ints:
    """Drops a column that nearly repeats a better one."""
    order, columns = _shortlist(matrix, rows)
    repeats = np.abs(columns.T @ columns) > (0.95 if select.threshold is None else select.threshold)
    kept: list[int] = []
    for column in range(len(order)):
        if not repeats[column, kept].any():
            kept.append(column)
    return order[kept]


def _stepwise(matrix: Matrix, rows: Rows, select: Select, seed: int) -> Ints:
    """Forward least squares, on class indicators for classification, while the Bayesian criterion improves."""
    order, columns = _shortlist(matrix, rows)
    residual = np.eye(rows.task.width)[rows.y.astype(int)] if isinstance(rows.task, Classification) else rows.y[:, None]
    residual = residual - residual.mean(axis=0)
    kept: list[int] = []
    while len(kept) < (select.k or len(order)):
        lengths = (columns**2).sum(axis=0)
        gains = ((columns.T @ residual) ** 2).sum(axis=1) / np.where(lengths > 1e-9, lengths, np.inf)
        best, left = int(gains.argmax()), (residual**2).sum()
        if gains[best] <= (0 if select.k else left * (1 - len(rows) ** (-1 / len(rows)))):
            break
        kept.append(best)
        direction = columns[:, best] / np.sqrt(lengths[best])
        residual -= np.outer(direction, direction @ residual)
        columns -= np.outer(direction, direction @ columns)
    return order[kept]


def _l1(matrix: Matrix, rows: Rows, select: Select, seed: int) -> Ints:
    if isinstance(rows.task, Classification):
        model = LinearSVC(penalty="l1", C=0.1, random_state=seed)
    else:
        model = LassoCV(cv=min(3, len(rows)), alphas=20)
    model.fit(StandardScaler(with_mean=isinstance(matrix, np.ndarray)).fit_transform(matrix), rows.y)
    return _ranked(np.abs(np.atleast_2d(model.coef_)).sum(axis=0), select, 0)


def _importance(matrix: Matrix, rows: Rows, select: Select, seed: int) -> Ints:
    forest = ExtraTreesClassifier if isinstance(rows.task, Classification) else ExtraTreesRegressor
    model = forest(50, min_samples_leaf=max(1, len(rows) // 500), random_state=seed).fit(matrix, rows.y)
    return _ranked(model.feature_importances_, select, model.feature_importances_.mean())


METHODS: dict[str, Callable[[Matrix, Rows, Select, int], Ints]] = {
    "variance": _variance,
    "correlation": _correlation,
    "univariate": _univariate,
    "stepwise": _stepwise,
    "l1": _l1,
    "importance": _importance,
}
