"""A table and a recipe to a measured version: split, choose, fit, publish."""

import math
from collections.abc import Callable
from functools import partial

from app.inference.bundle import Provenance, installed_libraries
from app.inference.encoder import Encoder
from app.learning.auto import DEFAULT_BUDGET_SECONDS
from app.learning.catalogue import AUTO
from app.learning.clock import Clock
from app.learning.joint.problems import JointProblem
from app.learning.joint.training import load_joint_problem, train_several
from app.learning.one_target import Job, load_problem, train_one
from app.learning.problem import Problem
from app.learning.progress import Monitor, Progress
from app.learning.recipe import Recipe
from app.learning.results import Trained
from app.learning.runner import Runner
from app.limits import Limits
from app.tables.table import Table

USUAL_SECONDS_A_TARGET = 10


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
    job = Job(
        load, runner, limits, Provenance(recipe.model_dump_json(), dataset_hash, installed_libraries()), pretrained
    )
    loader = load_problem if isinstance(recipe.target, str) else load_joint_problem
    loaded = runner.submit(partial(loader, load, recipe, limits, pretrained), runner.slots if encoder else 1).result()
    if encoder and not recipe.time_budget_seconds:  # Or many texts would leave `auto` none of its usual time.
        clock = Clock(clock.budget_seconds)
    if isinstance(loaded, JointProblem):
        return train_several(job, loaded, recipe, monitor, clock)
    assert isinstance(loaded, Problem)
    return train_one(job, loaded, recipe, monitor, clock)
