"""How a candidate does on more and more rows, and how its error divides into bias and variance."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from app.arrays import Floats, Ints
from app.errors import Failed, Invalid
from app.inference.encoder import Encoder
from app.inference.tasks import Classification, Task
from app.learning.candidates import Candidate
from app.learning.embedding import Pretrained, with_texts_embedded
from app.learning.fitting import fit
from app.learning.metrics import Metric, defined, metric_named
from app.learning.options import Preprocessing
from app.learning.problem import build_problem
from app.learning.progress import Monitor, Progress
from app.learning.recipe import CrossValidation, Recipe
from app.learning.reports.diagnosis import MORE_FLEXIBLE, SQUARED_ERROR, ideal_outputs
from app.learning.reports.shapes import Finding
from app.learning.reports.version_shapes import BiasVariance, LearningCurve, LearningPoint
from app.learning.results import Card, Member
from app.learning.rows import Rows, sample
from app.learning.runner import Runner
from app.learning.splits import Fold, deal
from app.limits import Limits
from app.tables.table import Table

TENTHS = (1, 2, 4, 7, 10)
FOLDS = 5
RESAMPLES = 10
MOST_SCORED = 10_000
NOTABLE_GAIN = 0.03
NOTABLE_VARIANCE = 0.2


@dataclass(frozen=True)
class _Fit:
    rows: int
    train: float
    y: Floats
    outputs: Floats


@dataclass(frozen=True)
class _Fitter:
    """`task` has the version's threshold."""

    rows: Callable[[], Rows]
    task: Task
    candidate: Candidate
    metric: Metric
    seed: int

    def on_share(self, fold: Fold, tenths: int) -> _Fit:
        """Smaller shares lie within larger ones, and keep the classes' shares and the groups."""
        rows = self.rows().take(fold.fit(len(self.rows())))
        return self._fit(rows.take(np.flatnonzero(deal(rows, 10, self.seed) < tenths)), fold)

    def on_resample(self, fold: Fold, draw: int) -> _Fit:
        rows = self.rows()
        available = fold.fit(len(rows))
        drawn: Ints = np.sort(np.random.default_rng([self.seed, draw]).choice(available, len(available)))
        return self._fit(replace(rows.take(drawn), groups=drawn if rows.groups is None else rows.groups[drawn]), fold)

    def _fit(self, rows: Rows, fold: Fold) -> _Fit:
        fitted = fit(self.candidate, rows, self.seed)
        seen = rows.take(sample(np.arange(len(rows)), MOST_SCORED, self.seed))
        unseen = self.rows().take(sample(fold.check, MOST_SCORED, self.seed))
        train = self.metric(self.task, seen.y, fitted.predict(seen.values))
        return _Fit(len(rows), train, unseen.y, fitted.predict(unseen.values))


def learning_curve_of(
    load: Callable[[], Table],
    recipe: Recipe,
    card: Card,
    runner: Runner,
    monitor: Monitor,
    limits: Limits,
    encoder: Encoder | None = None,
) -> LearningCurve:
    """The test rows take no part. A size at which any fit fails, as on too few rows, is left out."""
    reading = partial(_rows_and_folds, load, recipe, limits, runner.share(encoder) if encoder else None)
    rows, folds = runner.submit(reading, runner.slots if encoder else 1).result()
    task, metric, candidate = rows.task, metric_named(card.metric, card.task), _candidate(card)
    if isinstance(task, Classification) and card.threshold is not None:
        task = replace(task, threshold=card.threshold)
    fitter = _Fitter(runner.share(rows), task, candidate, metric, recipe.seed)
    sizes = [[runner.submit(partial(fitter.on_share, fold, tenths)) for fold in folds] for tenths in TENTHS]
    resamples = [runner.submit(partial(fitter.on_resample, folds[-1], draw)) for draw in range(RESAMPLES)]
    futures = [future for batch in (*sizes, resamples) for future in batch]
    for done, future in enumerate(futures):
        monitor.on_progress(Progress(done, len(futures), "Fitting on parts of the rows"))
        future.exception()
    complete = [fits for batch in sizes if len(fits := _succeeded(batch)) == len(batch)]
    if not complete:
        cause = next(error for future in sizes[-1] if (error := future.exception()))
        raise Failed("fit_failed", f"No size of the learning curve could be fitted: {cause}")
    points = {(point := _point(fits, task, metric)).rows: point for fits in complete}
    split = _bias_variance(_succeeded(resamples), task)
    diagnosis = _diagnosis([_squared_error(fits, task) for fits in complete], split)
    return LearningCurve(
        algorithm=candidate.algorithm,
        metric=metric.name,
        points=list(points.values()),
        bias_variance=split,
        diagnosis=diagnosis,
    )


def _rows_and_folds(
    load: Callable[[], Table], recipe: Recipe, limits: Limits, pretrained: Pretrained | None
) -> tuple[Rows, tuple[Fold, ...]]:
    problem = build_problem(load(), recipe.model_copy(update={"cv": CrossValidation(folds=FOLDS)}), limits)
    if not problem.folds:
        raise Invalid("too_few_rows", "The version has too few training rows or groups for a learning curve.")
    return with_texts_embedded(problem, pretrained).train, problem.folds


def _candidate(card: Card) -> Candidate:
    chosen: Member | Card = max(card.members, key=lambda member: member.weight) if card.members else card
    return Candidate.of(chosen.algorithm, card.task, chosen.params, Preprocessing.model_validate(chosen.preprocessing))


def _succeeded(futures: Iterable[Future[_Fit]]) -> list[_Fit]:
    """`Abandoned` is no Exception, so a cancelled job ends here."""
    return [future.result() for future in futures if not isinstance(future.exception(), Exception)]


def _pooled(fits: Sequence[_Fit]) -> tuple[Floats, Floats]:
    return np.concatenate([one.y for one in fits]), np.vstack([one.outputs for one in fits])


def _squared_error(fits: Sequence[_Fit], task: Task) -> float:
    return SQUARED_ERROR[task.name](task, *_pooled(fits))


def _point(fits: Sequence[_Fit], task: Task, metric: Metric) -> LearningPoint:
    each = [metric(task, one.y, one.outputs) for one in fits]
    return LearningPoint(
        rows=round(np.mean([one.rows for one in fits])),
        train=defined(float(np.mean([one.train for one in fits]))),
        validation=defined(metric(task, *_pooled(fits))),
        std_error=defined(np.std(each, ddof=1) / np.sqrt(len(each))) if len(each) > 1 else None,
    )


def _bias_variance(fits: Sequence[_Fit], task: Task) -> BiasVariance | None:
    if len(fits) < 2:
        return None
    outputs, half = np.array([one.outputs for one in fits]), 0.5 if task.width == 2 else 1
    error = half * ((outputs - ideal_outputs(task, fits[0].y)) ** 2).sum(axis=2).mean()
    variance = min(half * outputs.var(axis=0, ddof=1).sum(axis=1).mean(), error)
    return BiasVariance(bias_squared=error - variance, variance=variance, fits=len(fits))


def _diagnosis(errors: Sequence[float], split: BiasVariance | None) -> Finding:
    total = split.variance + split.bias_squared if split else 0
    share = split.variance / total if split and total else 0
    parts = f" Variance is {share:.0%} of the squared error; the rest is bias and noise." if total else ""
    if share > NOTABLE_VARIANCE:
        message = f"The model changes much with the rows that it happens to get.{parts}"
        return Finding(code="high_variance", message=message, advice="Add rows, or try a simpler model or a forest.")
    if len(errors) > 1 and errors[-1] < (1 - NOTABLE_GAIN) * errors[-2]:
        message = f"The error was still falling when the rows ran out.{parts}"
        return Finding(code="still_learning", message=message, advice="More rows should help.")
    message = f"The error has levelled off, so more rows alone will help little.{parts}"
    return Finding(code="levelled_off", message=message, advice=f"{MORE_FLEXIBLE} If none helps, add better columns.")
