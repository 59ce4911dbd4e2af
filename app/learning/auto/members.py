"""One candidate of `auto`, fitted on each fold, compiled, and timed."""

import time
import timeit
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from app.arrays import Floats
from app.inference.predictors import Blend, Finish, Finished, Predictor
from app.learning.candidates import Candidate
from app.learning.fitting import FittedEstimator, fit_prepared, lesson_of
from app.learning.folds import FoldResult, fold_result, parts_of
from app.learning.preprocessing.prepare import prepare
from app.learning.preprocessing.targets import for_estimator
from app.learning.problem import Problem
from app.learning.progress import Trial
from app.learning.publishing import probe_values
from app.learning.rows import sample

# The parameter that early stopping settles, by algorithm.
ROUNDS = {"lightgbm": "n_estimators", "catboost": "iterations", "averaged_network": "epochs"}
TIMED_ROWS = 128


@dataclass(frozen=True)
class Plan:
    """`seconds` is for each fit. A candidate that gains nothing from bagging is served by one fit on all rows."""

    family: str
    candidate: Candidate
    seconds: float
    most_rows: int
    bagged: bool


@dataclass(frozen=True)
class Model:
    """A compiled fit, with what it costs to serve a lone row and a row of a batch."""

    predictor: Predictor
    row_seconds: float
    batch_seconds: float


@dataclass(frozen=True)
class FoldFit:
    result: FoldResult
    rounds: int
    model: Model | None


@dataclass(eq=False)
class Member:
    """`outputs` are out of fold, after `finish`. `models` are those that could serve, in order of preference."""

    plan: Plan
    trial: Trial
    outputs: Floats
    finish: Finish | None
    rounds: int
    fit_seconds: float
    models: list[Model] = field(default_factory=list)

    @property
    def settled(self) -> Candidate:
        """The candidate with the number of rounds that its folds stopped at."""
        candidate = self.plan.candidate
        name = ROUNDS.get(candidate.algorithm)
        return replace(candidate, params=candidate.params | {name: self.rounds}) if name else candidate


def finished(predictor: Predictor, finish: Finish | None) -> Predictor:
    return Finished(predictor, finish) if finish else predictor


def blended(predictors: list[Predictor], weights: Floats) -> Predictor:
    return predictors[0] if len(predictors) == 1 else Blend(tuple(predictors), weights / weights.sum())


def fit_fold(shared: Callable[[], Problem], number: int, plan: Plan, seed: int, keep: bool) -> FoldFit:
    started, problem = time.monotonic(), shared()
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        rows, asked, train_y = parts_of(problem, number, plan.most_rows)
        prepared = prepare(rows, plan.candidate.preprocessing, plan.candidate.entry.diet, seed)
        checked = problem.train.take(problem.folds[number].check)
        watched = prepared.features.transform(checked.values), for_estimator(checked, prepared.finish)
        # However long preparing took, learning gets a fair part of the time.
        deadline = max(started + plan.seconds, time.monotonic() + plan.seconds / 2)
        lesson = replace(lesson_of(prepared), watched=watched, deadline=deadline)
        fitted = fit_prepared(plan.candidate, rows, prepared, lesson, seed)
        model = _compiled(fitted, problem) if keep else None
        outputs = (model.predictor if model else fitted).predict(asked)
    rounds = getattr(fitted.estimator, "best_iteration_", None) or 1
    return FoldFit(fold_result(outputs, train_y, time.monotonic() - started), rounds, model)


def fit_whole(shared: Callable[[], Problem], candidate: Candidate, most_rows: int, seed: int) -> Model:
    problem = shared()
    rows = problem.train.take(sample(np.arange(len(problem.train)), most_rows, seed))
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        prepared = prepare(rows, candidate.preprocessing, candidate.entry.diet, seed)
        return _compiled(fit_prepared(candidate, rows, prepared, lesson_of(prepared), seed), problem)


def _compiled(fitted: FittedEstimator, problem: Problem) -> Model:
    probes = probe_values(problem.train, problem.train)
    predictor = fitted.compile(probes)
    batch = probes.take(np.arange(TIMED_ROWS) % len(probes))
    rows = iter([probes.take(slice(n, n + 1)) for n in range(5)])
    row_seconds = sorted(timeit.repeat(lambda: predictor.predict(next(rows)), number=1, repeat=5))[1]
    return Model(
        predictor, row_seconds, min(timeit.repeat(lambda: predictor.predict(batch), number=1, repeat=2)) / TIMED_ROWS
    )
