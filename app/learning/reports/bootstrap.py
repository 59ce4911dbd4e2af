"""Percentile bootstrap intervals whose cost does not grow with the number of rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from app.arrays import Floats, Ints
from app.inference.tasks import Classification
from app.learning.metrics import Metric, Scores, defined
from app.learning.outcomes import Counts, Outcomes, Tally
from app.learning.reports.shapes import Difference, Interval
from app.learning.rows import sample

MOST_ROWS = 4000
MOST_GROUPED_ROWS, FEWEST_GROUPS = 20_000, 200
# Below this mean size, groups are a few stray copies, which hardly widen an interval.
NOTABLE_GROUP_ROWS = 1.1
FEWEST_DRAWS, MOST_DRAWS = (50, 200), 500
# Each draw ranks the rows once for every class.
CELLS_TO_DRAW, RANKINGS_TO_DRAW = 2_000_000, 10_000
CELLS_AT_ONCE = 100_000  # More would outgrow the processor's cache.
TAILS = (0.025, 0.975)


@dataclass(frozen=True)
class _Urn:
    """What is drawn from: each of `rows` belongs to a unit, and each unit stands for so many of the whole."""

    rows: Ints
    units: Ints
    weights: Floats

    def draws(self, classes: int) -> Iterator[Floats]:
        """The rows as they are, then resampled, several times at once."""
        generator = np.random.default_rng(0)
        fewest = np.clip(RANKINGS_TO_DRAW // classes, *FEWEST_DRAWS)
        count = np.clip(CELLS_TO_DRAW // (len(self.rows) * classes), fewest, MOST_DRAWS)
        at_once = max(CELLS_AT_ONCE // ((len(self.rows) + classes) * classes), 1)
        yield self.weights[None, self.units]
        for done in range(0, count if len(self.weights) > 1 else 0, at_once):
            yield self._drawn(generator, min(at_once, count - done)).take(self.units, axis=1).astype(np.float64)

    def _drawn(self, generator: np.random.Generator, times: int) -> Ints:
        units, total = len(self.weights), self.weights.sum()
        if (self.weights == 1).all():  # The same distribution, several times as quickly.
            return np.array(
                [np.bincount(one, minlength=units) for one in generator.integers(units, size=(times, units))]
            )
        return generator.multinomial(round(total), self.weights / total, times)


def intervals(outcomes: Outcomes, metrics: Sequence[Metric], scores: Scores) -> dict[str, Interval | None]:
    urn = _urn(outcomes, _errors(outcomes))
    draws = _resampled(outcomes.take(urn.rows), urn.draws(outcomes.task.width), metrics)
    return {metric.name: _interval(scores[metric.name], draws[metric.name]) for metric in metrics}


def differences(this: Outcomes, other: Outcomes, metrics: Sequence[Metric], copies: float = 1) -> dict[str, Difference]:
    """Both sides are scored on the same resampled rows, which cancels the luck that they share.

    `copies` is how often each row occurs; repeats add no certainty.
    """
    urn = _urn(this, np.abs(_errors(this) - _errors(other)))
    draws = list(replace(urn, weights=urn.weights / copies).draws(this.task.width))
    ours, theirs = (_resampled(side.take(urn.rows), draws, metrics) for side in (this, other))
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


def _urn(outcomes: Outcomes, influence: Floats) -> _Urn:
    if outcomes.groups is not None:
        groups = np.unique(outcomes.groups, return_inverse=True)[1]
        if len(groups) > NOTABLE_GROUP_ROWS * (groups.max() + 1):
            return _whole_groups(groups)
    rows, weights = _stand_ins(outcomes, influence)
    return _Urn(rows, np.arange(len(rows)), weights)


def _whole_groups(groups: Ints) -> _Urn:
    """Of many rows, a sample of the groups stands for all."""
    count = int(groups.max()) + 1
    chosen = sample(np.arange(count), max(count * MOST_GROUPED_ROWS // len(groups), FEWEST_GROUPS), seed=0)
    rows = np.flatnonzero(np.isin(groups, chosen))
    return _Urn(rows, chosen.searchsorted(groups[rows]), np.full(len(chosen), count / len(chosen)))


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


def _resampled(outcomes: Outcomes, draws: Iterable[Floats], metrics: Sequence[Metric]) -> dict[str, Floats]:
    """Label metrics are computed for all draws at once, since their counts are small."""
    of_counts = {metric.name: metric.of_counts for metric in metrics if metric.of_counts}
    others = [metric for metric in metrics if not metric.on_labels]
    measured, counted = [], []
    for weights in draws:
        tally = Tally(outcomes, weights)
        measured.append([metric.of_tally(tally) for metric in others])
        if of_counts:
            counted.append([tally.counts.tp, tally.counts.predicted, tally.counts.actual])
    scores = dict(zip([metric.name for metric in others], np.concatenate(measured, axis=-1), strict=True))
    if of_counts:
        tp, predicted, actual = np.concatenate(counted, axis=-1)
        scores |= {name: of(Counts(tp, predicted, actual, outcomes.positive)) for name, of in of_counts.items()}
    return scores
