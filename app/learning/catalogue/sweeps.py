"""Ways to score many values of one parameter from one fit. See `Sweep`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from app.arrays import Floats
from app.inference.scorers import Link, Matrix
from app.inference.scorers.stock import outputs_of
from app.learning.catalogue.entry import Fit as Fit

MOST_NEWTON_WEIGHTS = 500
COMPILED_ROWS = 6000  # From here on, compiling trees and running our kernel is quicker than LightGBM's own predict.


def warm_path(estimator: Any, fit: Fit, param: str, values: Sequence[Any], matrix: Matrix) -> Iterator[Floats]:
    for value in values:
        fit(estimator.set_params(warm_start=True, **{param: value}))
        yield outputs_of(estimator, matrix)


def logistic_path(estimator: Any, fit: Fit, param: str, values: Sequence[float], matrix: Matrix) -> Iterator[Floats]:
    from app.learning.estimators.newton_path import newton_path

    plain = estimator.solver == "auto" and estimator.fit_intercept and not estimator.l1_ratio
    if plain and fit.lesson.classes == 2 and fit.lesson.matrix.shape[1] <= MOST_NEWTON_WEIGHTS:
        return (scorer.score(matrix) for scorer in newton_path(fit.lesson, values))
    return warm_path(estimator, fit, "alpha", [1 / value for value in values], matrix)


def forest_sizes(estimator: Any, fit: Fit, param: str, values: Sequence[int], matrix: Matrix) -> Iterator[Floats]:
    fit(estimator.set_params(**{param: values[-1]}))
    narrow = matrix.astype(np.float32)
    total = np.zeros(1)
    for count, tree in enumerate(estimator.estimators_, 1):
        total = total + tree.tree_.predict(narrow)
        if count in values:
            yield total / count


def stages(estimator: Any, fit: Fit, param: str, values: Sequence[int], matrix: Matrix) -> Iterator[Floats]:
    """A fit that stopped early gives its last stage for every larger value."""
    fit(estimator.set_params(**{param: values[-1]}))
    staged = getattr(estimator, "staged_predict_proba", estimator.staged_predict)(matrix)
    waiting = list(values)
    for count, outputs in enumerate(staged, 1):
        if count == waiting[0]:
            del waiting[0]
            yield outputs.reshape(len(outputs), -1)
    yield from (outputs.reshape(len(outputs), -1) for _ in waiting)


def xgboost_rounds(estimator: Any, fit: Fit, param: str, values: Sequence[int], matrix: Matrix) -> Iterator[Floats]:
    fit(estimator.set_params(**{param: values[-1]}))
    predict = getattr(estimator, "predict_proba", estimator.predict)
    for value in values:
        yield predict(matrix, iteration_range=(0, value)).astype(np.float64).reshape(matrix.shape[0], -1)


def lightgbm_rounds(estimator: Any, fit: Fit, param: str, values: Sequence[int], matrix: Matrix) -> Iterator[Floats]:
    fit(estimator.set_params(**{param: values[-1]}))
    booster, sums = estimator.booster_, np.zeros(1)
    links = {"binary": Link.LOGISTIC, "multiclass": Link.SOFTMAX, "poisson": Link.EXP, "tweedie": Link.EXP}
    for start, end in zip([0, *values], values, strict=False):
        if start < booster.current_iteration():
            sums = sums + _lightgbm_sums(estimator, matrix, start, end - start)
        yield links.get(estimator.objective_, Link.IDENTITY).apply(sums.copy())


def _lightgbm_sums(estimator: Any, matrix: Matrix, start: int, rounds: int) -> Floats:
    from app.learning.compiling.boosters import lightgbm

    if matrix.shape[0] >= COMPILED_ROWS and (trees := lightgbm(estimator, start, rounds)):
        return replace(trees, link=Link.IDENTITY).score(matrix)
    sums: Floats = estimator.booster_.predict(matrix, start, rounds, raw_score=True, num_threads=estimator.n_jobs)
    return sums.reshape(len(sums), -1)
