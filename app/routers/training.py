from anyio import to_thread

from app.learning.catalogue import AlgorithmInfo, describe
from app.routers.dependencies import CallerDep, ContextDep, IdempotencyDep, JobReplyDep
from app.routers.routing import READ, WRITE, make_router
from app.schemas.common import Page
from app.schemas.jobs import JobOut
from app.schemas.training import TrainRequest, TuneRequest
from app.services import training

router = make_router("training")


@router.post("/train", summary="Train a version", status_code=202, dependencies=[WRITE])
async def train(
    body: TrainRequest, context: ContextDep, caller: CallerDep, token: IdempotencyDep, reply: JobReplyDep
) -> JobOut:
    """Starts a job that fits a new version of a model and measures it on rows that it never saw.

    The status is 202 even with `wait`, so read `state`; `result` names the version. A model's first version is served
    at once, and a later one when it is promoted.
    """
    return await reply(await to_thread.run_sync(training.submit, context, caller, body, token))


@router.post("/tune", summary="Search for the best settings", status_code=202, dependencies=[WRITE])
async def tune(
    body: TuneRequest, context: ContextDep, caller: CallerDep, token: IdempotencyDep, reply: JobReplyDep
) -> JobOut:
    """Starts a job that cross-validates candidates and stores the best as a new version."""
    return await reply(await to_thread.run_sync(training.submit, context, caller, body, token))


@router.get("/algorithms", summary="List algorithms", dependencies=[READ])
def list_algorithms() -> Page[AlgorithmInfo]:
    """Each with its tasks, parameters and default search space."""
    return Page(items=describe(), next=None)
