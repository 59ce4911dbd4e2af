"""Jobs as workers see them. Every write names its attempt, and is refused once the job has moved on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

from sqlalchemy import Select, delete, func, select
from sqlalchemy.orm import Session

from app.db import Clock, upsert
from app.errors import Failed, FitserveError
from app.learning.progress import Progress, Trial
from app.models import Hold, Job, JobTally, JobTrial, WorkerRow
from app.models.base import now
from app.models.jobs import ACTIVE
from app.services.context import Context
from app.services.runs import Commit, Outcome

DURATION_BOUNDS = ("0.5", "1.0", "5.0", "15.0", "60.0", "300.0", "1800.0", "7200.0", "+Inf")


class Lost(Exception):
    """The job was cancelled, or has gone to another attempt."""


@dataclass(frozen=True)
class News:
    """What an attempt has not stored yet. `state_key` names the file with the trials' states."""

    progress: Progress | None = None
    trials: Sequence[Trial] = ()
    state_key: str | None = None


def claim(
    context: Context, worker: str, kinds: Collection[str], rescue: bool = True, passing: Collection[str] = ()
) -> Job | None:
    """The oldest free job whose id is not in `passing`. With `rescue`, that may be one whose lease has run out."""
    any_free, oldest_free = _free(tuple(kinds), rescue, tuple(passing))
    with context.db.read() as session:  # An idle worker takes no write lock.
        if session.scalar(any_free) is None:
            return None
    with context.db.write() as session:
        while job := session.scalar(oldest_free):
            job.losses += job.state == "running"
            if job.losses < context.settings.max_job_attempts:
                job.state, job.worker, job.attempt = "running", worker, job.attempt + 1
                job.started_at = job.started_at or now()
                job.progress = Progress(0, 0, "Starting.")
                _hold_for(session, job, context.settings.job_lease_seconds)
                return job
            message = f"{job.losses} workers in turn died or fell silent on this job. Check their logs and memory."
            end(session, job, "failed", Failed("worker_lost", message))
    return None


@lru_cache(maxsize=8)
def _free(kinds: tuple[str, ...], rescue: bool, passing: tuple[str, ...]) -> tuple[Select[str], Select[Job]]:
    """A worker asks many times a second, and making a query takes longer than running it."""
    states = ACTIVE if rescue else ("queued",)
    free = select(Job).where(Job.state.in_(states), Job.held_until <= Clock(), Job.id.not_in(passing))
    # The empty suffix keeps the planner off the index of kinds, which lists every ended job too.
    free = free.where((Job.kind + "").in_(kinds)).limit(1)
    # By a column with no index, or the planner may walk every ended job in order of id.
    return free.with_only_columns(Job.id), free.order_by(Job.created_at).with_for_update(skip_locked=True)


def report(context: Context, claimed: Job, news: News) -> None:
    with context.db.write() as session:
        _own(session, claimed, news)


def renew(context: Context, claimed: Job) -> bool:
    """Extends the lease. Returns whether the job has been asked to stop."""
    with context.db.write() as session:
        job = _own(session, claimed, News())
        _hold_for(session, job, context.settings.job_lease_seconds)
        return job.stop_requested


def check(context: Context, claimed: Job) -> bool:
    """Like `renew`, with no write."""
    with context.db.read() as session:
        stop_requested: bool | None = session.scalar(_fenced(claimed).with_only_columns(Job.stop_requested))
    if stop_requested is None:
        raise Lost
    return stop_requested


def succeed(context: Context, claimed: Job, news: News, commit: Outcome | Commit) -> None:
    with context.db.write() as session:
        job = _own(session, claimed, news)
        outcome = commit if isinstance(commit, Outcome) else commit(session)
        job.result, job.notices = outcome.result.model_dump(mode="json"), outcome.notices
        if outcome.output is not None:
            job.output_key, job.output_type = outcome.output.key, outcome.output.media_type
        total = max(job.progress.total, 1)
        job.progress = Progress(total, total, "Done.")
        end(session, job, "succeeded")


def fail(context: Context, claimed: Job, news: News, error: FitserveError) -> None:
    with context.db.write() as session:
        end(session, _own(session, claimed, news), "failed", error)


def hand_back(context: Context, claimed: Job, reason: str, pause_seconds: float) -> None:
    """Queues the job again, through no fault of its own."""
    with context.db.write() as session:
        job = _own(session, claimed, News())
        job.state, job.worker = "queued", None
        job.progress = Progress(job.progress.done, job.progress.total, f"Queued again. {reason}")
        _hold_for(session, job, pause_seconds)


def end(session: Session, job: Job, state: str, error: FitserveError | None = None) -> None:
    job.state, job.ended_at = state, now()
    if error is not None:
        job.error_code, job.error_message = error.code, error.message.replace("\0", "\\0")
    session.execute(delete(Hold).where(Hold.job_id == job.id))
    seconds = max((job.ended_at - (job.started_at or job.ended_at)).total_seconds(), 0)
    bound = next(bound for bound in DURATION_BOUNDS if seconds <= float(bound))
    first = upsert(session, JobTally).values(kind=job.kind, state=state, bound_seconds=bound, jobs=1, seconds=seconds)
    more = {"jobs": JobTally.jobs + 1, "seconds": JobTally.seconds + seconds}
    session.execute(first.on_conflict_do_update(index_elements=JobTally.__table__.primary_key, set_=more))


def trial_states(context: Context, job_id: str) -> dict[int, str]:
    """The file that holds each finished trial's state, by the trial's number."""
    query = select(JobTrial.number, JobTrial.state_key).where(JobTrial.job_id == job_id).order_by(JobTrial.position)
    with context.db.read() as session:
        return {number: key for number, key in session.execute(query) if key is not None}


def announce(context: Context, worker: WorkerRow) -> None:
    """Shows the worker as alive for the length of a lease."""
    with context.db.write() as session:
        worker.alive_until = session.scalars(select(Clock())).one() + context.settings.job_lease_seconds
        session.merge(worker)


def retire(context: Context, worker: WorkerRow) -> None:
    with context.db.write() as session:
        session.execute(delete(WorkerRow).where(WorkerRow.id == worker.id))


def _fenced(claimed: Job) -> Select[Job]:
    return select(Job).where(Job.id == claimed.id, Job.attempt == claimed.attempt, Job.state == "running")


def _own(session: Session, claimed: Job, news: News) -> Job:
    job = session.scalar(_fenced(claimed).with_for_update())
    if job is None:
        raise Lost
    job.progress = news.progress or job.progress
    if news.trials:
        last = session.scalar(select(func.max(JobTrial.position)).where(JobTrial.job_id == job.id)) or 0
        insert = upsert(session, JobTrial)
        replace = {"trial": insert.excluded.trial, "state_key": insert.excluded.state_key}
        rows = [
            {"job_id": job.id, "number": number, "position": position, "state_key": news.state_key, "trial": trial}
            for position, (number, trial) in enumerate({item.number: item for item in news.trials}.items(), last + 1)
        ]
        session.execute(insert.on_conflict_do_update(index_elements=["job_id", "number"], set_=replace), rows)
    return job


def _hold_for(session: Session, job: Job, seconds: float) -> None:
    job.held_until = session.scalars(select(Clock())).one() + seconds
