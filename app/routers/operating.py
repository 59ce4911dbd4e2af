from typing import Annotated

from anyio import to_thread
from fastapi import Query

from app.routers.dependencies import CallerDep, ContextDep, IdempotencyDep, JobReplyDep, PagingDep
from app.routers.predictions import VersionQuery
from app.routers.routing import ADMIN, READ, WRITE, make_router
from app.schemas.common import Page
from app.schemas.datasets import DatasetOut
from app.schemas.jobs import JobOut
from app.schemas.models import AliasOut
from app.schemas.operating import (
    FeedbackOut,
    FeedbackRequest,
    LogDatasetRequest,
    LoggedOut,
    MonitoringOut,
    PromoteRequest,
    PromotionOut,
    RetrainRequest,
    RollbackRequest,
    TrafficOut,
    TrafficRequest,
    UpdateRequest,
)
from app.schemas.plans import MonitoringSettings
from app.services.operating import feedback, log, monitoring, promotion, retraining, rollback, splitting, updating
from app.services.operating.expiring import WINDOW_DAYS

router = make_router("production")

MODEL = "/models/{name}"
Hours = Annotated[int, Query(ge=0, le=24 * WINDOW_DAYS, description="The current hour, and so many before it.")]
RowId = Annotated[str | None, Query(alias="id", description="Only this row's predictions, by any version.")]


@router.post(f"{MODEL}/rollback", summary="Roll an alias back", dependencies=[ADMIN])
def roll_back(name: str, context: ContextDep, caller: CallerDep, body: RollbackRequest | None = None) -> AliasOut:
    """To the version that it had before. Each call goes one step further back, and ends any canary."""
    return rollback.roll_back(context, caller, name, body or RollbackRequest())


@router.post(f"{MODEL}/promote", summary="Promote a version if it is better", dependencies=[ADMIN])
def promote_if_better(name: str, body: PromoteRequest, context: ContextDep, caller: CallerDep) -> PromotionOut:
    """Compares it with production on rows that neither was fitted on. `promoted` tells whether it won."""
    return promotion.promote(context, caller, name, body)


@router.put(f"{MODEL}/traffic", summary="Set a canary and a shadow", dependencies=[ADMIN])
def set_traffic(name: str, body: TrafficRequest, context: ContextDep) -> TrafficOut:
    """They apply to requests that ask for production, in every protocol. `{}` ends both."""
    return splitting.put(context, name, body)


@router.get(f"{MODEL}/traffic", summary="Get the canary and the shadow", dependencies=[READ])
def get_traffic(name: str, context: ContextDep) -> TrafficOut:
    """With how the shadow's answers compare with production's."""
    return splitting.get(context, name)


@router.get(f"{MODEL}/monitoring", summary="Get drift and live scores", dependencies=[READ])
def get_monitoring(
    name: str, context: ContextDep, version: VersionQuery = None, hours: Hours = monitoring.DEFAULT_HOURS
) -> MonitoringOut:
    """How a version's inputs and predictions differ from those of training, and how versions score on feedback."""
    return monitoring.report(context, name, version, hours)


@router.put(f"{MODEL}/monitoring", summary="Switch drift or the log on or off", dependencies=[ADMIN])
def set_monitoring(name: str, body: MonitoringSettings, context: ContextDep) -> MonitoringSettings:
    return monitoring.configure(context, name, body)


@router.get(f"{MODEL}/log", summary="List logged predictions", dependencies=[READ])
def list_logged(
    name: str, context: ContextDep, paging: PagingDep, version: VersionQuery = None, row: RowId = None
) -> Page[LoggedOut]:
    """Newest first."""
    return log.listing(context, name, version, row, paging)


@router.post(f"{MODEL}/log/dataset", summary="Make a dataset of the log", status_code=201, dependencies=[WRITE])
def make_log_dataset(name: str, context: ContextDep, body: LogDatasetRequest | None = None) -> DatasetOut:
    """Of the rows that have a label, with the columns of production's training data."""
    return log.to_dataset(context, name, body or LogDatasetRequest())


@router.post("/feedback", summary="Send late labels", dependencies=[WRITE])
def send_feedback(body: FeedbackRequest, context: ContextDep) -> FeedbackOut:
    """Joins each to the logged predictions with its id; `GET /models/{name}/monitoring` then has live scores.

    First switch the log on, by `PUT /models/{name}/monitoring` with `{"log": true}`, and predict with an `id_column`.
    """
    return feedback.join(context, body)


@router.post(f"{MODEL}/retrain", summary="Retrain by a version's recipe", status_code=202, dependencies=[WRITE])
async def retrain(
    name: str, body: RetrainRequest, context: ContextDep, caller: CallerDep, token: IdempotencyDep, reply: JobReplyDep
) -> JobOut:
    """Starts the job that made the version again, on other rows."""
    return await reply(await to_thread.run_sync(retraining.submit, context, caller, name, body, token))


@router.post(f"{MODEL}/update", summary="Learn from new rows", status_code=202, dependencies=[WRITE])
async def update(
    name: str, body: UpdateRequest, context: ContextDep, caller: CallerDep, token: IdempotencyDep, reply: JobReplyDep
) -> JobOut:
    """Starts a job that goes on from a version of `naive_bayes`, `sgd`, `perceptron` or `mlp`, and stores a new one."""
    return await reply(await to_thread.run_sync(updating.submit, context, caller, name, body, token))
