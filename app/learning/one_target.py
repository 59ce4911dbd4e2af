"""The steps that every target takes: settle its folds, choose a model, and publish it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from app.inference.bundle import Provenance
from app.inference.tasks import Classification, Tagging
from app.learning.auto import auto, with_affordable_folds
from app.learning.candidates import Candidate
from app.learning.catalogue import AUTO
from app.learning.clock import Clock
from app.learning.embedding import Pretrained, with_texts_embedded
from app.learning.fitting import fit
from app.learning.judging import Judge, Policy
from app.learning.options import names_embedding
from app.learning.pool_effect import effect_notice, pool_effect
from app.learning.problem import Problem, build_problem
from app.learning.progress import Monitor, Progress
from app.learning.publishing import Draft, out_of_fold, publish
from app.learning.recipe import CrossValidation, Recipe, Split
from app.learning.results import Card, RowCounts, Trained, VersionMetrics
from app.learning.runner import Runner
from app.learning.search import candidate_of, search
from app.learning.study import Choice, Study, within
from app.learning.thresholds import needs_predictions, threshold_notices
from app.limits import Limits
from app.notices import Notice
from app.tables.table import Table

# Below this, threads cost a fit more than they give.
THREADED_ROWS = 10_000
GRACE_SECONDS = 1.5


@dataclass(frozen=True)
class Job:
    """What all of a job's targets share."""

    load: Callable[[], Table]
    runner: Runner
    limits: Limits
    provenance: Provenance
    pretrained: Pretrained | None


def train_one(job: Job, problem: Problem, recipe: Recipe, monitor: Monitor, clock: Clock) -> list[Trained]:
    runner = job.runner
    problem = with_suitable_folds(problem, recipe, needs_folds(problem, recipe), clock.budget_seconds * runner.slots)
    study = Study(problem, runner.share(problem), Judge.of(problem, recipe), runner, monitor, clock)
    everything = partial(load_problem, job.load, on_all_rows(recipe, problem), job.limits, job.pretrained, study.shared)
    return choose_and_publish(job, study, recipe, everything)[0]


def choose_and_publish(
    job: Job, study: Study, recipe: Recipe, everything: Callable[[], Problem]
) -> tuple[list[Trained], Choice]:
    """`everything` gives all the rows, for a refit."""
    problem, runner, monitor, clock, pretrained = study.problem, job.runner, study.monitor, study.clock, job.pretrained
    choice = _choose(study, recipe, job.limits)
    draft = _draft(study, recipe, choice, job.provenance)
    if names_embedding([choice.params, choice.preprocessing]):
        draft = replace(draft, pretrained=pretrained)
    fits = len(choice.trials) * len(problem.folds)
    monitor.on_progress(Progress(fits, fits + 1, "Fitting and checking the final model"))
    threads = runner.slots if len(problem.train) >= THREADED_ROWS else 1
    futures = [runner.submit(partial(publish, study.shared, draft, threads), threads)]
    if recipe.refit:
        futures.append(runner.submit(partial(publish, everything, _refitted(draft, choice), threads), threads))
    # Failing now would waste the whole search, so a final fit that is known to end may run somewhat over.
    grace = math.inf if choice.members else GRACE_SECONDS + 4 * len(futures) * choice.fit_seconds
    return [within(runner, future, max(clock.left, 0) + grace, "fitting the final model") for future in futures], choice


def load_problem(
    load: Callable[[], Table],
    recipe: Recipe,
    limits: Limits,
    pretrained: Pretrained | None,
    earlier: Callable[[], Problem] | None = None,
) -> Problem:
    return with_texts_embedded(build_problem(load(), recipe, limits), pretrained, earlier() if earlier else None)


def needs_folds(problem: Problem, recipe: Recipe) -> bool:
    task = problem.train.task
    if problem.folds or not isinstance(task, Classification):
        return False
    share, metric = (problem.train.y == task.positive).mean(), Judge.of(problem, recipe).metric
    chooses_threshold = task.positive is not None and needs_predictions(recipe.threshold, metric, share)
    entry = Candidate.of(recipe.algorithm, task.name, recipe.params, recipe.preprocessing).entry
    return chooses_threshold or entry.calibrate


def with_suitable_folds(problem: Problem, recipe: Recipe, needed: bool, core_seconds: float) -> Problem:
    if needed:
        message = "The threshold or the calibration needs out-of-fold predictions, so folds were run."
        notices = (*problem.notices, Notice("cross_validated", message))
        problem = replace(problem.with_folds(CrossValidation()), notices=notices)
    return with_affordable_folds(problem, recipe, core_seconds) if recipe.algorithm == AUTO else problem


def on_all_rows(recipe: Recipe, problem: Problem) -> Recipe:
    task = problem.train.task
    names = problem.train.signature.names
    changes = {
        "task": task.name if isinstance(recipe.target, str) else recipe.task,
        "features": [name for name in names if not (isinstance(task, Tagging) and name == task.sequence)],
        "split": Split(test_size=0, group=recipe.split.group),
        "cv": CrossValidation(method="none"),
    }
    return recipe.model_copy(update=changes)


def _choose(study: Study, recipe: Recipe, limits: Limits) -> Choice:
    if recipe.algorithm == AUTO:
        return auto(study, recipe)
    if study.problem.folds:
        return search(study, recipe, limits)
    candidate, task = candidate_of(recipe, study, {}), study.judge.task
    if isinstance(task, Classification) and isinstance(recipe.threshold, float):
        task = replace(task, threshold=recipe.threshold)
    fitter = partial(fit, candidate)
    return Choice(
        candidate.algorithm, candidate.params, candidate.preprocessing.shown(), fitter, fitter, Policy(task), None
    )


def _draft(study: Study, recipe: Recipe, choice: Choice, provenance: Provenance) -> Draft:
    problem, judge, task = study.problem, study.judge, choice.policy.task
    binary = task if isinstance(task, Classification) and task.positive is not None else None
    notices = problem.notices
    if binary and choice.cv:
        notices += tuple(threshold_notices(binary, judge.y, choice.cv.outputs, recipe.threshold, judge.metric))
    if effect := pool_effect(study, choice):
        notices += (effect_notice(effect, judge.metric.name, problem.unlabelled),)
    card = Card(
        task=task.name,
        target=task.target.name,
        algorithm=choice.algorithm,
        params=choice.params,
        preprocessing=choice.preprocessing,
        signature=(),
        classes=task.classes if isinstance(task, Classification) else None,
        positive_label=binary.classes[binary.positive or 0] if binary else None,
        threshold=binary.threshold if binary else None,
        metric=judge.metric.name,
        metrics=VersionMetrics({}, judge.scores(choice.cv) if choice.cv else {}, {}, {}),
        rows=RowCounts(0, 0, 0),
        notices=notices,
        members=choice.members,
        best_simple=choice.best_simple,
        self_training=effect,
    )
    outputs = choice.cv.outputs if choice.cv else np.empty((0, task.width))
    return Draft(choice.fit, choice.policy, card, out_of_fold(problem, outputs), provenance, choice.trials)


def _refitted(draft: Draft, choice: Choice) -> Draft:
    notice = Notice("refit", "Fitted on all rows, so it has no test scores of its own: see the measured version's.")
    return replace(draft, fit=choice.refit, card=replace(draft.card, notices=(*draft.card.notices, notice)))
