"""Trains several targets in turn, each by the ordinary steps, and joins their versions."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from app.errors import Failed
from app.learning.clock import Clock
from app.learning.embedding import Pretrained, with_texts_embedded
from app.learning.joint.joining import join
from app.learning.joint.problems import JointProblem, build_joint_problem
from app.learning.joint.turns import Turn
from app.learning.judging import Judge
from app.learning.one_target import Job, choose_and_publish, needs_folds, on_all_rows, with_suitable_folds
from app.learning.problem import Problem
from app.learning.progress import Monitor
from app.learning.recipe import Recipe
from app.learning.results import Trained
from app.learning.study import Study
from app.limits import Limits
from app.tables.table import Table


def train_several(job: Job, joint: JointProblem, recipe: Recipe, monitor: Monitor, clock: Clock) -> list[Trained]:
    """Each in turn has an equal share of the time that is left."""
    runner, count, recipes = job.runner, len(joint.tasks), list(map(recipe.of_target, recipe.targets))
    needed = not joint.whole.folds and any(needs_folds(joint.of(place), own) for place, own in enumerate(recipes))
    joint = replace(
        joint, whole=with_suitable_folds(joint.whole, recipe, needed, clock.budget_seconds / count * runner.slots)
    )
    shared = [runner.share(joint)]
    if recipe.refit:
        all_rows = partial(
            load_joint_problem, job.load, on_all_rows(recipe, joint.whole), job.limits, job.pretrained, shared[0]
        )
        shared.append(runner.share(runner.submit(all_rows).result()))
    versions, decided, trials = [], [], 0
    for place, own in enumerate(recipes):
        problem, turn = joint.of(place), Turn(monitor, recipe.targets[place], place, count, trials)
        share = Clock(max(clock.left / (count - place), clock.budget_seconds / count / 2))
        study = Study(problem, runner.share(problem), Judge.of(problem, own), runner, turn.monitor, share)
        try:
            trained, choice = choose_and_publish(job, study, own, partial(_problem_of, shared[-1], place))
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


def load_joint_problem(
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
