from datetime import timedelta

from fastapi import Response

from app.models.base import now
from app.routers.dependencies import ContextDep, PagingDep
from app.routers.routing import ADMIN
from app.schemas.keys import KeyRequest
from app.services import keys
from app.web.routing import console_router, go_to
from app.web.views import ViewDep

LIVES_DAYS = (1, 7, 30, 90, 365)

router = console_router()


@router.get("/keys", dependencies=[ADMIN])
def list_keys(view: ViewDep, context: ContextDep, paging: PagingDep) -> Response:
    expiries = {days: now() + timedelta(days) for days in LIVES_DAYS}
    return view.render("keys.html", keys=keys.list_keys(context, paging), expiries=expiries, now=now())


@router.post("/keys", dependencies=[ADMIN])
def create_key(body: KeyRequest, view: ViewDep, context: ContextDep) -> Response:
    return view.render("new_key.html", key=keys.create(context, body))


@router.post("/keys/{id}/revoke", dependencies=[ADMIN])
def revoke_key(id: str, context: ContextDep) -> Response:
    keys.revoke(context, id)
    return go_to("/ui/keys")
