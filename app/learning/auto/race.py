"""Keeps the cores busy with members until the time is up or the blend stops improving."""

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from app.errors import Unavailable
from app.learning.auto.blending import mixed, recalibration, smooth_loss, weigh
from app.learning.auto.members import FoldFit, Member, Model, Plan, fit_fold, fit_whole
from app.learning.auto.resuming import Archive, Ended
from app.learning.auto.strategy import Strategy
from app.learning.progress import Progress, Trial
from app.learning.publishing import SAMPLE_ROWS
from app.learning.recipe import Recipe
from app.learning.study import POLL_SECONDS, Study
from app.notices import readable

# It ends early once this many members in a row have gained less than this share of the loss between them.
PATIENCE, LEAST_GAIN = 10, 0.0005
MOST_MEMBERS = 80
# A fit that cannot watch the clock is killed at this many times its allowance, and a second more.
OVERRUN = 3


@dataclass(eq=False)
class _Entry:
    """A member whose folds are being fitted."""

    number: int
    plan: Plan
    folds: dict[int, FoldFit] = field(default_factory=dict)
    ended: bool = False


@dataclass(eq=False)
class _Task:
    run: Callable[[], Any]
    seconds: float
    owner: _Entry | Member
    fold: int = 0
    started: float = 0.0


class Race:
    def __init__(self, study: Study, recipe: Recipe, most_cost: float) -> None:
        self.trials: list[Trial] = []
        self.losses: dict[Member, float] = {}
        self._study, self._recipe, self._most_cost = study, recipe, most_cost
        self._strategy = Strategy(study, recipe)
        self._archive = Archive(study)
        self._weights: dict[Member, float] = {}
        self._history: list[float] = []
        self._refitted: set[Member] = set()
        self._waiting: deque[_Task] = deque()
        self._running: dict[Future[Any], _Task] = {}
        self._entered = 0
        self._blending_seconds = 0.0

    def resume(self, earlier: Sequence[Ended]) -> None:
        for ended in earlier:
            self._strategy.recall(ended.plan, _shown(ended.plan), ended.trial.seconds)
            self._entered = max(self._entered, ended.trial.number)
            self.trials.append(ended.trial)
            if ended.member:
                self.losses[ended.member] = smooth_loss(self._study.judge, ended.member.outputs)
        if self.losses:
            self._blend()

    def run(self) -> None:
        study = self._study
        while not study.monitor.should_stop() and (self._seconds_left() > 0 or not self._has_learnt()):
            self._fill()
            if not self._running:
                break
            done = [
                (future, self._running.pop(future))
                for future in wait(self._running, POLL_SECONDS, FIRST_COMPLETED).done
            ]
            self._start_waiting()
            for future, task in done:
                self._collect(task, future)
            for future, task in self._running.items():
                if self._has_learnt() and study.clock.used - task.started > OVERRUN * task.seconds + 1:
                    self._give_up(task, "timed_out", "It took far longer than its share of the time.")
                    study.runner.kill(future)
        for future, task in self._running.items():
            self._give_up(task, "timed_out", "The time ran out first.")
            study.runner.kill(future)

    def _has_learnt(self) -> bool:
        return any(member.models and member.plan.family != "baseline" for member in self.losses)

    def _seconds_left(self) -> float:
        """Time is kept back to blend again for each block, and to score the test rows."""
        row_seconds = sum(model.batch_seconds for member in self._weights for model in member.models)
        publishing = row_seconds * (len(self._study.problem.test) + SAMPLE_ROWS)
        refitting = sum(member.fit_seconds for member in self._weights) if self._recipe.refit else 0
        return self._study.clock.left - 7 * self._blending_seconds - publishing - refitting

    def _fill(self) -> None:
        slots, folds = self._study.runner.slots, len(self._study.problem.folds)
        while len(self._running) + len(self._waiting) < slots and not self._has_stalled():
            now, left = self._study.clock.used, self._seconds_left()
            promised = sum(max(task.started + task.seconds - now, 0) for task in self._running.values())
            promised += sum(task.seconds for task in self._waiting)
            fits = folds + (self._study.problem.timeline is not None) + (slots - 1) / 2 * (folds > 1)
            seconds = 0.85 * min(left, (left * slots - promised) / fits)
            if self._entered < 2 or not (self._has_learnt() or self._running or self._waiting):
                seconds = max(seconds, self._strategy.fit_seconds)
            plan = self._strategy.next(self.losses, self._weights, seconds)
            if plan is None:
                break
            self._enter(plan)
        self._start_waiting()

    def _has_stalled(self) -> bool:
        history = self._history
        stalled = len(history) > 1.5 * PATIENCE and min(history[-PATIENCE:]) >= min(history[:-PATIENCE]) * (
            1 - LEAST_GAIN
        )
        return stalled or self._entered >= MOST_MEMBERS

    def _enter(self, plan: Plan) -> None:
        """Of time-ordered folds only the last has seen enough to serve."""
        self._entered += 1
        entry, problem = _Entry(self._entered, plan), self._study.problem
        last = len(problem.folds) - 1
        for fold in range(last + 1):
            keep = fold == last or (plan.bagged and problem.timeline is None)
            run = partial(fit_fold, self._study.shared, fold, plan, self._seed(entry.number, fold), keep)
            self._waiting.append(_Task(run, plan.seconds, entry, fold))

    def _seed(self, number: int, fold: int) -> int:
        return (self._recipe.seed + 1000 * number + fold) % 2**31

    def _start_waiting(self) -> None:
        while self._waiting and len(self._running) < self._study.runner.slots:
            task = self._waiting.popleft()
            if not (isinstance(task.owner, _Entry) and task.owner.ended):
                task.started = self._study.clock.used
                self._running[self._study.runner.submit(task.run)] = task

    def _collect(self, task: _Task, future: Future[Any]) -> None:
        try:
            result: FoldFit | Model = future.result()
        except Unavailable:
            raise
        except Exception as error:
            self._give_up(task, "failed", str(error))
            return
        if isinstance(task.owner, Member) and isinstance(result, Model):
            task.owner.models = [result]
        elif isinstance(task.owner, _Entry) and isinstance(result, FoldFit) and not task.owner.ended:
            task.owner.folds[task.fold] = result
            if len(task.owner.folds) == len(self._study.problem.folds):
                self._admit(task.owner)

    def _admit(self, entry: _Entry) -> None:
        study, plan, fits = self._study, entry.plan, [fit for _, fit in sorted(entry.folds.items())]
        candidate, results = plan.candidate, [fit.result for fit in fits]
        trial, _ = study.scored(entry.number, candidate.algorithm, _shown(plan), results, candidate.entry.calibrate)
        outputs = np.concatenate([result.outputs for result in results])
        biased = candidate.preprocessing.log_target or (candidate.entry.calibrate and study.judge.task.width > 1)
        finish = recalibration(study.judge, outputs) if biased else None
        served = [fit for fit in fits if fit.model]
        member = Member(
            plan,
            replace(trial, rows=plan.most_rows if plan.most_rows < len(study.problem.train) else None),
            finish.apply(outputs) if finish else outputs,
            finish,
            rounds=math.ceil(np.mean([fit.rounds for fit in served])),
            fit_seconds=float(np.mean([fit.result.seconds for fit in served])),
            models=[fit.model for fit in served if fit.model],
        )
        self.losses[member] = smooth_loss(study.judge, member.outputs)
        self._end(entry, member.trial, member)
        self._blend()

    def _blend(self) -> None:
        """A member that earns a weight, and is not served by its folds, is then fitted on all rows."""
        study, started = self._study, time.thread_time()
        members = list(self.losses)
        outputs, costs = [member.outputs for member in members], np.array([m.models[0].row_seconds for m in members])
        weights = weigh(study.judge, outputs, costs, self._most_cost)
        self._weights = {member: weight for member, weight in zip(members, weights, strict=True) if weight}
        mix = mixed(outputs, weights)
        self._history.append(smooth_loss(study.judge, mix))
        self._blending_seconds = time.thread_time() - started
        for member in self._weights.keys() - self._refitted:
            if study.problem.timeline or not member.plan.bagged:
                self._refitted.add(member)
                run = partial(
                    fit_whole, study.shared, member.settled, round(1.25 * member.plan.most_rows), self._recipe.seed
                )
                self._waiting.appendleft(_Task(run, 1.5 * member.fit_seconds, member))
        score, budget = study.judge.score(study.judge.settle_one(mix, False)), math.ceil(study.clock.budget_seconds)
        best = f"best {study.judge.metric.name} {readable(score)}"
        message = f"Blending {len(self._weights)} of {len(members)} models; {best}"
        study.monitor.on_progress(Progress(min(int(study.clock.used), budget - 1), budget, message))

    def _give_up(self, task: _Task, state: Literal["failed", "timed_out"], error: str) -> None:
        """A member whose fit on all rows fails is still served by its last fold."""
        if isinstance(entry := task.owner, _Entry) and not entry.ended:
            seconds = self._study.clock.used - task.started + sum(fit.result.seconds for fit in entry.folds.values())
            algorithm, metric = entry.plan.candidate.algorithm, self._study.judge.metric.name
            self._end(entry, Trial(entry.number, algorithm, _shown(entry.plan), state, metric, seconds, error=error))

    def _end(self, entry: _Entry, trial: Trial, member: Member | None = None) -> None:
        entry.ended = True
        self._strategy.refund(entry.plan, trial.seconds)
        self.trials.append(trial)
        state = self._archive.save(Ended(entry.plan, trial, member, self._study.clock.used))
        self._study.monitor.on_trial(trial, state)


def _shown(plan: Plan) -> dict[str, Any]:
    usual = plan.candidate.entry.preprocessing.shown()
    options = {f"preprocessing.{k}": v for k, v in plan.candidate.preprocessing.shown().items() if v != usual.get(k)}
    return plan.candidate.params | options
