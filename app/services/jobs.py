"""Jobs as callers see them: submitting, watching and ending them early."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO

import anyio
from anyio import to_thread
from pydantic import BaseModel
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.db import Clock
from app.errors import Busy, Conflict, NotFound
from app.learning.progress import Trial
from app.models import Dataset, Hold, Job, JobTrial, Version, WorkerRow
from app.models.jobs import ACTIVE
from app.notices import Notice
from app.schemas.common import Page
from app.schemas.exploring import Exploration
from app.schemas.jobs import JobError, JobOut, JobResult, WorkerOut
from app.services import idempotency, queue
from app.services.context import Context
from app.services.idempotency import Idempotency
from app.services.paging import Paging, page
from app.services.records import fetch, find

STOPPABLE = ("train", "tune")
RESULTS: dict[str, type[JobResult | Exploration]] = {"explore": Exploration}
NO_WORKER = Notice("no_worker", "No worker is running, so this job waits. Start one with `fitserve worker`.")


@dataclass(frozen=True)
class Download:
    file: IO[bytes]
    name: str
    media_type: str


def repeated(context: Context, kind: str, request: BaseModel, token: Idempotency | None) -> JobOut | None:
    """The job that this very request has already started. Ask before checking what may have changed since."""
    if token is None:
        return None
    with context.db.read() as session:
        job_id = idempotency.earlier(session, token, kind + request.model_dump_json())
    return None if job_id is None else get(context, job_id)


def submit(
    context: Context,
    kind: str,
    request: BaseModel,
    token: Idempotency | None,
    *,
    model: str | None,
    datasets: Sequence[str] = (),
    version_id: str | None = None,
) -> JobOut:
    """Queue a checked request. Its datasets and version cannot be deleted until the job ends."""
    job = Job(id=Job.new_id(), kind=kind, model=model, request=request.model_dump(mode="json", exclude_unset=True))
    with context.db.write() as session:
        job_id = idempotency.claim(session, token, kind + request.model_dump_json(), job.id)
        if job_id == job.id:
            _require_room(context, session)
            held = [find(session, Dataset, dataset, lock=True).id for dataset in sorted(set(datasets))]
            held += [find(session, Version, version_id, lock=True).id] if version_id else []
            session.add(job)
            session.flush()
            session.add_all(Hold(job_id=job.id, record_id=record_id) for record_id in held)
            return _show(job, _any_worker(session))
    return get(context, job_id)


def held_version(session: Session, job_id: str) -> Version:
    """The version that the request meant when it was made; its alias may have moved since."""
    return session.scalars(select(Version).where(Version.id.in_(select(Hold.record_id).filter_by(job_id=job_id)))).one()


def _require_room(context: Context, session: Session) -> None:
    if session.scalars(select(func.count()).where(Job.state == "queued")).one() >= context.limits.max_queued_jobs:
        message = "Too many jobs are waiting. Try again when some have run."
        raise Busy("queue_full", f"{message} {context.limits.describe('max_queued_jobs')}")


def get(context: Context, job_id: str) -> JobOut:
    with context.db.read() as session:
        job = find(session, Job, job_id)
        shown = _show(job, job.state not in ACTIVE or _any_worker(session))
    if job.state == "succeeded":
        context.snapshot.refresh()  # Whoever hears of a new version may call it next.
    return shown


async def wait(context: Context, job: JobOut, seconds: float) -> JobOut:
    """The job once it has ended, or as it is when the time has passed or the server is stopping."""
    if job.state not in ACTIVE or not seconds:
        return job
    state, started = select(Job.state).where(Job.id == job.id), time.monotonic()

    def is_active() -> bool:
        with context.db.read() as session:
            return session.scalar(state) in ACTIVE

    while (waited := time.monotonic() - started) < seconds and not context.draining:
        await anyio.sleep(min(0.01 + waited / 50, 0.25, seconds - waited))
        if not await to_thread.run_sync(is_active):
            break
    return await to_thread.run_sync(get, context, job.id)


def list_jobs(context: Context, paging: Paging, state: str | None, kind: str | None, model: str | None) -> Page[JobOut]:
    filters = {"state": state, "kind": kind, "model": model}
    query = select(Job).filter_by(**{name: value for name, value in filters.items() if value is not None})
    with context.db.read() as session:
        any_worker = _any_worker(session)
        return page(session, query, Job.id, paging, lambda job: _show(job, any_worker))


def cancel(context: Context, job_id: str) -> JobOut:
    """The job's worker finds that it has lost the job, and kills its fits."""
    with context.db.write() as session:
        job = find(session, Job, job_id, lock=True)
        if job.state != "cancelled":
            _require_active(job)
            queue.end(session, job, "cancelled")
        return _show(job)


def stop(context: Context, job_id: str) -> JobOut:
    with context.db.write() as session:
        job = find(session, Job, job_id, lock=True)
        if job.kind not in STOPPABLE:
            raise Conflict(
                "not_stoppable", f"This {job.kind} job has no best result so far to keep. Cancel it instead."
            )
        if not job.stop_requested:
            _require_active(job)
            job.stop_requested = True
        return _show(job, _any_worker(session))


def _require_active(job: Job) -> None:
    if job.state not in ACTIVE:
        raise Conflict("job_ended", f"The job has already ended: its state is {job.state}.")


def trials(context: Context, job_id: str, paging: Paging) -> Page[Trial]:
    with context.db.read() as session:
        query = select(JobTrial).where(JobTrial.job_id == find(session, Job, job_id).id)
        return page(session, query, JobTrial.number, paging, lambda row: row.trial, descending=False)


def trials_after(context: Context, job_id: str, position: int) -> Sequence[JobTrial]:
    query = select(JobTrial).where(JobTrial.job_id == job_id, JobTrial.position > position)
    with context.db.read() as session:
        return session.scalars(query.order_by(JobTrial.position)).all()


def output(context: Context, job_id: str) -> Download:
    job = fetch(context.db, Job, job_id)
    key = output_key(context, job)
    return Download(context.storage.open(key), job.id + PurePosixPath(key).suffix, job.output_type or "")


def output_key(context: Context, job: Job) -> str:
    if job.state in ACTIVE:
        raise Conflict("job_not_ended", f"The job is still {job.state}. Wait for it with GET /jobs/{job.id}?wait=60.")
    if job.output_type is None:
        raise NotFound("no_output", f"This {job.kind} job, whose state is {job.state}, left nothing to download.")
    if job.output_key is None:
        days = context.settings.output_retention_days
        raise NotFound("output_expired", f"The output was deleted after {days:g} days. Run the job again.")
    return job.output_key


def list_workers(context: Context, paging: Paging) -> Page[WorkerOut]:
    with context.db.read() as session:
        running = session.execute(select(Job.id, Job.worker).where(Job.state == "running")).all()

        def show(row: WorkerRow) -> WorkerOut:
            jobs = [job.id for job in running if job.worker == row.id]
            return WorkerOut(
                id=row.id, host=row.host, pid=row.pid, started_at=row.created_at, max_jobs=row.max_jobs, jobs=jobs
            )

        return page(session, select(WorkerRow).where(WorkerRow.alive_until > Clock()), WorkerRow.id, paging, show)


def _any_worker(session: Session) -> bool:
    return session.scalar(select(WorkerRow.id).where(WorkerRow.alive_until > Clock()).limit(1)) is not None


def _show(job: Job, any_worker: bool = True) -> JobOut:
    return JobOut(
        id=job.id,
        kind=job.kind,
        state=job.state,
        model=job.model,
        progress=job.progress,
        result=None if job.result is None else RESULTS.get(job.kind, JobResult).model_validate(job.result),
        error=None if job.error_code is None else JobError(code=job.error_code, message=job.error_message or ""),
        notices=[*job.notices, *([NO_WORKER] if job.state in ACTIVE and not any_worker else [])],
        output=job.output_key and f"/jobs/{job.id}/output",
        attempts=job.attempt,
        stop_requested=job.stop_requested,
        created_at=job.created_at,
        started_at=job.started_at,
        ended_at=job.ended_at,
        request=job.request,
    )
