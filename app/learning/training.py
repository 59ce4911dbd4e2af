"""A table and a recipe to a measured version: split, choose, fit, publish."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from app.inference.bundle import Provenance, installed_libraries
from app.inference.encoder import Encoder
from app.inference.tasks import Classification
from app.learning.auto import DEFAULT_BUDGET_SECONDS, auto, with_affordable_folds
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
from app.learning.publishing import Draft, publish
from app.learning.recipe import CrossValidation, Recipe, Split
from app.learning.results import Card, Predictions, RowCounts, Trained, VersionMetrics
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


def train(
    load: Callable[[], Table],
    recipe: Recipe,
    runner: Runner,
    monitor: Monitor,
    limits: Limits,
    dataset_hash: str,
    encoder: Encoder | None = None,
) -> list[Trained]:
    """The measured version and, with `refit`, one fitted on all rows. `encoder` is for a recipe that embeds texts."""
    clock = Clock(recipe.time_budget_seconds or (DEFAULT_BUDGET_SECONDS if recipe.algorithm == AUTO else math.inf))
    monitor.on_progress(Progress(0, 1, "Reading the table" + " and embedding its texts" * bool(encoder)))
    pretrained = runner.share(encoder) if encoder else None
    loading = runner.submit(partial(_load_problem, load, recipe, limits, pretrained), runner.slots if encoder else 1)
    patience = clock.left if encoder and recipe.time_budget_seconds else math.inf
    problem = _with_needed_folds(within(runner, loading, patience, "embedding the texts"), recipe)
    if encoder and not recipe.time_budget_seconds:  # Or many texts would leave `auto` none of its usual time.
        clock = Clock(clock.budget_seconds)
    if recipe.algorithm == AUTO:
        problem = with_affordable_folds(problem, recipe, clock.budget_seconds * runner.slots)
    study = Study(problem, runner.share(problem), Judge.of(problem, recipe), runner, monitor, clock)
    choice = _choose(study, recipe, limits)
    draft = _draft(study, recipe, choice, Provenance(recipe.model_dump_json(), dataset_hash, installed_libraries()))
    if names_embedding([choice.params, choice.preprocessing]):
        draft = replace(draft, pretrained=pretrained)
    fits = len(choice.trials) * len(problem.folds)
    monitor.on_progress(Progress(fits, fits + 1, "Fitting and checking the final model"))
    threads = runner.slots if len(problem.train) >= THREADED_ROWS else 1
    futures = [runner.submit(partial(publish, study.shared, draft, threads), threads)]
    if recipe.refit:
        everything = partial(_load_problem, load, _on_all_rows(recipe, problem), limits, pretrained, study.shared)
        futures.append(runner.submit(partial(publish, everything, _refitted(draft, choice), threads), threads))
    # Failing now would waste the whole search, so a final fit that is known to end may run somewhat over.
    grace = math.inf if choice.members else GRACE_SECONDS + 4 * len(futures) * choice.fit_seconds
    return [within(runner, future, max(clock.left, 0) + grace, "fitting the final model") for future in futures]


def _load_problem(
    load: Callable[[], Table],
    recipe: Recipe,
    limits: Limits,
    pretrained: Pretrained | None,
    earlier: Callable[[], Problem] | None = None,
) -> Problem:
    return with_texts_embedded(build_problem(load(), recipe, limits), pretrained, earlier() if earlier else None)


def _with_needed_folds(problem: Problem, recipe: Recipe) -> Problem:
    task = problem.train.task
    if problem.folds or not isinstance(task, Classification):
        return problem
    share, metric = (problem.train.y == task.positive).mean(), Judge.of(problem, recipe).metric
    chooses_threshold = task.positive is not None and needs_predictions(recipe.threshold, metric, share)
    entry = Candidate.of(recipe.algorithm, task.name, recipe.params, recipe.preprocessing).entry
    if not chooses_threshold and not entry.calibrate:
        return problem
    notice = Notice(
        "cross_validated", "The threshold or the calibration needs out-of-fold predictions, so folds were run."
    )
    return replace(problem.with_folds(CrossValidation()), notices=(*problem.notices, notice))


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
        target=recipe.target,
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
    parts = np.repeat(np.arange(len(problem.folds)), [len(fold.check) for fold in problem.folds])
    outputs = choice.cv.outputs if choice.cv else np.empty((0, task.width))
    cv = Predictions(problem.train_numbers[problem.checked], parts, judge.y, outputs)
    return Draft(choice.fit, choice.policy, card, cv, provenance, choice.trials)


def _on_all_rows(recipe: Recipe, problem: Problem) -> Recipe:
    changes = {
        "task": problem.train.task.name,
        "features": list(problem.train.signature.names),
        "split": Split(test_size=0, group=recipe.split.group),
        "cv": CrossValidation(method="none"),
    }
    return recipe.model_copy(update=changes)


def _refitted(draft: Draft, choice: Choice) -> Draft:
    notice = Notice("refit", "Fitted on all rows, so it has no test scores of its own: see the measured version's.")
    return replace(draft, fit=choice.refit, card=replace(draft.card, notices=(*draft.card.notices, notice)))
