"""A version's answers on labelled rows, judged."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.arrays import Bools, Floats, Ints
from app.errors import Invalid
from app.inference.tasks import Classification, Task
from app.inference.values import Values
from app.learning.metrics import METRICS, metric_named, scores_of
from app.learning.outcomes import Outcomes, Tally
from app.learning.reports.bootstrap import intervals
from app.learning.reports.repeats import chance_of_a_repeat
from app.learning.reports.rivals import Rival, compare
from app.learning.reports.scorecard import scorecard_of
from app.learning.reports.shapes import Evaluation, NewRows, UnknownLabel
from app.learning.reports.slices import slice_of
from app.learning.results import Evidence
from app.learning.rows import row_hashes, usable_labels
from app.notices import Notice
from app.tables.cells import quote
from app.tables.columns import Cells, Column

MOST_UNKNOWN = 20


@dataclass(frozen=True)
class Answers:
    """One version's outputs for some rows, beside their raw labels and what it kept from training."""

    task: Task
    evidence: Evidence
    values: Values
    labels: Cells
    outputs: Floats

    @cached_property
    def _usable(self) -> tuple[Floats, list[Notice]]:
        return usable_labels(self.task, self.values, self.task.encode(self.labels))

    @property
    def y(self) -> Floats:
        return self._usable[0]

    @property
    def label_notices(self) -> list[Notice]:
        return self._usable[1]

    @cached_property
    def was_fitted(self) -> Bools:
        known, hashes = self.evidence.fitted_hashes, row_hashes(self.task, self.values, self.y)
        return np.asarray(known[known.searchsorted(hashes).clip(max=len(known) - 1)] == hashes)

    @cached_property
    def repeats_are_natural(self) -> bool:
        return chance_of_a_repeat(self.evidence) > 0.5


def evaluate(
    answers: Answers,
    metric: str,
    slices: Sequence[tuple[Column, Cells]] = (),
    rival: Rival | None = None,
    notices: Sequence[Notice] = (),
    groups: Ints | None = None,
) -> Evaluation:
    task, scored = answers.task, np.flatnonzero(~np.isnan(answers.y))
    if not len(scored):
        message = f"No row has a label in {task.target.name!r}, so there is nothing to score."
        raise Invalid.at("no_labels", message, column=task.target.name)
    outcomes, fitted = Outcomes(task, answers.y, answers.outputs, groups).take(scored), answers.was_fitted[scored]
    unknown = (
        _unknown_labels(task, answers.labels, np.flatnonzero(answers.y < 0)) if isinstance(task, Classification) else []
    )
    has_new_rows = 0 < fitted.sum() < len(fitted) and not answers.repeats_are_natural
    return Evaluation(
        **dict(scorecard_of(outcomes, answers.evidence.baseline_output, metric)),
        unlabelled_rows=len(answers.y) - len(scored),
        unknown_labels=unknown,
        fitted_rows=int(fitted.sum()),
        new_rows=_new_rows(outcomes.take(~fitted)) if has_new_rows else None,
        slices=[slice_of(outcomes, metric_named(metric, task.name), *column, scored) for column in slices],
        against=rival and compare(outcomes, scored, rival),
        notices=[*notices, *answers.label_notices, *_notices(answers, fitted, unknown)],
    )


def _new_rows(outcomes: Outcomes) -> NewRows:
    scores, metrics = scores_of(Tally(outcomes)), list(METRICS[outcomes.task.name].values())
    return NewRows(rows=len(outcomes.y), metrics=scores, intervals=intervals(outcomes, metrics, scores))


def _unknown_labels(task: Classification, labels: Cells, rows: Ints) -> list[UnknownLabel]:
    if not len(rows):
        return []
    positions, distinct = task.target.read_distinct(labels)
    commonest = Counter(positions[rows].tolist()).most_common(MOST_UNKNOWN)
    return [UnknownLabel.model_validate({"label": task.target.show(distinct[at]), "rows": n}) for at, n in commonest]


def _notices(answers: Answers, fitted: Bools, unknown: list[UnknownLabel]) -> Iterator[Notice]:
    target = (answers.task.target.name,)
    if unlabelled := len(answers.y) - len(fitted):
        yield Notice("unlabelled_rows", f"Rows with no label were left out: {unlabelled:,}.", target)
    if unknown:
        names, rows = ", ".join(quote(item.label) for item in unknown), np.count_nonzero(answers.y < 0)
        message = f"Rows with a label that the model does not know count as errors: {rows:,} ({names})."
        yield Notice("unknown_label", message, target)
    if fitted.any():
        advice = "Evaluate on other rows." if fitted.all() else "`new_rows` scores the others alone."
        meaning = f"which flatters it. {advice}"
        if answers.repeats_are_natural:
            meaning = "but so few rows are possible that new ones do too. They flatter it only if they are the same."
        message = f"{fitted.sum():,} of {len(fitted):,} rows equal ones that the version was fitted on, {meaning}"
        yield Notice("fitted_rows", message)
