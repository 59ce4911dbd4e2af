"""`auto`: races a portfolio of learners within a time budget, and blends the best."""

from dataclasses import replace
from functools import partial

import numpy as np

from app.errors import Failed
from app.learning import results
from app.learning.auto.assembly import MEMBERS_SHARE, Mixer, refit
from app.learning.auto.members import Member
from app.learning.auto.race import Race
from app.learning.auto.resuming import Archive, clock_after
from app.learning.catalogue import AUTO
from app.learning.fitting import Compiled
from app.learning.problem import Problem
from app.learning.recipe import CrossValidation, Recipe
from app.learning.study import Choice, Study, nothing_complete
from app.notices import Notice

DEFAULT_BUDGET_SECONDS = 60.0
DEFAULT_LATENCY_MS = 1.0
# Members are timed one at a time, with the caches to themselves; in a blend they take up to three times as long.
ALONE_SHARE = 0.3
# Beyond this, for each second of each core, folds would leave too little time to each fit.
MOST_CELLS_A_SECOND = 30_000
VALIDATION_ROWS = 15_000


def with_affordable_folds(problem: Problem, recipe: Recipe, core_seconds: float) -> Problem:
    rows = len(problem.train)
    cells = rows * (len(problem.train.signature.inputs) + 10)
    if recipe.cv != CrossValidation() or len(problem.folds) == 1 or cells <= MOST_CELLS_A_SECOND * core_seconds:
        return problem
    share = min(VALIDATION_ROWS / rows, 0.1 if rows > 20_000 else 0.2)
    message = f"The table is large for its time budget, so {share:.0%} of the training rows validate in place of folds."
    problem = problem.with_folds(CrossValidation(method="holdout", validation_size=share))
    return replace(problem, notices=(*problem.notices, Notice("single_validation_set", message)))


def auto(study: Study, recipe: Recipe) -> Choice:
    judge, most_cost = study.judge, ALONE_SHARE * (recipe.max_latency_ms or DEFAULT_LATENCY_MS) / 1000
    earlier = list(Archive(study).earlier())
    race = Race(replace(study, clock=clock_after(study.clock, earlier)), recipe, MEMBERS_SHARE * most_cost)
    race.resume(earlier)
    race.run()
    if not any(member.plan.family != "baseline" for member in race.losses):
        raise nothing_complete(race.trials, study.monitor.should_stop())
    members = _within_latency(list(race.losses), recipe)
    # Calibration would undo what weights were asked to do.
    weighted = recipe.preprocessing.class_weight or recipe.preprocessing.sample_weight
    mixer = Mixer(judge, members, most_cost, recipe.interpretable, recalibrate=not (recipe.interpretable or weighted))
    mix = mixer.mix(np.ones(len(judge.y), bool))
    chosen = sorted(((m, float(w)) for m, w in zip(members, mix.weights, strict=True) if w), key=lambda pair: -pair[1])
    simple = [member for member in race.losses if member.plan.family in ("linear", "text", "tree", "baseline")]
    best_simple = min(simple, key=lambda member: judge.metric.as_loss(member.trial.mean), default=None)
    return Choice(
        AUTO,
        {},
        recipe.preprocessing.shown(),
        fit=Compiled(mixer.predictor(mix)).as_fit,
        refit=partial(refit, [(member.settled, member.finish, weight) for member, weight in chosen], mix.finish),
        policy=judge.policy(mix.outputs, calibrate=False),
        cv=judge.settle([mixer.mix(judge.others(block)).outputs for block in judge.blocks], calibrate=False),
        trials=tuple(sorted(race.trials, key=lambda trial: trial.number)),
        members=tuple(_listed(member, weight) for member, weight in chosen),
        best_simple=_listed(best_simple, dict(chosen).get(best_simple, 0)) if best_simple else None,
    )


def _within_latency(members: list[Member], recipe: Recipe) -> list[Member]:
    """The baseline is always quick enough, and is no answer on its own."""
    quickest = 1000 * min(member.models[0].row_seconds for member in members if member.plan.family != "baseline")
    if recipe.max_latency_ms and quickest > recipe.max_latency_ms:
        message = f"The quickest model takes {quickest:.2g} ms a row. Raise `max_latency_ms`, or use fewer `features`."
        raise Failed("latency_unreachable", message)
    most = max(quickest, ALONE_SHARE * (recipe.max_latency_ms or DEFAULT_LATENCY_MS))
    return [member for member in members if 1000 * member.models[0].row_seconds <= most]


def _listed(member: Member, weight: float) -> results.Member:
    candidate = member.settled
    return results.Member(
        candidate.algorithm, candidate.params, candidate.preprocessing.shown(), member.trial.mean, weight
    )
