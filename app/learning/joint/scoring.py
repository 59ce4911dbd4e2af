"""Scores and notices of several targets together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from app.arrays import Bools, Floats, Ints
from app.inference.tasks import Classification, Task
from app.learning.metrics import ALL_METRICS, JOINT, POOLED_RATES, Scores, defined
from app.notices import Notice
from app.tables.columns import Column, ColumnType

YES_OR_NO = Classification(Column("", ColumnType.BOOLEAN), (False, True), positive=1)


@dataclass(frozen=True)
class Marks:
    """One target's labels and outputs. Items with the same key, in any target, are about the same row."""

    task: Task
    keys: Ints
    y: Floats
    outputs: Floats


def overall(each: Sequence[Scores], marks: Sequence[Marks]) -> Scores:
    """The scores of the decisions together, then each metric's mean over the targets. Empty if any has no scores."""
    if not all(each):
        return {}
    names = dict.fromkeys(name for scores in each for name in scores if not name.endswith(("_macro", "_weighted")))
    return _pooled(marks) | {name: _mean(name, [scores[name] for scores in each if name in scores]) for name in names}


def by_target(names: Sequence[str], each: Sequence[Sequence[Notice]]) -> Iterator[Notice]:
    """What is said of every target is said once."""
    common = [notice for notice in each[0] if all(notice in notices for notices in each)]
    yield from common
    for name, notices in zip(names, each, strict=True):
        yield from (replace(one, message=f"For {name!r}: {one.message}") for one in notices if one not in common)


def _mean(name: str, scores: Sequence[float | None]) -> float | None:
    """A target that is never predicted has no precision, and leaving it out would flatter the rest."""
    known = [score or 0.0 for score in scores if score is not None or name in POOLED_RATES]
    return fmean(known) if known else None


def _pooled(marks: Sequence[Marks]) -> Scores:
    keys, right, actual, flagged = [], [], [], []
    for mark in marks:
        if isinstance(task := mark.task, Classification):
            known = ~np.isnan(mark.y)
            y, decided = mark.y[known], task.decide(mark.outputs[known])
            keys.append(mark.keys[known])
            right.append(y == decided)
            if task.positive is not None:
                actual.append(y == task.positive)
                flagged.append(decided == task.positive)
    if not keys:
        return {}
    rows, each_right = np.unique(np.concatenate(keys), return_inverse=True)[1], np.concatenate(right)
    all_right = (np.bincount(rows, each_right) == len(keys))[np.bincount(rows) == len(keys)]
    scores = {
        "exact_match": _score("exact_match", np.ones_like(all_right), all_right),
        "hamming_loss": _score("hamming_loss", np.ones_like(each_right), each_right),
    }
    micro = [name for name in JOINT if name not in scores] if actual else []
    return scores | {name: _score(name, np.concatenate(actual), np.concatenate(flagged)) for name in micro}


def _score(name: str, actual: Bools, said: Bools) -> float | None:
    return defined(ALL_METRICS[name](YES_OR_NO, actual.astype(np.float64), np.eye(2)[said.astype(np.int64)]))
