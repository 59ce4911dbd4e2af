from typing import Literal

from fastapi import Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from app.errors import Unavailable
from app.routers.dependencies import ContextDep
from app.routers.routing import METRICS, PUBLIC, make_router
from app.schemas.common import Out
from app.services import metrics

router = make_router("health")


class Health(Out):
    status: Literal["ok"] = "ok"


class Readiness(Health):
    database: Literal["up", "down"]


@router.get("/healthz", summary="Is the process alive?", dependencies=[PUBLIC])
async def health() -> Health:
    return Health()


@router.get("/readyz", summary="Can it predict?", dependencies=[PUBLIC])
async def readiness(context: ContextDep) -> Readiness:
    """Stays 200 while predictions go on from memory in a database outage."""
    if context.draining:
        raise Unavailable("stopping", "The server is stopping.")
    if not context.snapshot.usable:
        raise Unavailable("database_unavailable", "The database has been unreachable for too long.")
    return Readiness(database="up" if context.snapshot.reachable else "down")


@router.get(
    "/metrics",
    summary="Prometheus metrics",
    dependencies=[METRICS],
    response_class=Response,
    responses={200: {"content": {"text/plain": {"schema": {"type": "string"}}}}},
)
def get_metrics(request: Request, context: ContextDep) -> Response:
    return Response(metrics.exposition(context, request.app.traffic), media_type=CONTENT_TYPE_PLAIN_0_0_4)
