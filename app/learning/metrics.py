"""Every metric, as one table. Values equal scikit-learn's, except that an undefined one is NaN."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from app.arrays import Bools, Floats
from app.errors import Invalid, suggestion
from app.inference.tasks import Tagging, Task, TaskName
from app.learning.outcomes import Counts, Outcomes, Ranking, Tally, ratio
from app.learning.spans import OUTSIDE

Scores = dict[str, float | None]
type OfCounts = Callable[[Counts], Floats]
type OfRanking = Callable[[Ranking], Floats]


@dataclass(frozen=True)
class Metric:
    """`of_tally` gives one value for each of the tally's draws."""

    name: str
    higher_is_better: bool
    of_tally: Callable[[Tally], Floats]
    of_counts: OfCounts | None = None

    @property
    def on_labels(self) -> bool:
        """Whether it depends on the decisions, and so on the threshold."""
        return self.of_counts is not None

    def __call__(self, task: Task, y: Floats, outputs: Floats, weights: Floats | None = None) -> float:
        return self.measure(Tally(Outcomes(task, y, outputs), weights))

    def __reduce__(self) -> tuple[Callable[[str], Metric], tuple[str]]:
        return _by_name, (self.name,)

    def measure(self, tally: Tally) -> float:
        return float(self.of_tally(tally)) if tally.total else math.nan

    def loss(self, task: Task, y: Floats, outputs: Floats, weights: Floats | None = None) -> float:
        return self.as_loss(self(task, y, outputs, weights))

    def as_loss(self, score: float | None) -> float:
        """Lower is better, and an undefined score is the worst."""
        if score is None or math.isnan(score):
            return math.inf
        return -score if self.higher_is_better else score

    def from_counts(self, tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
        """A label metric for two classes, at many thresholds at once."""
        assert self.of_counts is not None
        return self.of_counts(Counts.of_two(tp, fp, fn, tn))


def metric_named(name: str | None, task: TaskName) -> Metric:
    """The task's default if there is no name."""
    allowed = METRICS[task]
    name = DEFAULTS[task] if name is None else name
    if name not in allowed:
        meant = "roc_auc" if name.lower() in ("auc", "auroc") else name  # By spelling, `pr_auc` is nearer.
        message = f"{name!r} is not a {task} metric.{suggestion(meant, allowed)} Choose from: {', '.join(allowed)}."
        raise Invalid.at("unknown_metric", message, field="metric")
    return allowed[name]


def score_all(task: Task, y: Floats, outputs: Floats, weights: Floats | None = None) -> Scores:
    return scores_of(Tally(Outcomes(task, y, outputs), weights))


def scores_of(tally: Tally) -> Scores:
    return {name: defined(metric.measure(tally)) for name, metric in METRICS[tally.outcomes.task.name].items()}


def defined(score: float | Floats) -> float | None:
    return float(score) if math.isfinite(score) else None


def _by_name(name: str) -> Metric:
    return ALL_METRICS[name]


def _accuracy(counts: Counts) -> Floats:
    return ratio(counts.tp.sum(axis=0), counts.total)


def _balanced_accuracy(counts: Counts) -> Floats:
    return _average(RATES["recall"](counts), counts.actual > 0)


def _mcc(counts: Counts) -> Floats:
    """Zero where either side has one class only."""
    predicted, actual = ratio(counts.predicted, counts.predicted.sum(axis=0)), ratio(counts.actual, counts.total)
    spread = (1 - (predicted**2).sum(axis=0)) * (1 - (actual**2).sum(axis=0))
    return np.nan_to_num(ratio(_accuracy(counts) - (predicted * actual).sum(axis=0), np.sqrt(spread.clip(0))))


def _average(by_class: Floats, weights: Floats | Bools) -> Floats:
    """A class whose own rate is undefined counts as zero."""
    return ratio((np.nan_to_num(by_class) * weights).sum(axis=0), weights.sum(axis=0))


def _macro(rate: OfCounts, counts: Counts) -> Floats:
    return _average(rate(counts), counts.actual + counts.predicted > 0)


def _weighted(rate: OfCounts, counts: Counts) -> Floats:
    return _average(rate(counts), counts.actual)


def _positive_or_macro(rate: OfCounts, counts: Counts) -> Floats:
    return _macro(rate, counts) if counts.positive is None else np.asarray(rate(counts)[counts.positive])


def _mean_area(area: OfRanking, tally: Tally, weighted: bool = False) -> Floats:
    """Over the model's classes that occur in the rows."""
    actual = tally.counts.actual[:-1]
    areas, weights = np.zeros_like(actual), actual if weighted else actual > 0
    for position in np.unique(actual.nonzero()[0]).tolist():
        areas[position] = np.where(actual[position], area(tally.ranking(position)), 0)
    return ratio((areas * weights).sum(axis=0), weights.sum(axis=0))


def _positive_or_mean_area(area: OfRanking, tally: Tally) -> Floats:
    positive = tally.outcomes.positive
    return _mean_area(area, tally) if positive is None else area(tally.ranking(positive))


def _mse(tally: Tally) -> Floats:
    return tally.mean(tally.outcomes.residuals**2)


def _mape(tally: Tally) -> Floats:
    """A share, not a percentage; undefined if any label is zero."""
    return tally.mean(np.abs(ratio(tally.outcomes.residuals, tally.outcomes.y)))


def _relative_squared_error(tally: Tally) -> Floats:
    return ratio(_mse(tally), tally.mean(tally.centred(tally.outcomes.y) ** 2))


def _correlation(tally: Tally) -> Floats:
    y, predicted = tally.centred(tally.outcomes.y), tally.centred(tally.outcomes.outputs[:, 0])
    spread = np.sqrt(tally.mean(y**2)) * np.sqrt(tally.mean(predicted**2))
    return ratio(tally.mean(y * predicted), spread).clip(-1, 1)


def _pooled(rate: OfCounts, counts: Counts, among: Bools | slice = slice(None)) -> Floats:
    tp, predicted, actual = (each[among].sum(axis=0) for each in (counts.tp, counts.predicted, counts.actual))
    return rate(Counts(tp, predicted, actual, None))


def _of_spans(rate: OfCounts, tally: Tally) -> Floats:
    return _pooled(rate, tally.span_counts)


def _of_tokens(rate: OfCounts, tally: Tally) -> Floats:
    """Over all tags but the one for tokens outside any span."""
    task = tally.outcomes.task
    assert isinstance(task, Tagging)
    return _pooled(rate, tally.counts, np.array([*(tag != OUTSIDE for tag in task.classes), True]))


def _on_labels(name: str, higher_is_better: bool, of_counts: OfCounts) -> Metric:
    return Metric(name, higher_is_better, lambda tally: of_counts(tally.counts), of_counts)


def _classification_metrics() -> Iterator[Metric]:
    yield _on_labels("accuracy", True, _accuracy)
    yield _on_labels("error_rate", False, lambda counts: 1 - _accuracy(counts))
    yield _on_labels("balanced_accuracy", True, _balanced_accuracy)
    for name, rate in RATES.items():
        yield _on_labels(name, not name.startswith("false_"), partial(_positive_or_macro, rate))
    yield _on_labels("mcc", True, _mcc)
    for name, area in AREAS.items():
        yield Metric(name, True, partial(_positive_or_mean_area, area))
    yield Metric("log_loss", False, lambda tally: tally.mean(tally.outcomes.log_losses))
    yield Metric("brier", False, lambda tally: tally.mean(tally.outcomes.brier_losses))
    for name in ("precision", "recall", "specificity", "f1"):
        yield _on_labels(f"{name}_macro", True, partial(_macro, RATES[name]))
        yield _on_labels(f"{name}_weighted", True, partial(_weighted, RATES[name]))
    for name, area in AREAS.items():
        yield Metric(f"{name}_macro", True, partial(_mean_area, area))
        yield Metric(f"{name}_weighted", True, partial(_mean_area, area, weighted=True))


def _regression_metrics() -> Iterator[Metric]:
    yield Metric("mse", False, _mse)
    yield Metric("rmse", False, lambda tally: np.sqrt(_mse(tally)))
    yield Metric("mae", False, lambda tally: tally.mean(np.abs(tally.outcomes.residuals)))
    yield Metric("mape", False, _mape)
    yield Metric("r2", True, lambda tally: 1 - _relative_squared_error(tally))
    yield Metric("relative_squared_error", False, _relative_squared_error)
    yield Metric("correlation", True, _correlation)


def _sequence_metrics() -> Iterator[Metric]:
    for unit, pooled in (("span", _of_spans), ("token", _of_tokens)):
        yield from (Metric(f"{unit}_{name}", True, partial(pooled, RATES[name])) for name in POOLED_RATES)
    yield from _classification_metrics()


POOLED_RATES = ("f1", "precision", "recall")
# Each gives one value a class.
RATES: dict[str, OfCounts] = {
    "precision": lambda c: ratio(c.tp, c.predicted),
    "recall": lambda c: ratio(c.tp, c.actual),
    "specificity": lambda c: 1 - ratio(c.predicted - c.tp, c.total - c.actual),
    "f1": lambda c: ratio(2 * c.tp, c.actual + c.predicted),
    "false_positive_rate": lambda c: ratio(c.predicted - c.tp, c.total - c.actual),
    "false_negative_rate": lambda c: ratio(c.actual - c.tp, c.actual),
    "lift": lambda c: ratio(c.tp * c.total, c.predicted * c.actual),
}
AREAS: dict[str, OfRanking] = {"roc_auc": lambda ranking: ranking.roc_auc, "pr_auc": lambda ranking: ranking.pr_auc}
METRICS: dict[TaskName, dict[str, Metric]] = {
    "classification": {metric.name: metric for metric in _classification_metrics()},
    "regression": {metric.name: metric for metric in _regression_metrics()},
    "sequence": {metric.name: metric for metric in _sequence_metrics()},
}
DEFAULTS: dict[TaskName, str] = {"classification": "log_loss", "regression": "rmse", "sequence": "span_f1"}
# Of several targets together: each is an ordinary metric of their decisions, pooled in its own way.
JOINT = {"exact_match": "accuracy", "hamming_loss": "error_rate"} | {f"{name}_micro": name for name in POOLED_RATES}
ALL_METRICS = {name: metric for metrics in METRICS.values() for name, metric in metrics.items()} | {
    name: replace(METRICS["classification"][own], name=name) for name, own in JOINT.items()
}
