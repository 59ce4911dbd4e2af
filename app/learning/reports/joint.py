"""The report and the evaluation of a version with several targets: its overall scores, and each target's."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from app.learning.joint.scoring import Marks, by_target, overall
from app.learning.metrics import Scores, scores_of
from app.learning.outcomes import Outcomes, Tally
from app.learning.reports.evaluation import Answers
from app.learning.reports.scorecard import baseline_of
from app.learning.reports.shapes import Curves, Evaluation, Finding, NewRows, Scorecard
from app.learning.reports.version_shapes import Report, TargetCard
from app.learning.results import Card
from app.notices import Notice

BY_TARGET = Finding(
    code="by_target",
    message="Each target has a model of its own, with its own diagnosis, intervals, curves and plots.",
    advice="Ask for them with `target`.",
)


def joint_report(card: Card) -> Report:
    metrics, rows = card.metrics, card.rows
    scored_on: Literal["test", "cv", "train"] = "test" if metrics.test else "cv" if metrics.cv else "train"
    scorecard = _scorecard(
        card, rows.test if metrics.test else rows.train, getattr(metrics, scored_on), metrics.baseline
    )
    return Report(
        **dict(scorecard),
        algorithm=card.algorithm,
        scored_on=scored_on,
        metrics_by_part=metrics,
        diagnosis=BY_TARGET,
        targets=target_cards(card),
        notices=list(card.notices),
    )


def target_cards(card: Card) -> dict[str, TargetCard] | None:
    return {str(own.target): TargetCard.model_validate(own, from_attributes=True) for own in card.targets} or None


def joint_evaluation(
    card: Card, answers: Sequence[Answers], each: Sequence[Evaluation], notices: Sequence[Notice]
) -> Evaluation:
    """A row counts as fitted on if any target was."""
    labelled = np.any([~np.isnan(one.y) for one in answers], axis=0)
    fitted = np.any([one.was_fitted for one in answers], axis=0)
    rows, new = np.arange(len(labelled)), labelled & ~fitted
    marks = [Marks(one.task, rows, one.y, one.outputs) for one in answers]
    outcomes = [Outcomes(one.task, one.y, one.outputs) for one in answers]
    constant = [baseline_of(own, one.evidence.baseline_output) for own, one in zip(outcomes, answers, strict=True)]
    baseline = overall([one.baseline for one in each], [Marks(one.task, rows, one.y, one.outputs) for one in constant])
    new_rows = None
    if new.any() and any(one.new_rows for one in each):
        rest = [one.take(new & ~np.isnan(one.y)) for one in outcomes]
        kept = [Marks(one.task, rows[new], one.y[new], one.outputs[new]) for one in marks]
        new_rows = NewRows(
            rows=int(new.sum()), metrics=overall([scores_of(Tally(one)) for one in rest], kept), intervals={}
        )
    return Evaluation(
        **dict(_scorecard(card, int(labelled.sum()), overall([one.metrics for one in each], marks), baseline)),
        unlabelled_rows=int((~labelled).sum()),
        unknown_labels=[],
        fitted_rows=int(fitted.sum()),
        new_rows=new_rows,
        slices=[],
        against=None,
        notices=[*notices, *by_target(card.target_names, [one.notices for one in each])],
        targets=dict(zip(card.target_names, each, strict=True)),
    )


def _scorecard(card: Card, rows: int, metrics: Scores, baseline: Scores) -> Scorecard:
    return Scorecard(
        task=card.task,
        target=list(card.target_names),
        positive_label=None,
        metric=card.metric,
        rows=rows,
        metrics=metrics,
        intervals={},
        baseline=baseline,
        findings=[],
        by_class=None,
        confusion_matrix=None,
        curves=Curves(),
    )
