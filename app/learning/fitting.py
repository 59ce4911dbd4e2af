"""Fits a candidate on rows, and compiles the result."""

import logging
import pkgutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from scipy.sparse import csr_array
from sklearn.dummy import DummyClassifier, DummyRegressor

from app.arrays import Floats
from app.inference.bundle import agree
from app.inference.predictors import Finished, Pipeline, Predictor
from app.inference.scorers import Matrix, Scorer, Stock
from app.inference.scorers.stock import outputs_of
from app.inference.values import Values
from app.learning.candidates import Candidate
from app.learning.catalogue.entry import Algorithm, Fit, Lesson, plain_fit
from app.learning.compiling import compile_estimator, split_points
from app.learning.estimators.base import Composed
from app.learning.metrics import defined
from app.learning.preprocessing.prepare import Prepared, prepare
from app.learning.results import FitDetails
from app.learning.rows import Rows, sample

PROBED_SPLITS = 200
SPARSE_SHARE = 0.2
log = logging.getLogger(__name__)


class Fitted(Protocol):
    """A fit as its own library holds it."""

    @property
    def tolerance(self) -> float: ...

    @property
    def details(self) -> FitDetails: ...

    def predict(self, values: Values) -> Floats: ...

    def compile(self, probes: Values) -> Predictor:
        """A predictor that has been seen to give the same outputs on the probes."""


@dataclass(frozen=True)
class FittedEstimator:
    prepared: Prepared
    estimator: Any
    tolerance: float

    @property
    def details(self) -> FitDetails:
        """Histogram boosting gives its losses negated. A booster's `oob_score_` is a loss, not a score."""
        known = vars(self.estimator)
        losses = known.get("loss_curve_", np.abs(known.get("train_score_", ())))
        validation = known.get("validation_scores_") or np.abs(known.get("validation_score_", ()))
        counted = zip(known["class_count_"], known["feature_count_"], strict=True) if "feature_count_" in known else ()
        return replace(
            self.prepared.details,
            class_totals=tuple((float(rows), float(features.sum())) for rows, features in counted),
            loss_curve=tuple(map(float, losses)),
            validation_curve=tuple(map(float, validation)),
            out_of_bag_score=defined(known["oob_score_"]) if known.get("oob_score") else None,
        )

    def predict(self, values: Values) -> Floats:
        return _finished(self.prepared, outputs_of(self.estimator, self.prepared.features.transform(values)))

    def compile(self, probes: Values) -> Predictor:
        scorer = self.estimator.scorer_ if isinstance(self.estimator, Composed) else self._checked_scorer(probes)
        pipeline = Pipeline(self.prepared.features, scorer)
        return Finished(pipeline, self.prepared.finish) if self.prepared.finish else pipeline

    def _checked_scorer(self, probes: Values) -> Scorer:
        """An estimator so ill-conditioned that the order of additions shows is served by its own library."""
        scorer = compile_estimator(self.estimator)
        if isinstance(scorer, Stock):
            return scorer
        matrix = _with_split_points(self.prepared.features.transform(probes), scorer)
        if agree(scorer.score(matrix), outputs_of(self.estimator, matrix), self.tolerance):
            return scorer
        log.warning("%s disagrees with its compiled form, and stays as it is", type(self.estimator).__name__)
        return Stock.of(self.estimator)


@dataclass(frozen=True)
class Compiled:
    """A fit that is served as it is: it has no library's form, or its parts have each been checked against theirs."""

    predictor: Predictor
    tolerance: float = 1e-12
    details: FitDetails = field(default_factory=FitDetails)

    def predict(self, values: Values) -> Floats:
        return self.predictor.predict(values)

    def compile(self, probes: Values) -> Predictor:
        return self.predictor

    def as_fit(self, rows: Rows, seed: int, threads: int) -> Compiled:
        return self


def fit(candidate: Candidate, rows: Rows, seed: int, threads: int = 1) -> Fitted:
    if candidate.takes_rows:
        fitted: Fitted = _maker(candidate, rows)(candidate, rows, seed, threads)
        return fitted
    prepared = prepare(rows, candidate.preprocessing, candidate.entry.diet, seed)
    return fit_prepared(candidate, rows, prepared, lesson_of(prepared), seed, threads)


def fit_prepared(
    candidate: Candidate, rows: Rows, prepared: Prepared, lesson: Lesson, seed: int, threads: int = 1
) -> FittedEstimator:
    if _teaches_nothing(lesson):
        plain_fit(constant := DummyClassifier() if lesson.classes else DummyRegressor(), lesson)
        return FittedEstimator(prepared, constant, candidate.entry.tolerance)
    estimator = estimator_of(candidate, rows, seed, threads)
    _fit_of(candidate.entry, lesson)(estimator)
    return FittedEstimator(prepared, estimator, candidate.entry.tolerance)


def family_outputs(
    family: Sequence[Candidate], rows: Rows, prepared: Prepared, matrix: Matrix, seed: int
) -> Iterator[Floats]:
    """The matrix's outputs under each of some candidates that differ only in their algorithm's swept parameter."""
    entry, lesson = family[0].entry, lesson_of(prepared)
    if entry.sweep is None or len(family) == 1 or _teaches_nothing(lesson):
        each = (outputs_of(fit_prepared(one, rows, prepared, lesson, seed).estimator, matrix) for one in family)
        return (_finished(prepared, outputs) for outputs in each)
    estimator, values = estimator_of(family[0], rows, seed), [one.params[entry.sweep.param] for one in family]
    swept = entry.sweep.run(estimator, _fit_of(entry, lesson), entry.sweep.param, values, matrix)
    return (_finished(prepared, outputs) for outputs in swept)


def lesson_of(prepared: Prepared) -> Lesson:
    return Lesson(prepared.matrix, prepared.y, prepared.weights, prepared.native)


def estimator_of(candidate: Candidate, rows: Rows, seed: int, threads: int = 1) -> Any:
    estimator = _maker(candidate, rows)(**candidate.params)
    names = estimator.get_params()
    settings = {name: seed for name in names if name.endswith("random_state")}
    if "n_estimators" in names and "n_jobs" in names:
        settings["n_jobs"] = threads
    return estimator.set_params(**settings)


def _fit_of(entry: Algorithm, lesson: Lesson) -> Fit:
    matrix = lesson.matrix
    if entry.compress and isinstance(matrix, np.ndarray):
        filled = matrix != 0
        if np.count_nonzero(filled) < SPARSE_SHARE * matrix.size:
            cells = np.flatnonzero(filled)  # Several times quicker than SciPy's own way from a dense matrix.
            starts = np.searchsorted(cells, np.arange(0, matrix.size + 1, matrix.shape[1])).astype(np.int32)
            columns = (cells % matrix.shape[1]).astype(np.int32)
            lesson = replace(lesson, matrix=csr_array((matrix.take(cells), columns, starts), matrix.shape))
    return Fit(entry.fit, lesson)


def _maker(candidate: Candidate, rows: Rows) -> Any:
    make = candidate.entry.estimators[rows.task.name]
    return pkgutil.resolve_name(make) if isinstance(make, str) else make


def _teaches_nothing(lesson: Lesson) -> bool:
    """All labels are alike, or all rows, as can happen in a small fold. Many estimators refuse that."""
    if np.ptp(lesson.y) == 0:
        return True
    matrix = lesson.matrix
    return isinstance(matrix, np.ndarray) and all(np.array_equal(matrix[0], row, equal_nan=True) for row in matrix[1:])


def _finished(prepared: Prepared, outputs: Floats) -> Floats:
    return prepared.finish.apply(outputs) if prepared.finish else outputs


def _with_split_points(matrix: Matrix, scorer: Scorer) -> Matrix:
    """Adds rows with a value on a split's threshold, and just either side of it."""
    features, thresholds = split_points(scorer)
    if not len(features) or not isinstance(matrix, np.ndarray):
        return matrix
    chosen = sample(np.arange(len(features)), PROBED_SPLITS, 0)
    on = thresholds[chosen]
    added = matrix[np.arange(3 * len(chosen)) % len(matrix)]
    beside = np.concatenate([on, np.nextafter(on, -np.inf), np.nextafter(on, np.inf)])
    added[np.arange(len(added)), np.tile(features[chosen], 3)] = beside
    return np.vstack([matrix, added])
