"""What routes ask for by annotation. Plain routes call the functions."""

from typing import Annotated

from fastapi import Depends, Header, Query, Request, Response

from app.schemas.jobs import JobOut
from app.services import jobs
from app.services.access import Caller
from app.services.context import Context
from app.services.idempotency import Idempotency
from app.services.paging import Paging


def context_of(request: Request) -> Context:
    context: Context = request.scope["context"]
    return context


def caller_of(request: Request) -> Caller:
    caller: Caller = request.scope["caller"]
    return caller


def count_prediction(request: Request, model: str, version: int, rows: int) -> None:
    """Has this request's latency and rows counted under a version. Only for versions that exist."""
    request.scope["served"] = (model, version, rows)


# These are coroutines because FastAPI sends each plain function to a thread.
async def _context(request: Request) -> Context:
    return context_of(request)


async def _caller(request: Request) -> Caller:
    return caller_of(request)


async def _paging(
    limit: Annotated[int, Query(ge=1, le=1000, description="The most items on a page.")] = 100,
    cursor: Annotated[str | None, Query(description="The `next` of the page before.")] = None,
) -> Paging:
    return Paging(limit, cursor)


async def _idempotency(
    request: Request,
    token: Annotated[
        str | None,
        Header(alias="Idempotency-Key", max_length=255, description="A repeat with this key makes nothing new."),
    ] = None,
) -> Idempotency | None:
    return Idempotency(caller_of(request).id, token) if token else None


ContextDep = Annotated[Context, Depends(_context)]
CallerDep = Annotated[Caller, Depends(_caller)]
PagingDep = Annotated[Paging, Depends(_paging)]
IdempotencyDep = Annotated[Idempotency | None, Depends(_idempotency)]
Wait = Annotated[float, Query(ge=0, le=86_400, description="Answer when the job ends, or after this many seconds.")]


class JobReply:
    """Answers a request that started a job: sets `Location` and honours `?wait=`."""

    def __init__(self, context: ContextDep, response: Response, wait: Wait = 0) -> None:
        self._context = context
        self._response = response
        self._wait = wait

    async def __call__(self, job: JobOut) -> JobOut:
        self._response.headers["Location"] = f"/jobs/{job.id}"
        return await jobs.wait(self._context, job, self._wait)


JobReplyDep = Annotated[JobReply, Depends()]


TargetQuery = Annotated[str | None, Query(description="Which of a version's several targets to look at.")]
