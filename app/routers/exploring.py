from anyio import to_thread
from fastapi import Response

from app.learning.exploring.methods import ExploreMethod, describe
from app.routers.dependencies import ContextDep, IdempotencyDep, JobReplyDep
from app.routers.downloads import attachment
from app.routers.pictures import Svg
from app.routers.routing import READ, WRITE, make_router
from app.schemas.common import Page
from app.schemas.datasets import DatasetOut
from app.schemas.exploring import ExplorationOut, ExploreRequest, SaveExplorationRequest
from app.schemas.jobs import JobOut
from app.services import exploring

router = make_router("exploring")


@router.post("/explore", summary="Find clusters, a map, outliers or rules", status_code=202, dependencies=[WRITE])
async def explore(body: ExploreRequest, context: ContextDep, token: IdempotencyDep, reply: JobReplyDep) -> JobOut:
    """Starts a job that needs no target. Its `result` has the findings, and its output adds those for each row."""
    return await reply(await to_thread.run_sync(exploring.submit, context, body, token))


@router.get("/explore/methods", summary="List the ways to explore", dependencies=[READ])
def list_explore_methods() -> Page[ExploreMethod]:
    return Page(items=describe(), next=None)


@router.get(
    "/jobs/{job_id}/exploration",
    summary="Get all of an exploration's findings",
    dependencies=[READ],
    response_model=ExplorationOut,
)
def get_exploration(job_id: str, context: ContextDep) -> Response:
    """The same as the job's output."""
    return attachment(exploring.output(context, job_id))


@router.get("/jobs/{job_id}/plots/{plot}.svg", summary="Draw an exploration", dependencies=[READ], response_class=Svg)
def plot_exploration(job_id: str, plot: str, context: ContextDep) -> Svg:
    """The job's result lists its `plots`."""
    return Svg(exploring.plot(context, job_id, plot))


@router.post(
    "/jobs/{job_id}/dataset", summary="Save an exploration as a dataset", status_code=201, dependencies=[WRITE]
)
def save_exploration(
    job_id: str,
    response: Response,
    context: ContextDep,
    token: IdempotencyDep,
    body: SaveExplorationRequest | None = None,
) -> DatasetOut:
    """The explored dataset's cells and typing, with `cluster`, or `map_x` and `map_y`, or `outlier` and its score."""
    dataset = exploring.save(context, job_id, body or SaveExplorationRequest(), token)
    response.headers["Location"] = f"/datasets/{dataset.id}"
    return dataset
