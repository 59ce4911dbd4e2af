"""Whether the unlabelled rows helped: a self-trained choice beside its base learner, on the same folds."""

from dataclasses import replace
from functools import partial

import numpy as np

from app.learning.candidates import Candidate
from app.learning.folds import fit_folds
from app.learning.metrics import METRICS
from app.learning.options import Preprocessing
from app.learning.outcomes import Outcomes
from app.learning.reports.bootstrap import differences
from app.learning.reports.shapes import Difference, PoolEffect
from app.learning.rows import sample
from app.learning.study import Choice, Study
from app.notices import Notice, readable

TASKS = 5
NEGLIGIBLE = 1e-3
VERDICTS = {
    "better": ("unlabelled_rows_helped", "The unlabelled rows helped"),
    "worse": ("unlabelled_rows_hurt", "The unlabelled rows did harm, so the base alone is the better choice"),
    "unclear": ("unlabelled_rows_unclear", "The unlabelled rows made no clear difference"),
}


def pool_effect(study: Study, choice: Choice) -> PoolEffect | None:
    """The base is calibrated and given a threshold in the same way, so that the pool is all that differs."""
    problem, judge, ours = study.problem, study.judge, choice.cv
    if problem.train.pool is None or ours is None:
        return None
    options = Preprocessing.model_validate(choice.preprocessing)
    candidate = Candidate.of(choice.algorithm, judge.task.name, choice.params, options)
    base = replace(candidate, params=candidate.params | {"max_unlabelled": 0})
    batches = np.array_split(np.arange(len(problem.folds)), TASKS)
    futures = [study.runner.submit(partial(fit_folds, study.shared, batch.tolist(), [base], None)) for batch in batches]
    outputs = np.concatenate([result.outputs for future in futures for [result] in future.result()])
    theirs = judge.settle([outputs] * len(judge.blocks), candidate.entry.calibrate)
    groups = problem.checked if problem.train.groups is None else problem.train.groups[problem.checked]
    outcomes, metrics = partial(Outcomes, judge.task, judge.y, groups=groups), METRICS[judge.task.name].values()
    found = differences(outcomes(ours.outputs), outcomes(theirs.outputs), [m for m in metrics if not m.on_labels])
    found |= differences(outcomes(ours.decided), outcomes(theirs.decided), [m for m in metrics if m.on_labels])
    found = {name: _unless_negligible(change) for name, change in found.items()}
    offered = sample(problem.train.pool.usable(), int(str(candidate.params["max_unlabelled"])), problem.seed)
    verdict = found[judge.metric.name].verdict
    return PoolEffect(base=base.members[0].algorithm, rows=len(offered), verdict=verdict, metrics=found)


def _unless_negligible(change: Difference) -> Difference:
    """Two fits that are all but the same can still differ in one direction on every row."""
    negligible = abs(change.difference or 0) < NEGLIGIBLE * abs(change.other or 0)
    return change.model_copy(update={"verdict": "unclear"}) if negligible else change


def effect_notice(effect: PoolEffect, metric: str, unlabelled: int) -> Notice:
    code, verdict = VERDICTS[effect.verdict]
    changes = "; ".join(_change(name, effect.metrics[name]) for name in dict.fromkeys([metric, "accuracy"]))
    message = f"{verdict}. Beside {effect.base} alone on the same folds, {changes}."
    if effect.rows < unlabelled:
        message += (
            f" The pool had {effect.rows:,} of the {unlabelled:,} unlabelled rows: the others copy, share a group with "
            "or follow test rows, or are beyond `max_unlabelled`."
        )
    return Notice(code, message)


def _change(name: str, change: Difference) -> str:
    if change.this is None or change.other is None:
        return f"{name} is undefined"
    return f"{name} went from {readable(change.other)} to {readable(change.this)} ({change.verdict})"
