"""Weighs members by greedy ensemble selection on their out-of-fold outputs, within a serving cost."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from app.arrays import Bools, Floats, Ints
from app.inference.predictors import Finish, TargetUnits
from app.learning.calibration import fit_calibration
from app.learning.judging import Judge
from app.learning.rows import sample

STEPS = 24
# Worth about this many rows of evidence: it spreads weight among members that the rows cannot tell apart.
SHRINKAGE_ROWS = 8
MOST_ROWS = 30_000
MOST_RANKED_CELLS = 12_000
SQUARED_METRICS = ("rmse", "mse", "r2", "relative_squared_error", "correlation")


@dataclass(frozen=True)
class _Objective:
    """A loss of the weighted sum of `parts`, which has one item a member."""

    parts: Sequence[Floats]
    loss: Callable[[Floats], float]


def weigh(
    judge: Judge, outputs: Sequence[Floats], costs: Floats, most_cost: float, rows: Bools | None = None
) -> Floats:
    """A metric of ranks or labels is too jagged to trust alone, so it makes only the last third of the choices."""
    chosen = sample(np.arange(len(judge.y)) if rows is None else np.flatnonzero(rows), MOST_ROWS, 0)
    counts = np.zeros(len(outputs))
    smooth = _smooth_objective(judge, outputs, chosen)
    _select(smooth, counts, costs, most_cost, STEPS, len(chosen))
    if judge.task.name == "classification" and judge.metric.name != "log_loss":
        few = sample(chosen, max(MOST_RANKED_CELLS // judge.task.width, 1000), 0)
        task = judge.policy(mixed(outputs, counts), calibrate=False, rows=few).task
        asked = _Objective([each[few] for each in outputs], lambda mix: judge.metric.loss(task, judge.y[few], mix))
        _select(asked, counts, costs, most_cost, STEPS // 2, len(few))
    weights: Floats = counts / counts.sum()
    return weights


def smooth_loss(judge: Judge, outputs: Floats) -> float:
    objective = _smooth_objective(judge, [outputs], np.arange(len(outputs)))
    return objective.loss(objective.parts[0])


def mixed(outputs: Sequence[Floats], weights: Floats) -> Floats:
    total = sum(outputs[member] * weights[member] for member in np.flatnonzero(weights).tolist())
    return np.asarray(total / weights.sum())


def recalibration(judge: Judge, outputs: Floats, rows: Bools | slice = slice(None)) -> Finish | None:
    """Averaging makes a blend too timid, and a log target biases it. Both are undone where the metric gains."""
    y, outputs = judge.y[rows], outputs[rows]
    if judge.task.name == "classification":
        return fit_calibration(y, outputs, judge.weights[rows])
    if judge.metric.name not in SQUARED_METRICS or outputs.std() <= 1e-9 * y.std() or len(y) < 100:
        return None
    slope = float(np.clip(np.cov(y, outputs[:, 0], ddof=0)[0, 1] / outputs.var(), 0.5, 1.25))
    return TargetUnits(float(y.mean() - slope * outputs.mean()), slope)


def _smooth_objective(judge: Judge, outputs: Sequence[Floats], rows: Ints) -> _Objective:
    y = judge.y[rows]
    if judge.task.name == "classification":
        labels = y.astype(np.int64)
        return _Objective([each[rows, labels] + 1e-7 for each in outputs], lambda mix: -float(np.log(mix).mean()))
    errors = [each[rows, 0] - y for each in outputs]
    if judge.metric.name in SQUARED_METRICS:
        return _Objective(errors, lambda mix: float(mix @ mix) / len(y))
    scale = np.where(y == 0, np.inf, np.abs(y)) if judge.metric.name == "mape" else 1
    return _Objective([error / scale for error in errors], lambda mix: float(np.abs(mix).mean()))


def _select(objective: _Objective, counts: Floats, costs: Floats, most_cost: float, steps: int, rows: int) -> None:
    """Adds to `counts`, one member a step. Any member may come first, whatever it costs."""
    total = sum(objective.parts[member] * counts[member] for member in np.flatnonzero(counts).tolist())
    for _ in range(steps):
        size, room = counts.sum() + 1, most_cost - costs[counts > 0].sum()
        allowed = np.flatnonzero((counts > 0) | (costs <= room) | (size == 1)).tolist()
        losses = np.array([objective.loss((total + objective.parts[member]) / size) for member in allowed])
        crowding = SHRINKAGE_ROWS / rows * 2 * counts[allowed] / size**2
        best = allowed[int(np.argmin(losses + np.nan_to_num(abs(losses.min()), posinf=0) * crowding))]
        counts[best] += 1
        total = total + objective.parts[best]
