"""A race's finished trials as bytes, so that an interrupted job goes on from them."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from app.arrays import Floats
from app.errors import FitserveError
from app.inference.packing import pack, packable, unpack
from app.inference.predictors import Finish, Predictor
from app.inference.vectored import first_vector
from app.learning.auto.members import Member, Model, Plan
from app.learning.candidates import Candidate
from app.learning.clock import Clock
from app.learning.options import Preprocessing
from app.learning.progress import Trial
from app.learning.study import Study

# Of the budget, so that a late interruption leaves time to fit again what the blend needs.
LEAST_SHARE_LEFT = 0.2


@dataclass(frozen=True)
class Ended:
    """`member` is None unless the trial is complete. `at_seconds` is how much of the budget had been used."""

    plan: Plan
    trial: Trial
    member: Member | None
    at_seconds: float


@packable
@dataclass(frozen=True, eq=False)
class SavedTrial:
    basis: str
    candidate: str
    plan: tuple[str, float, int, bool]
    trial: Trial
    at_seconds: float
    fit: tuple[Floats, Finish | None, int, float] | None
    models: tuple[tuple[Predictor, float, float], ...]


@dataclass(frozen=True)
class Archive:
    study: Study

    @cached_property
    def _basis(self) -> str:
        """Another attempt may have other folds, on other cores, or its columns in another order."""
        problem = self.study.problem
        columns = repr(problem.train.signature.columns).encode()
        for texts in problem.train.values.texts.values():  # Or another model may have embedded its texts.
            columns += first_vector(texts).tobytes()
        return hashlib.sha256(columns + problem.train_numbers[problem.checked].tobytes()).hexdigest()

    def save(self, ended: Ended) -> bytes:
        plan, member = ended.plan, ended.member
        saved = SavedTrial(
            self._basis,
            plan.candidate.key(),
            (plan.family, plan.seconds, plan.most_rows, plan.bagged),
            ended.trial,
            ended.at_seconds,
            (member.outputs, member.finish, member.rounds, member.fit_seconds) if member else None,
            tuple((m.predictor, m.row_seconds, m.batch_seconds) for m in (member.models if member else ())),
        )
        return pack(saved)

    def earlier(self) -> Iterator[Ended]:
        """What is damaged, or of no use to this attempt, is tried again."""
        for state in self.study.monitor.resumed:
            with suppress(FitserveError):
                if (saved := unpack(state, SavedTrial)).basis == self._basis:
                    yield self._restored(saved)

    def _restored(self, saved: SavedTrial) -> Ended:
        algorithm, params, options = json.loads(saved.candidate)
        candidate = Candidate.of(algorithm, self.study.judge.task.name, params, Preprocessing.model_validate(options))
        family, seconds, most_rows, bagged = saved.plan
        plan, models = Plan(family, candidate, seconds, most_rows, bagged), [Model(*model) for model in saved.models]
        member = Member(plan, saved.trial, *saved.fit, models) if saved.fit else None
        return Ended(plan, saved.trial, member, saved.at_seconds)


def clock_after(clock: Clock, earlier: Sequence[Ended]) -> Clock:
    """Kept trials count against the budget, or a job that is interrupted again and again would never end."""
    spent = min(max((ended.at_seconds for ended in earlier), default=0), (1 - LEAST_SHARE_LEFT) * clock.budget_seconds)
    return replace(clock, started=min(clock.started, clock.started + clock.used - spent))
