"""Cross-validates candidates on the runner's cores, within the time budget."""

import math
from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import numpy as np

from app.arrays import Floats
from app.errors import Unavailable
from app.inference.packing import pack, packable, unpack
from app.learning.candidates import Candidate
from app.learning.catalogue.entry import Params
from app.learning.folds import FoldResult, fit_folds
from app.learning.progress import Progress, Trial
from app.learning.study import POLL_SECONDS, Study
from app.notices import readable

MOST_TASKS_A_FAMILY = 20
KEPT_OUTPUT_BYTES = 128 * 2**20
# A fit on all training rows, then compiling and checking it, against a fit on one fold.
FINAL_FIT_FACTOR = 2.0


@packable
@dataclass(frozen=True)
class Record:
    """A finished trial. `losses` has, for each of the judge's blocks, the loss on the other blocks."""

    key: str
    trial: Trial
    losses: tuple[float, ...] = ()
    fold_seconds: float = 0.0


@dataclass(frozen=True)
class Proposal:
    """`setting` is what the search varied."""

    number: int
    setting: Params
    candidate: Candidate
    most_rows: int | None = None

    @property
    def key(self) -> str:
        return f"{self.number} {self.most_rows} {self.candidate.key()}"


@dataclass
class _Family:
    """Proposals that one fit on each fold serves."""

    proposals: list[Proposal]
    by_fold: dict[int, list[FoldResult]] = field(default_factory=dict)
    started: float | None = None
    ended: bool = False


@dataclass
class _Task:
    family: _Family
    folds: range
    started: float | None = None


class Trials:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.proposals: list[Proposal] = []
        self.records: dict[int, Record] = {}
        self.planned = 1
        self._resumed = {record.key: record for record in (unpack(state, Record) for state in study.monitor.resumed)}
        self._outputs: dict[int, Floats] = {}
        self._best: Record | None = None
        self._folds_done = 0

    @property
    def is_over(self) -> bool:
        """Time is kept back to fit the best candidate on all training rows."""
        reserved = FINAL_FIT_FACTOR * self._best.fold_seconds if self._best else 0
        return self.study.clock.left <= reserved or self.study.monitor.should_stop()

    def loss(self, record: Record) -> float:
        return self.study.judge.metric.as_loss(record.trial.mean)

    def run(self, settings: Sequence[tuple[Params, Candidate]], most_rows: int | None = None) -> list[Record]:
        """The records of those that were tried before the time ran out."""
        proposals = [Proposal(n, *pair, most_rows) for n, pair in enumerate(settings, len(self.proposals) + 1)]
        self.proposals += proposals
        for proposal in proposals:
            if proposal.key in self._resumed:
                self._folds_done += len(self.study.problem.folds)
                self._keep(self._resumed[proposal.key])
        self._run_families(_families([proposal for proposal in proposals if proposal.number not in self.records]))
        return [self.records[proposal.number] for proposal in proposals if proposal.number in self.records]

    def outputs(self, number: int) -> Floats:
        """A complete trial's out-of-fold outputs, fitted again if they are no longer at hand."""
        if number not in self._outputs:
            futures = [self._submit(task) for task in self._tasks(_Family([self.proposals[number - 1]]))]
            self._outputs[number] = np.concatenate([one.outputs for future in futures for [one] in future.result()])
        return self._outputs[number]

    def _tasks(self, family: _Family) -> list[_Task]:
        folds = len(self.study.problem.folds)
        size = math.ceil(folds / MOST_TASKS_A_FAMILY)
        return [_Task(family, range(start, min(start + size, folds))) for start in range(0, folds, size)]

    def _submit(self, task: _Task) -> Future[list[list[FoldResult]]]:
        proposals = task.family.proposals
        candidates = [proposal.candidate for proposal in proposals]
        return self.study.runner.submit(
            partial(fit_folds, self.study.shared, task.folds, candidates, proposals[0].most_rows)
        )

    def _run_families(self, families: list[_Family]) -> None:
        waiting = deque(task for family in families for task in self._tasks(family))
        running: dict[Future[list[list[FoldResult]]], _Task] = {}
        while (waiting or running) and not self.is_over:
            while waiting and len(running) < 2 * self.study.runner.slots:
                if not (task := waiting.popleft()).family.ended:
                    running[self._submit(task)] = task
            for future in wait(running, POLL_SECONDS, FIRST_COMPLETED).done:
                self._collect(running.pop(future), future)
            for future, task in running.items():
                if task.started is None and future.running():
                    task.started = self.study.clock.used
                    task.family.started = task.family.started or task.started
                if self._is_hopeless(task):
                    self._fail(task.family, "timed_out", "It could not finish within the time budget.")
                if task.family.ended:
                    self.study.runner.kill(future)
        for future, task in running.items():
            self.study.runner.kill(future)
            if task.family.started is not None:
                self._fail(task.family, "timed_out", "The search ended first.")

    def _is_hopeless(self, task: _Task) -> bool:
        """At this pace its family would outlast the budget, so others may as well have the time."""
        if task.started is None or self.planned == 1:
            return False
        clock = self.study.clock
        rounds = math.ceil(
            (len(self.study.problem.folds) - len(task.family.by_fold)) / len(task.folds) / self.study.runner.slots
        )
        return clock.used - task.started > max(1.0, (clock.budget_seconds - task.started) / max(rounds, 1))

    def _collect(self, task: _Task, future: Future[list[list[FoldResult]]]) -> None:
        family, study = task.family, self.study
        if family.ended:
            return
        try:
            family.by_fold.update(zip(task.folds, future.result(), strict=True))
        except Unavailable:
            raise  # An outage is no fault of the candidate's: the job is handed back.
        except Exception as error:
            self._fail(family, "failed", str(error))
            return
        self._folds_done += len(task.folds) * len(family.proposals)
        if len(family.by_fold) == len(study.problem.folds):
            family.ended = True
            by_proposal = zip(*(family.by_fold.pop(fold) for fold in range(len(study.problem.folds))), strict=True)
            for proposal, results in zip(family.proposals, by_proposal, strict=True):
                self._complete(proposal, results, len(family.proposals))
        best = f"; best {study.judge.metric.name} {readable(self._best.trial.mean or 0)}" if self._best else ""
        total = max(self.planned * len(study.problem.folds), self._folds_done) + 1
        study.monitor.on_progress(Progress(self._folds_done, total, f"Cross-validating{best}"))

    def _complete(self, proposal: Proposal, results: Sequence[FoldResult], sharers: int) -> None:
        judge, candidate = self.study.judge, proposal.candidate
        trial, settled = self.study.scored(
            proposal.number, candidate.algorithm, proposal.setting, results, candidate.entry.calibrate
        )
        losses = tuple(judge.metric.as_loss(judge.score(settled, judge.others(block))) for block in judge.blocks)
        fold_seconds = sharers * max(result.seconds for result in results)
        self._outputs[proposal.number] = np.concatenate([result.outputs for result in results])
        self._announce(Record(proposal.key, replace(trial, rows=proposal.most_rows), losses, fold_seconds))
        if len(self._outputs) > max(10, KEPT_OUTPUT_BYTES // settled.outputs.nbytes):
            del self._outputs[max(self._outputs, key=lambda number: self.loss(self.records[number]))]

    def _fail(self, family: _Family, state: Literal["failed", "timed_out"], error: str) -> None:
        if family.ended:
            return
        family.ended = True
        seconds = 0 if family.started is None else self.study.clock.used - family.started
        for one in family.proposals:
            metric = self.study.judge.metric.name
            trial = Trial(one.number, one.candidate.algorithm, one.setting, state, metric, seconds, error=error)
            self._announce(Record(one.key, replace(trial, rows=one.most_rows)))

    def _announce(self, record: Record) -> None:
        self._keep(record)
        self.study.monitor.on_trial(record.trial, pack(record))

    def _keep(self, record: Record) -> None:
        self.records[record.trial.number] = record
        if self.loss(record) < (self.loss(self._best) if self._best else math.inf):
            self._best = record


def _families(proposals: Sequence[Proposal]) -> list[_Family]:
    """Each is in rising order of its swept parameter, which it holds each value of once."""
    families: dict[str, list[Proposal]] = {}
    for proposal in proposals:
        candidate, sweep = proposal.candidate, proposal.candidate.entry.sweep
        key = candidate.key(without=sweep.param) if sweep and _swept_value(proposal) > -math.inf else proposal.key
        families.setdefault(key, []).append(proposal)
    return [_Family(sorted(members, key=_swept_value)) for members in families.values()]


def _swept_value(proposal: Proposal) -> float:
    sweep = proposal.candidate.entry.sweep
    value = proposal.candidate.params.get(sweep.param) if sweep else None
    return value if isinstance(value, int | float) else -math.inf
