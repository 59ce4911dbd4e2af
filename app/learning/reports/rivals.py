"""What a version is compared with: another version, or a column of some other model's answers."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from app.arrays import Floats, Ints
from app.errors import Invalid
from app.inference.tasks import Classification, Task, refuse_for, with_even_threshold
from app.learning.metrics import AREAS, METRICS, Metric
from app.learning.outcomes import Outcomes
from app.learning.reports.bootstrap import differences
from app.learning.reports.scorecard import positive_label
from app.learning.reports.shapes import Comparison
from app.tables.columns import Cells, Column, ColumnType


@dataclass(frozen=True)
class Rival:
    """Its outcomes cover every row, with NaN where it has no answer. `metrics` are those that its answers allow."""

    name: str
    outcomes: Outcomes
    metrics: Sequence[Metric]


def compare(outcomes: Outcomes, scored: Ints, rival: Rival) -> Comparison:
    """`scored` are the rows that the outcomes are for."""
    theirs = rival.outcomes.take(scored)
    both = ~np.isnan(theirs.outputs[:, 0] + theirs.y)
    if not both.any():
        raise _refusal(f"There is nothing to compare with: {rival.name} has no answer for any labelled row.")
    metrics = differences(outcomes.take(both), theirs.take(both), rival.metrics)
    return Comparison(name=rival.name, rows=int(both.sum()), metrics=metrics)


def require_comparable(task: Task, name: str, other: Task) -> None:
    ours, theirs = _purpose(task), _purpose(other)
    if ours != theirs:
        raise _refusal(f"The two cannot be compared: this version is {ours}, and {name} is {theirs}.")


def version_rival(name: str, task: Task, labels: Cells, outputs: Floats) -> Rival:
    return Rival(name, Outcomes(task, task.encode(labels), outputs), list(METRICS[task.name].values()))


def column_rival(task: Task, y: Floats, column: Column, cells: Cells, threshold: float) -> Rival:
    """The column holds predicted values, labels or, for two classes, scores that rise with the positive one."""
    refuse_for(task.name, "Comparing with a column")
    name, metrics = f"column {column.name!r}", list(METRICS[task.name].values())
    if isinstance(task, Classification) and (answers := _as_labels(task, cells)) is not None:
        outcomes = Outcomes(with_even_threshold(task), y, answers)
        return Rival(name, outcomes, [metric for metric in metrics if metric.on_labels])
    if column.type not in (ColumnType.NUMBER, ColumnType.BOOLEAN) or task.width > 2:
        wanted = {1: "numbers", 2: "the model's labels, or numbers"}.get(task.width, "the model's labels")
        raise _refusal(f"To be compared with, the {name} must hold {wanted}, and nothing else.")
    scores = column.read_numbers(cells)
    if not isinstance(task, Classification):
        return Rival(name, Outcomes(task, y, scores[:, None]), metrics)
    if ((scores < 0) | (scores > 1)).any():  # No probabilities, so only their order means something.
        ranks = np.unique(scores, return_inverse=True)[1]
        scores, metrics = np.where(np.isnan(scores), np.nan, ranks / len(ranks)), [METRICS[task.name][a] for a in AREAS]
    outputs = np.column_stack([1 - scores, scores] if task.positive else [scores, 1 - scores])
    return Rival(name, Outcomes(replace(task, threshold=threshold), y, outputs), metrics)


def _as_labels(task: Classification, cells: Cells) -> Floats | None:
    with suppress(Invalid):
        answers = task.encode(cells)[:, None]
        if not (answers < 0).any():
            return np.where(np.isnan(answers), np.nan, answers == np.arange(task.width))
    return None


def _purpose(task: Task) -> str:
    """With another positive label, precision and recall would be about different things."""
    positive = positive_label(task)
    return f"a {task.name} of {task.target.name!r}" + ("" if positive is None else f" with positive label {positive!r}")


def _refusal(message: str) -> Invalid:
    return Invalid.at("not_comparable", message, field="against")
