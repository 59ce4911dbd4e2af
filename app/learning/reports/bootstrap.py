"""Percentile bootstrap intervals whose cost does not grow with the number of rows."""

from collections.abc import Iterator, Sequence

import numpy as np

from app.arrays import Floats, Ints
from app.inference.tasks import Classification
from app.learning.metrics import Metric, Scores, defined
from app.learning.outcomes import Counts, Outcomes, Tally
from app.learning.reports.shapes import Difference, Interval

MOST_ROWS = 4000
FEWEST_DRAWS, MOST_DRAWS = 200, 500
CELLS_TO_DRAW = 2_000_000
TAILS = (0.025, 0.975)


def intervals(
    outcomes: Outcomes, metrics: Sequence[Metric], scores: Scores, copies: float = 1
) -> dict[str, Interval | None]:
    """`copies` is how often each row occurs, as under repeated cross-validation; repeats add no certainty."""
    rows, weights = _stand_ins(outcomes, _errors(outcomes))
    draws = _resampled(outcomes.take(rows), weights / copies, metrics, outcomes.task.width)
    return {metric.name: _interval(scores[metric.name], draws[metric.name]) for metric in metrics}


def differences(this: Outcomes, other: Outcomes, metrics: Sequence[Metric], copies: float = 1) -> dict[str, Difference]:
    """Both sides are scored on the same resampled rows, which cancels the luck that they share."""
    rows, weights = _stand_ins(this, np.abs(_errors(this) - _errors(other)))
    ours, theirs = (_resampled(side.take(rows), weights / copies, metrics, this.task.width) for side in (this, other))
    whole, other_whole = Tally(this), Tally(other)
    return {
        metric.name: _difference(
            metric, metric.measure(whole), metric.measure(other_whole), ours[metric.name] - theirs[metric.name]
        )
        for metric in metrics
    }


def _difference(metric: Metric, this: float, other: float, draws: Floats) -> Difference:
    interval = _interval(defined(this - other), draws)
    low, high = interval or (0, 0)
    return Difference(
        this=defined(this),
        other=defined(other),
        difference=defined(this - other),
        interval=interval,
        verdict="unclear" if low <= 0 <= high else "better" if (low > 0) == metric.higher_is_better else "worse",
    )


def _interval(score: float | None, draws: Floats) -> Interval | None:
    """The first draw is the rows as they are; the spread around it is moved to the exact score."""
    moves = draws[1:] - draws[0]
    moves = moves[np.isfinite(moves)]
    if score is None or len(moves) < len(draws) / 2:
        return None
    low, high = np.quantile(moves, TAILS).tolist()
    return score + min(low, 0), score + max(high, 0)


def _errors(outcomes: Outcomes) -> Floats:
    if isinstance(outcomes.task, Classification):
        return np.asarray((outcomes.decisions != outcomes.labels) + 1 - outcomes.probability_of_label)
    return np.abs(outcomes.residuals)


def _stand_ins(outcomes: Outcomes, influence: Floats) -> tuple[Ints, Floats]:
    """Rows to resample in place of all, and how many each stands for.

    Rare classes and the most influential rows make most of a score's variance, so they stand for themselves alone.
    """
    if len(influence) <= MOST_ROWS:
        return np.arange(len(influence)), np.ones(len(influence))
    strata = outcomes.labels if isinstance(outcomes.task, Classification) else np.zeros(len(influence), np.int64)
    order = np.argsort(-influence)
    order = order[np.argsort(strata[order].astype(np.int16), kind="stable")]
    sizes = np.bincount(strata)
    each = max(MOST_ROWS // int(np.count_nonzero(sizes)), 10)
    runs = [
        start + (np.arange(size) if size <= each else size * (np.arange(each) / each) ** 3).astype(np.int64)
        for start, size in zip(sizes.cumsum() - sizes, sizes, strict=True)
    ]
    edges = np.unique(np.concatenate([*runs, [len(order)]]))
    return order[(edges[:-1] + edges[1:]) // 2], np.diff(edges).astype(np.float64)


def _draws(weights: Floats, classes: int) -> Iterator[Floats]:
    """The same for the same arguments, which is what pairs a comparison."""
    generator, total = np.random.default_rng(0), weights.sum()
    yield weights
    for _ in range(min(max(CELLS_TO_DRAW // (len(weights) * classes), FEWEST_DRAWS), MOST_DRAWS)):
        yield generator.multinomial(round(total), weights / total).astype(np.float64)


def _resampled(outcomes: Outcomes, weights: Floats, metrics: Sequence[Metric], classes: int) -> dict[str, Floats]:
    """Label metrics are computed for all draws at once."""
    of_counts = {metric.name: metric.of_counts for metric in metrics if metric.of_counts}
    others = [metric for metric in metrics if not metric.on_labels]
    measured, counted = [], []
    for draw in _draws(weights, classes):
        tally = Tally(outcomes, draw)
        measured.append([metric.measure(tally) for metric in others])
        if of_counts:
            counted.append(np.stack([tally.counts.tp, tally.counts.predicted, tally.counts.actual]))
    scores = dict(zip([metric.name for metric in others], np.array(measured).T, strict=True))
    if of_counts:
        tp, predicted, actual = np.stack(counted, axis=-1)
        scores |= {name: of(Counts(tp, predicted, actual, outcomes.positive)) for name, of in of_counts.items()}
    return scores
