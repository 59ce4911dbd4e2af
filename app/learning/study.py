"""What every way of choosing a model is given, and what it must come back with."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass

import numpy as np
from pydantic import JsonValue

from app.errors import Failed
from app.learning.clock import Clock
from app.learning.fitting import Fitted
from app.learning.folds import FoldResult
from app.learning.judging import Judge, Policy, Settled
from app.learning.metrics import defined
from app.learning.problem import Problem
from app.learning.progress import Monitor, Trial
from app.learning.results import Member
from app.learning.rows import Rows
from app.learning.runner import Runner

POLL_SECONDS = 0.05
# Given rows, a seed and a number of threads.
type Fit = Callable[[Rows, int, int], Fitted]


@dataclass(frozen=True)
class Study:
    problem: Problem
    shared: Callable[[], Problem]
    judge: Judge
    runner: Runner
    monitor: Monitor
    clock: Clock

    def scored(
        self, number: int, algorithm: str, params: dict[str, JsonValue], results: Sequence[FoldResult], calibrate: bool
    ) -> tuple[Trial, Settled]:
        """A complete trial, from one result for each fold."""
        judge, outputs = self.judge, np.concatenate([result.outputs for result in results])
        settled = judge.settle_one(outputs, calibrate)
        folds = np.array([judge.score(settled, rows) for rows in judge.folds])
        known = folds[np.isfinite(folds)]
        policy = judge.policy(outputs, calibrate, decide=judge.metric.on_labels)
        seen = judge.relevant(policy.apply(np.concatenate([result.train_outputs for result in results])))
        trial = Trial(
            number,
            algorithm,
            params,
            "complete",
            judge.metric.name,
            seconds=sum(result.seconds for result in results),
            mean=defined(judge.score(settled)),
            std_error=float(known.std(ddof=1) / math.sqrt(len(known))) if len(known) > 1 else None,
            folds=tuple(map(defined, folds)),
            train_mean=defined(judge.metric(judge.task, np.concatenate([r.train_y for r in results]), seen)),
        )
        return trial, settled


@dataclass(frozen=True)
class Choice:
    """`fit` makes the version that is measured, and `refit` one on other rows. `cv` is free of selection's flattery."""

    algorithm: str
    params: dict[str, JsonValue]
    preprocessing: dict[str, JsonValue]
    fit: Fit
    refit: Fit
    policy: Policy
    cv: Settled | None
    fit_seconds: float = 0.0
    trials: tuple[Trial, ...] = ()
    members: tuple[Member, ...] = ()
    best_simple: Member | None = None


def within[T](runner: Runner, future: Future[T], seconds: float, doing: str) -> T:
    if not wait([future], None if math.isinf(seconds) else max(seconds, 0)).done:
        runner.kill(future)
        raise Failed("time_budget_exceeded", f"The time ran out while {doing}. Raise `time_budget_seconds`.")
    return future.result()


def nothing_complete(trials: Sequence[Trial], stopped: bool) -> Failed:
    errors = [trial.error for trial in trials if trial.state == "failed"]
    if errors:
        return Failed("fit_failed", f"No candidate completed every fold. {errors[0]}")
    if stopped:
        return Failed("stopped_too_early", "The job was stopped before any model that learns had completed every fold.")
    return Failed(
        "time_budget_exceeded",
        "The time ran out before any candidate had completed every fold. "
        "Raise `time_budget_seconds`, or choose a quicker algorithm or fewer folds.",
    )
