"""Scores out-of-fold outputs, such that whatever is learnt from them is scored on rows that it did not see."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from app.arrays import Bools, Floats, Ints
from app.inference.predictors import Finish
from app.inference.tasks import Classification, Task
from app.learning.calibration import fit_calibration
from app.learning.metrics import METRICS, Metric, Scores, metric_named, score_all
from app.learning.problem import Problem
from app.learning.recipe import Recipe, Threshold
from app.learning.splits import deal
from app.learning.thresholds import EVEN, choose_threshold

BLOCKS = 5
EVERY = slice(None)


@dataclass(frozen=True)
class Settled:
    """Outputs after calibration, and the decisions made from them as outputs of 0 and 1."""

    outputs: Floats
    decided: Floats


@dataclass(frozen=True)
class Policy:
    """How a fit's outputs become predictions. The task carries the threshold."""

    task: Task
    calibration: Finish | None = None

    def apply(self, outputs: Floats) -> Settled:
        outputs = self.calibration.apply(outputs) if self.calibration else outputs
        if isinstance(self.task, Classification) and self.task.threshold != EVEN:
            return Settled(outputs, np.eye(2)[self.task.decide(outputs)])
        return Settled(outputs, outputs)


@dataclass(frozen=True)
class Judge:
    """Works on outputs in the order of `Problem.checked`. What is chosen for a block is chosen on the other blocks."""

    task: Task
    metric: Metric
    rule: Threshold | None
    y: Floats
    folds: tuple[slice, ...]
    blocks: tuple[Bools, ...]
    weights: Floats

    @classmethod
    def of(cls, problem: Problem, recipe: Recipe) -> Self:
        rows, checked = problem.train, problem.checked
        ends = np.cumsum([0, *(len(fold.check) for fold in problem.folds)])
        dealt = deal(rows, BLOCKS, problem.seed)[checked]
        blocks = tuple(dealt == number for number in np.unique(dealt))
        rule = EVEN if recipe.algorithm == "baseline" and recipe.threshold is None else recipe.threshold
        folds = tuple(map(slice, ends[:-1], ends[1:], strict=True))
        weights = np.ones(len(checked)) if rows.weights is None else rows.weights[checked]
        metric = metric_named(recipe.metric, rows.task.name)
        return cls(rows.task, metric, rule, rows.y[checked], folds, blocks, weights)

    def others(self, block: Bools) -> Bools:
        return ~block if len(self.blocks) > 1 else block

    def policy(
        self, outputs: Floats, calibrate: bool, rows: Bools | Ints | slice = EVERY, decide: bool = True
    ) -> Policy:
        task, y, outputs = self.task, self.y[rows], outputs[rows]
        if not isinstance(task, Classification):
            return Policy(task)
        calibration = fit_calibration(y, outputs, self.weights[rows]) if calibrate else None
        if task.positive is not None and decide:
            outputs = calibration.apply(outputs) if calibration else outputs
            task = replace(task, threshold=choose_threshold(task, y, outputs, self.rule, self.metric))
        return Policy(task, calibration)

    def settle(self, by_block: Sequence[Floats], calibrate: bool | Sequence[bool], decide: bool = True) -> Settled:
        """Each block takes its rows from its own item of `by_block`: what was chosen without looking at it."""
        settled = Settled(np.empty_like(by_block[0]), np.empty_like(by_block[0]))
        each = [calibrate] * len(by_block) if isinstance(calibrate, bool) else calibrate
        for block, outputs, calibrated in zip(self.blocks, by_block, each, strict=True):
            part = self.policy(outputs, calibrated, self.others(block), decide).apply(outputs[block])
            settled.outputs[block], settled.decided[block] = part.outputs, part.decided
        return settled

    def settle_one(self, outputs: Floats, calibrate: bool) -> Settled:
        """Only as much as the metric needs."""
        if not calibrate and not self.metric.on_labels:
            return Settled(outputs, outputs)
        return self.settle([outputs] * len(self.blocks), calibrate, self.metric.on_labels)

    def score(self, settled: Settled, rows: Bools | Ints | slice = EVERY) -> float:
        return self.metric(self.task, self.y[rows], self.relevant(settled)[rows])

    def relevant(self, settled: Settled) -> Floats:
        return settled.decided if self.metric.on_labels else settled.outputs

    def scores(self, settled: Settled) -> Scores:
        scores = score_all(self.task, self.y, settled.outputs)
        if np.array_equal(settled.decided, settled.outputs):
            return scores
        decided = score_all(self.task, self.y, settled.decided)
        return {name: (decided if m.on_labels else scores)[name] for name, m in METRICS[self.task.name].items()}
