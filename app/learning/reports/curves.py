"""The curves of a scorecard, thinned to what a plot can show."""

from statistics import NormalDist

import numpy as np

from app.arrays import Floats, Ints
from app.inference.tasks import Classification
from app.learning.metrics import RATES, defined
from app.learning.outcomes import Counts, Outcomes, Ranking, Tally
from app.learning.reports.shapes import (
    CalibrationCurve,
    Curves,
    PrecisionRecallCurve,
    QuantileCurve,
    ResidualSample,
    RocCurve,
    Series,
    ThresholdCurve,
)
from app.learning.rows import sample
from app.tables.columns import Label

POINTS = 200
MOST_CLASSES = 10
CALIBRATION_BINS = 10
SAMPLED_ROWS, WORST_ROWS = 1000, 10


def curves_of(tally: Tally) -> Curves:
    outcomes, task = tally.outcomes, tally.outcomes.task
    if not isinstance(task, Classification):
        return Curves(residuals=_residual_sample(outcomes), qq=_quantiles(outcomes.residuals))
    commonest = sorted(np.argsort(-tally.counts.actual[:-1], kind="stable")[:MOST_CLASSES].tolist())
    rankings = [
        (task.classes[at], tally.ranking(at)) for at in (commonest if task.positive is None else [task.positive])
    ]
    return Curves(
        roc=[_roc(label, ranking) for label, ranking in rankings if ranking.tp[-1] and ranking.fp[-1]],
        precision_recall=[_precision_recall(label, ranking) for label, ranking in rankings if ranking.tp[-1]],
        threshold=None if task.positive is None else _thresholds(tally.ranking(task.positive), task.threshold),
        calibration=_calibration(outcomes),
    )


def series(values: Floats) -> Series:
    return [defined(value) for value in values.tolist()]


def _thinned(*coordinates: Floats) -> Ints:
    """Points evenly spaced along a path, so that its bends are kept."""
    if len(coordinates[0]) <= POINTS:
        return np.arange(len(coordinates[0]))
    travelled = np.sum([np.abs(np.diff(values, prepend=values[0])) for values in coordinates], axis=0).cumsum()
    return np.unique(np.append(travelled.searchsorted(np.linspace(0, travelled[-1], POINTS - 1)), len(travelled) - 1))


def _roc(label: Label, ranking: Ranking) -> RocCurve:
    x, y = np.append(0, ranking.fp / ranking.fp[-1]), np.append(0, ranking.tp / ranking.tp[-1])
    kept = _thinned(x, y)
    return RocCurve(label=label, false_positive_rate=x[kept].tolist(), true_positive_rate=y[kept].tolist())


def _precision_recall(label: Label, ranking: Ranking) -> PrecisionRecallCurve:
    recall, precision = ranking.tp / ranking.tp[-1], ranking.tp / (ranking.tp + ranking.fp)
    kept = _thinned(recall)
    return PrecisionRecallCurve(label=label, recall=recall[kept].tolist(), precision=precision[kept].tolist())


def _thresholds(ranking: Ranking, chosen: float) -> ThresholdCurve:
    tp, fp = np.append(0, ranking.tp), np.append(0, ranking.fp)
    by_recall = ranking.scores[_thinned(ranking.tp / max(tp[-1], 1), ranking.scores)]
    thresholds = np.unique([*np.linspace(0, 1, 21).round(2), *by_recall, chosen])
    above = (-ranking.scores).searchsorted(-thresholds)
    counts = Counts.of_two(tp[above], fp[above], tp[-1] - tp[above], fp[-1] - fp[above])
    return ThresholdCurve(
        chosen=chosen,
        threshold=thresholds.tolist(),
        flagged_share=series(counts.predicted[1] / counts.total),
        **{name: series(RATES[name](counts)[1]) for name in ("precision", "recall", "f1")},
    )


def _calibration(outcomes: Outcomes) -> CalibrationCurve:
    claimed = outcomes.decisions if outcomes.positive is None else outcomes.positive
    probabilities = outcomes.outputs[np.arange(len(outcomes.y)), claimed]
    bins = np.minimum(probabilities * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.int64)
    rows = np.bincount(bins)
    filled = rows > 0
    return CalibrationCurve(
        predicted=(np.bincount(bins, probabilities)[filled] / rows[filled]).tolist(),
        observed=(np.bincount(bins, outcomes.y == claimed)[filled] / rows[filled]).tolist(),
        rows=rows[filled].tolist(),
    )


def _residual_sample(outcomes: Outcomes) -> ResidualSample:
    rows = len(outcomes.y)
    worst = np.argpartition(-np.abs(outcomes.residuals), min(WORST_ROWS, rows - 1))[:WORST_ROWS]
    shown = outcomes.take(np.union1d(sample(np.arange(rows), SAMPLED_ROWS, seed=0), worst))
    return ResidualSample(
        actual=shown.y.tolist(), predicted=shown.outputs[:, 0].tolist(), residual=shown.residuals.tolist()
    )


def _quantiles(residuals: Floats) -> QuantileCurve | None:
    rows, spread, normal = len(residuals), residuals.std(), NormalDist()
    if not spread:
        return None
    ranks = np.arange(rows)
    if rows > POINTS:
        # Evenly spaced on the normal axis, so that the tails get their share of the points.
        edge = normal.inv_cdf(0.5 / rows)
        ranks = np.unique([int(rows * normal.cdf(z)) for z in np.linspace(edge, -edge, POINTS)])
    return QuantileCurve(
        normal=[normal.inv_cdf((rank + 0.5) / rows) for rank in ranks.tolist()],
        residual=((np.sort(residuals)[ranks] - residuals.mean()) / spread).tolist(),
    )
