"""Which version takes the traffic, and how it fares."""

from typing import Annotated

from fastapi import Query, Response

from app.models.versions import PRODUCTION
from app.routers.dependencies import CallerDep, ContextDep
from app.routers.routing import ADMIN, READ
from app.schemas.models import AliasRequest
from app.schemas.operating import PromoteRequest, RollbackRequest, TrafficRequest
from app.schemas.plans import MonitoringSettings
from app.services import aliases
from app.services.operating import monitoring, promotion, rollback, splitting
from app.web.models import model_page
from app.web.routing import console_router, go_to
from app.web.views import ViewDep

WINDOWS = {1: "Last hour", 24: "24 hours", 168: "7 days"}

router = console_router()


@router.get("/models/{name}/production", dependencies=[READ])
def show_production(
    name: str,
    view: ViewDep,
    context: ContextDep,
    version: str = PRODUCTION,
    hours: Annotated[int, Query(ge=1, le=max(WINDOWS))] = monitoring.DEFAULT_HOURS,
) -> Response:
    traffic, watched = splitting.get(context, name), monitoring.report(context, name, version, hours)
    values = {"traffic": traffic, "watched": watched, "hours": hours, "windows": WINDOWS}
    return model_page(view, "production.html", name, version, **values)


@router.post("/models/{name}/promote", dependencies=[ADMIN])
def promote(name: str, body: AliasRequest, context: ContextDep, caller: CallerDep) -> Response:
    aliases.set_alias(context, caller, name, PRODUCTION, body)
    return go_to(f"/ui/models/{name}/versions")


@router.post("/models/{name}/promote-if-better", dependencies=[ADMIN])
def promote_if_better(
    name: str, body: PromoteRequest, view: ViewDep, context: ContextDep, caller: CallerDep
) -> Response:
    verdict = promotion.promote(context, caller, name, body)
    return go_to(f"/ui/models/{name}/versions") if verdict.promoted else view.render("verdict.html", verdict=verdict)


@router.post("/models/{name}/rollback", dependencies=[ADMIN])
def roll_back(name: str, body: RollbackRequest, context: ContextDep, caller: CallerDep) -> Response:
    rollback.roll_back(context, caller, name, body)
    return go_to(f"/ui/models/{name}/versions")


@router.post("/models/{name}/traffic", dependencies=[ADMIN])
def set_traffic(name: str, body: TrafficRequest, context: ContextDep) -> Response:
    splitting.put(context, name, body)
    return go_to(f"/ui/models/{name}/production")


@router.post("/models/{name}/monitoring", dependencies=[ADMIN])
def set_monitoring(name: str, body: MonitoringSettings, context: ContextDep) -> Response:
    monitoring.configure(context, name, body)
    return go_to(f"/ui/models/{name}/production")
