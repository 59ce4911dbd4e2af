"""A table and a recipe to a measured version: split, choose, fit, publish."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from app.errors import Failed
from app.inference.bundle import Provenance, installed_libraries
from app.inference.encoder import Encoder
from app.inference.tasks import Classification, Tagging
from app.learning.auto import DEFAULT_BUDGET_SECONDS, auto, with_affordable_folds
from app.learning.candidates import Candidate
from app.learning.catalogue import AUTO
from app.learning.clock import Clock
from app.learning.embedding import Pretrained, with_texts_embedded
from app.learning.fitting import fit
from app.learning.joint.joining import join
from app.learning.joint.problems import JointProblem, build_joint_problem
from app.learning.joint.turns import Turn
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
USUAL_SECONDS_A_TARGET = 10


@dataclass(frozen=True)
class _Job:
    """What all of a job's targets share."""

    load: Callable[[], Table]
    runner: Runner
    limits: Limits
    provenance: Provenance
    pretrained: Pretrained | None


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
    usual = max(DEFAULT_BUDGET_SECONDS, USUAL_SECONDS_A_TARGET * len(recipe.targets))
    clock = Clock(recipe.time_budget_seconds or (usual if recipe.algorithm == AUTO else math.inf))
    monitor.on_progress(Progress(0, 1, "Reading the table" + " and embedding its texts" * bool(encoder)))
    pretrained = runner.share(encoder) if encoder else None
    job = _Job(
        load, runner, limits, Provenance(recipe.model_dump_json(), dataset_hash, installed_libraries()), pretrained
    )
    loader = _load_problem if isinstance(recipe.target, str) else _load_joint_problem
    loaded = runner.submit(partial(loader, load, recipe, limits, pretrained), runner.slots if encoder else 1).result()
    if encoder and not recipe.time_budget_seconds:  # Or many texts would leave `auto` none of its usual time.
        clock = Clock(clock.budget_seconds)
    if isinstance(loaded, JointProblem):
        return _of_several_targets(job, loaded, recipe, monitor, clock)
    assert isinstance(loaded, Problem)
    problem = _with_suitable_folds(loaded, recipe, _needs_folds(loaded, recipe), clock.budget_seconds * runner.slots)
    study = Study(problem, runner.share(problem), Judge.of(problem, recipe), runner, monitor, clock)
    everything = partial(_load_problem, load, _on_all_rows(recipe, problem), limits, pretrained, study.shared)
    return _of_one_target(job, study, recipe, everything)[0]


def _of_several_targets(
    job: _Job, joint: JointProblem, recipe: Recipe, monitor: Monitor, clock: Clock
) -> list[Trained]:
    """Each in turn has an equal share of the time that is left."""
    runner, count, recipes = job.runner, len(joint.tasks), list(map(recipe.of_target, recipe.targets))
    needed = not joint.whole.folds and any(_needs_folds(joint.of(place), own) for place, own in enumerate(recipes))
    joint = replace(
        joint, whole=_with_suitable_folds(joint.whole, recipe, needed, clock.budget_seconds / count * runner.slots)
    )
    shared = [runner.share(joint)]
    if recipe.refit:
        all_rows = partial(
            _load_joint_problem, job.load, _on_all_rows(recipe, joint.whole), job.limits, job.pretrained, shared[0]
        )
        shared.append(runner.share(runner.submit(all_rows).result()))
    versions, decided, trials = [], [], 0
    for place, own in enumerate(recipes):
        problem, turn = joint.of(place), Turn(monitor, recipe.targets[place], place, count, trials)
        share = Clock(max(clock.left / (count - place), clock.budget_seconds / count / 2))
        study = Study(problem, runner.share(problem), Judge.of(problem, own), runner, turn.monitor, share)
        try:
            trained, choice = _of_one_target(job, study, own, partial(_problem_of, shared[-1], place))
        except Failed as error:
            raise Failed(error.code, f"For {own.target!r}: {error}") from error
        versions.append(trained)
        decided.append(choice.cv.decided if choice.cv else np.empty((0, problem.train.task.width)))
        trials += max((trial.number for trial in choice.trials), default=0)
    joined = [
        runner.submit(partial(join, rows, recipe, parts, decided))
        for rows, *parts in zip(shared, *versions, strict=True)
    ]
    return [future.result() for future in joined]


def _of_one_target(
    job: _Job, study: Study, recipe: Recipe, everything: Callable[[], Problem]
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


def _load_problem(
    load: Callable[[], Table],
    recipe: Recipe,
    limits: Limits,
    pretrained: Pretrained | None,
    earlier: Callable[[], Problem] | None = None,
) -> Problem:
    return with_texts_embedded(build_problem(load(), recipe, limits), pretrained, earlier() if earlier else None)


def _load_joint_problem(
    load: Callable[[], Table],
    recipe: Recipe,
    limits: Limits,
    pretrained: Pretrained | None,
    earlier: Callable[[], JointProblem] | None = None,
) -> JointProblem:
    joint = build_joint_problem(load(), recipe, limits)
    return replace(joint, whole=with_texts_embedded(joint.whole, pretrained, earlier().whole if earlier else None))


def _problem_of(joint: Callable[[], JointProblem], place: int) -> Problem:
    return joint().of(place)


def _needs_folds(problem: Problem, recipe: Recipe) -> bool:
    task = problem.train.task
    if problem.folds or not isinstance(task, Classification):
        return False
    share, metric = (problem.train.y == task.positive).mean(), Judge.of(problem, recipe).metric
    chooses_threshold = task.positive is not None and needs_predictions(recipe.threshold, metric, share)
    entry = Candidate.of(recipe.algorithm, task.name, recipe.params, recipe.preprocessing).entry
    return chooses_threshold or entry.calibrate


def _with_suitable_folds(problem: Problem, recipe: Recipe, needed: bool, core_seconds: float) -> Problem:
    if needed:
        message = "The threshold or the calibration needs out-of-fold predictions, so folds were run."
        notices = (*problem.notices, Notice("cross_validated", message))
        problem = replace(problem.with_folds(CrossValidation()), notices=notices)
    return with_affordable_folds(problem, recipe, core_seconds) if recipe.algorithm == AUTO else problem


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
    parts = np.repeat(np.arange(len(problem.folds)), [len(fold.check) for fold in problem.folds])
    outputs = choice.cv.outputs if choice.cv else np.empty((0, task.width))
    cv = Predictions(problem.train_numbers[problem.checked], parts, judge.y, outputs)
    return Draft(choice.fit, choice.policy, card, cv, provenance, choice.trials)


def _on_all_rows(recipe: Recipe, problem: Problem) -> Recipe:
    task = problem.train.task
    names = problem.train.signature.names
    changes = {
        "task": task.name if isinstance(recipe.target, str) else recipe.task,
        "features": [name for name in names if not (isinstance(task, Tagging) and name == task.sequence)],
        "split": Split(test_size=0, group=recipe.split.group),
        "cv": CrossValidation(method="none"),
    }
    return recipe.model_copy(update=changes)


def _refitted(draft: Draft, choice: Choice) -> Draft:
    notice = Notice("refit", "Fitted on all rows, so it has no test scores of its own: see the measured version's.")
    return replace(draft, fit=choice.refit, card=replace(draft.card, notices=(*draft.card.notices, notice)))
