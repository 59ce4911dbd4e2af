"""All the scores of some predictions, with intervals, beside the baseline's."""

from collections.abc import Iterator

import numpy as np

from app.arrays import Floats
from app.inference.tasks import Classification, Tagging, Task, with_even_threshold
from app.learning.metrics import AREAS, METRICS, POOLED_RATES, RATES, Metric, Scores, defined, scores_of
from app.learning.outcomes import Outcomes, Tally
from app.learning.reports.bootstrap import differences, intervals
from app.learning.reports.curves import curves_of
from app.learning.reports.shapes import ClassScores, ConfusionMatrix, Difference, Finding, Scorecard, SpanScores
from app.notices import readable
from app.tables.columns import Label

LOPSIDED_SHARE = 0.9


def scorecard_of(outcomes: Outcomes, baseline_output: Floats, metric: str, scores: Scores | None = None) -> Scorecard:
    """`scores` stand in for the outcomes' own, where those were flattered by a choice made on the same rows.

    They were stored with a version, so a metric that was added since is null.
    """
    task, tally = outcomes.task, Tally(outcomes)
    baseline = baseline_of(outcomes, baseline_output)
    scores = {name: scores.get(name) for name in METRICS[task.name]} if scores else scores_of(tally)
    classification = task if isinstance(task, Classification) else None
    return Scorecard(
        task=task.name,
        target=task.target.name,
        positive_label=positive_label(task),
        metric=metric,
        rows=len(outcomes.y),
        metrics=scores,
        intervals=intervals(outcomes, list(METRICS[task.name].values()), scores),
        baseline=scores_of(Tally(baseline)),
        findings=list(_findings(outcomes, baseline, METRICS[task.name][metric], scores)),
        by_class=_by_class(classification, tally) if classification else None,
        by_span=_by_span(tally) if isinstance(task, Tagging) else None,
        confusion_matrix=_confusion_matrix(classification, tally) if classification else None,
        curves=curves_of(tally),
    )


def positive_label(task: Task) -> Label | None:
    return task.classes[task.positive] if isinstance(task, Classification) and task.positive is not None else None


def baseline_of(outcomes: Outcomes, output: Floats) -> Outcomes:
    """It answers with the commonest class, whatever threshold suits the model."""
    task = with_even_threshold(outcomes.task)
    return Outcomes(task, outcomes.y, np.broadcast_to(output, outcomes.outputs.shape))


def _by_class(task: Classification, tally: Tally) -> list[ClassScores]:
    rates = {name: rate(tally.counts) for name, rate in RATES.items()}
    return [
        ClassScores(
            label=label,
            rows=int(tally.counts.actual[at]),
            metrics={name: defined(values[at]) for name, values in rates.items()}
            | {name: defined(area(tally.ranking(at))) for name, area in AREAS.items()},
        )
        for at, label in enumerate(task.classes)
    ]


def _by_span(tally: Tally) -> list[SpanScores]:
    counts = tally.span_counts
    rates = {name: RATES[name](counts) for name in POOLED_RATES}
    return [
        SpanScores(kind=kind, spans=int(counts.actual[at]), metrics={name: defined(rates[name][at]) for name in rates})
        for at, kind in enumerate(tally.outcomes.spans.kinds)
    ]


def _confusion_matrix(task: Classification, tally: Tally) -> ConfusionMatrix:
    *counts, unknown = tally.confusion[:, :-1].astype(np.int64).tolist()
    return ConfusionMatrix(labels=list(task.classes), counts=counts, unknown=unknown if any(unknown) else None)


def _findings(outcomes: Outcomes, baseline: Outcomes, metric: Metric, scores: Scores) -> Iterator[Finding]:
    task = outcomes.task
    if not isinstance(task, Classification):
        gains = differences(outcomes, baseline, [metric])
        yield _against_baseline(metric, gains[metric.name], "always predicting the training mean")
        return
    gains = differences(outcomes, baseline, [metric, METRICS[task.name]["accuracy"]])
    yield _against_baseline(metric, gains[metric.name], "always predicting the training class shares")
    accuracy = gains["accuracy"]
    habit = f"always answering {task.classes[baseline.decisions[0]]!r} scores {accuracy.other:.1%}"
    advice = f"Judge the model by {'span_f1' if isinstance(task, Tagging) else 'recall, precision and pr_auc'} instead."
    if accuracy.verdict != "better":
        message = f"An accuracy of {accuracy.this:.1%} is no better than the baseline: {habit}."
        yield Finding(code="accuracy_no_better_than_baseline", message=message, advice=advice)
    elif (accuracy.other or 0) >= LOPSIDED_SHARE:
        message = f"An accuracy of {accuracy.this:.1%} says little here: {habit}."
        yield Finding(code="accuracy_says_little", message=message, advice=advice)
    if task.positive is not None and scores["recall"] == 0:
        message = f"The model finds none of the {task.classes[task.positive]!r} rows."
        yield Finding(code="finds_no_positives", message=message, advice='Train with a "threshold" rule, or with f1.')


def _against_baseline(metric: Metric, gain: Difference, habit: str) -> Finding:
    if gain.this is None or gain.other is None:
        message = f"On these rows {metric.name} is undefined for the model or for the baseline, which is {habit}."
        return Finding(code="baseline_not_comparable", message=message)
    figures = f"{metric.name} is {readable(gain.this)}, against {readable(gain.other)} for {habit}"
    if gain.verdict == "better":
        return Finding(code="beats_baseline", message=f"The model beats the baseline: {figures}.")
    verdict = "is worse than the baseline" if gain.verdict == "worse" else "is not clearly better than the baseline"
    return Finding(code="no_better_than_baseline", message=f"The model {verdict}: {figures}.")
