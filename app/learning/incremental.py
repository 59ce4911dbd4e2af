"""Fits that go on from a version's own, over the features that it already has."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from app.errors import Failed
from app.inference.features import Features
from app.inference.predictors import Finish, Widening
from app.inference.scorers import Linear, Link, Network, Scorer, Stock
from app.inference.tasks import Classification
from app.learning.candidates import Candidate
from app.learning.catalogue.entry import Lesson
from app.learning.compiling import compile_estimator
from app.learning.estimators.resuming import descend, recount
from app.learning.fitting import FittedEstimator, estimator_of, lesson_of
from app.learning.preprocessing.prepare import Prepared
from app.learning.preprocessing.targets import for_estimator, row_weights
from app.learning.results import FitDetails
from app.learning.rows import Rows

BATCH_ROWS = 32


@dataclass(frozen=True)
class Start:
    """Where a version's fit ended. `finish` leads from its scorer to the task's outputs, before any calibration."""

    candidate: Candidate
    features: Features
    scorer: Scorer
    finish: Finish | None
    details: FitDetails
    rows_seen: int
    epochs: int

    def fit(self, rows: Rows, seed: int, threads: int) -> FittedEstimator:
        y, weights = for_estimator(rows, self.finish), row_weights(rows, self.candidate.preprocessing)
        prepared = Prepared(
            self.features, self.finish, self.features.transform(rows.values), y, weights, [], self.details
        )
        classes = len(self.finish.seen) if isinstance(self.finish, Widening) else rows.task.width
        classes *= isinstance(rows.task, Classification)
        layers = self.layers
        if classes and layers and layers[-1].link is Link.IDENTITY:
            raise Failed("not_updatable", "The version's rows taught it nothing, so there is no fit to go on from.")
        estimator = estimator_of(self.candidate, rows, seed)
        estimator = RESUMERS[self.candidate.algorithm](self, estimator, lesson_of(prepared), classes)
        return FittedEstimator(prepared, estimator, self.candidate.entry.tolerance)

    @property
    def layers(self) -> tuple[Linear, ...]:
        scorer = compile_estimator(self.scorer.estimator) if isinstance(self.scorer, Stock) else self.scorer
        return scorer.layers if isinstance(scorer, Network) else (scorer,) if isinstance(scorer, Linear) else ()


def _naive_bayes(start: Start, fresh: Any, lesson: Lesson, classes: int) -> Any:
    if isinstance(start.scorer, Stock):
        model = copy.deepcopy(start.scorer.estimator)
    else:
        model = recount(fresh, start.layers[0], np.array(start.details.class_totals))
    matrix = lesson.matrix
    if not start.candidate.entry.diet.negatives:  # A value below the least of training is scaled to below zero.
        matrix = (matrix + abs(matrix)) / 2
    return model.partial_fit(matrix, lesson.y, sample_weight=lesson.weights)


def _sgd(start: Start, descent: Any, lesson: Lesson, classes: int) -> Any:
    descent.resume(lambda model: descend(model, start.layers, lesson, classes, start.rows_seen, start.epochs), lesson)
    return descent


def _perceptron(start: Start, fresh: Any, lesson: Lesson, classes: int) -> Any:
    return descend(fresh.set_params(early_stopping=False), start.layers, lesson, classes, start.rows_seen, start.epochs)


def _network(start: Start, fresh: Any, lesson: Lesson, classes: int) -> Any:
    fresh.set_params(
        early_stopping=False,
        solver="adam" if fresh.solver == "lbfgs" else fresh.solver,  # L-BFGS cannot take a few steps and stop.
        batch_size=BATCH_ROWS if fresh.batch_size == "auto" else fresh.batch_size,
    )
    return descend(fresh, start.layers, lesson, classes, start.rows_seen, start.epochs)


RESUMERS: dict[str, Callable[[Start, Any, Lesson, int], Any]] = {
    "naive_bayes": _naive_bayes,
    "sgd": _sgd,
    "perceptron": _perceptron,
    "mlp": _network,
}
