from typing import Annotated

from fastapi import APIRouter, Body, Query, Request, Response
from fastapi.responses import RedirectResponse

from app.errors import Unauthenticated
from app.routers.dependencies import CallerDep, ContextDep, context_of
from app.routers.routing import PREDICT, PUBLIC, Route
from app.schemas.keys import Scope
from app.services import sessions
from app.services.access import Caller
from app.web.routing import SIGN_IN, console_router, go_to
from app.web.views import COOKIE, ViewDep

HOME = "/ui"

router = console_router()
links = APIRouter(route_class=Route, include_in_schema=False)


@links.post("/ui/links", status_code=201, dependencies=[PREDICT])
def make_link(context: ContextDep, caller: CallerDep) -> dict[str, str]:
    """Takes a key, as the API does, and gives a path that signs in with it once."""
    return {"path": f"{SIGN_IN}?link={sessions.issue(context, caller, sessions.LINK)}"}


@router.get("/sign-in", dependencies=[PUBLIC])
def sign_in_page(
    view: ViewDep, context: ContextDep, link: str | None = None, wanted: Annotated[str, Query(alias="next")] = HOME
) -> Response:
    if link is None:
        return view.render("sign_in.html", wanted=wanted, error=None)
    try:
        return _with_session(view.request, sessions.redeem(context, link), RedirectResponse(HOME, 303))
    except Unauthenticated as error:
        return view.render("sign_in.html", 401, wanted=HOME, error=error)


@router.post("/sign-in", dependencies=[PUBLIC])
def sign_in(
    request: Request, context: ContextDep, key: Annotated[str, Body()], wanted: Annotated[str, Body()] = HOME
) -> Response:
    context.snapshot.refresh()
    caller = context.snapshot.authenticate(key.strip().encode())
    caller.require(Scope.PREDICT, "The console")
    is_ours = wanted.startswith(f"{HOME}/") and wanted.isascii() and wanted.isprintable()
    return _with_session(request, caller, go_to(wanted if is_ours else HOME))


@router.post("/sign-out", dependencies=[PUBLIC])
def sign_out(request: Request, context: ContextDep) -> Response:
    sessions.end(context, request.cookies.get(COOKIE, ""))
    response = go_to(SIGN_IN)
    response.delete_cookie(COOKIE, path=HOME)
    return response


def _with_session(request: Request, caller: Caller, response: Response) -> Response:
    token = sessions.issue(context_of(request), caller, sessions.SESSION)
    is_tls = any(request.headers.get(name, "").startswith("https") for name in ("origin", "x-forwarded-proto"))
    response.set_cookie(COOKIE, token, path=HOME, secure=is_tls, httponly=True, samesite="lax")
    return response
