from collections.abc import AsyncIterator
from typing import Annotated

from anyio import to_thread
from fastapi import Header, Query, Response
from fastapi.responses import StreamingResponse
from fastapi.sse import format_sse_event

from app.learning.progress import Trial
from app.routers.dependencies import ContextDep, PagingDep, Wait
from app.routers.downloads import attachment, binary
from app.routers.routing import READ, WRITE, make_router
from app.schemas.common import Page
from app.schemas.jobs import JobOut, JobState, WorkerOut
from app.services import events, jobs
from app.services.protocols.exchange import JSON
from app.tables.writing import MEDIA_TYPES

router = make_router("jobs")


@router.get("/jobs", summary="List jobs", dependencies=[READ])
def list_jobs(
    context: ContextDep,
    paging: PagingDep,
    state: JobState | None = None,
    kind: Annotated[str | None, Query(description="As in a job's `kind`, such as `train` or `predict`.")] = None,
    model: str | None = None,
) -> Page[JobOut]:
    """Newest first."""
    return jobs.list_jobs(context, paging, state, kind, model)


@router.get("/jobs/{job_id}", summary="Get or wait for a job", dependencies=[READ])
async def get_job(job_id: str, context: ContextDep, wait: Wait = 0) -> JobOut:
    """The status is 200 even if the job has failed, or `wait` ran out first, so read `state`."""
    return await jobs.wait(context, await to_thread.run_sync(jobs.get, context, job_id), wait)


@router.post("/jobs/{job_id}/cancel", summary="Cancel a job", dependencies=[WRITE])
def cancel_job(job_id: str, context: ContextDep) -> JobOut:
    """Kills its fits and keeps no version."""
    return jobs.cancel(context, job_id)


@router.post("/jobs/{job_id}/stop", summary="Stop a job and keep the best so far", dependencies=[WRITE])
def stop_job(job_id: str, context: ContextDep) -> JobOut:
    """The job tries no more candidates, and then stores its version as usual."""
    return jobs.stop(context, job_id)


@router.get("/jobs/{job_id}/trials", summary="List a job's trials", dependencies=[READ])
def list_trials(job_id: str, context: ContextDep, paging: PagingDep) -> Page[Trial]:
    """Those that have ended so far, by number."""
    return jobs.trials(context, job_id, paging)


@router.get(
    "/jobs/{job_id}/events",
    summary="Follow a job",
    dependencies=[READ],
    response_class=Response,
    # No type: some tools apply this schema to the whole stream, which is a string, and others to each event.
    responses={200: {"content": {"text/event-stream": {"schema": {"required": ["event", "data"]}}}}},
)
def follow_job(
    job_id: str, context: ContextDep, position: Annotated[int, Header(alias="Last-Event-ID", ge=0, lt=2**31)] = 0
) -> Response:
    """Server-sent events: `progress` with the job, `trial` with each trial, and last `done` with the ended job."""
    jobs.get(context, job_id)

    async def stream() -> AsyncIterator[bytes]:
        async for event in events.follow(context, job_id, position):
            event_id = None if event.position is None else str(event.position)
            yield format_sse_event(data_str=event.json, event=event.name, id=event_id)

    unbuffered = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return StreamingResponse(stream(), headers=unbuffered, media_type="text/event-stream")


@router.get(
    "/jobs/{job_id}/output",
    summary="Download a job's output",
    dependencies=[READ],
    response_class=Response,
    responses=binary(*MEDIA_TYPES.values(), JSON),
)
def download_job_output(job_id: str, context: ContextDep) -> Response:
    """A batch job's predictions, or JSON: an exploration's is typed at `/jobs/{job_id}/exploration`."""
    return attachment(jobs.output(context, job_id))


@router.get("/workers", summary="List live workers", dependencies=[READ])
def list_workers(context: ContextDep, paging: PagingDep) -> Page[WorkerOut]:
    return jobs.list_workers(context, paging)
