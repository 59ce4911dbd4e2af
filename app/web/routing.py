"""Console routes are the API's, but they know the caller by a cookie, guard against forgery, and refuse in HTML."""

import hmac
from urllib.parse import urlencode

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from app.errors import FitserveError, Forbidden, Unauthenticated
from app.routers import problems
from app.routers.dependencies import context_of
from app.routers.routing import Handler, Route
from app.services import logs, sessions
from app.services.access import Caller
from app.web.views import COOKIE, View, csrf_token

CSRF_HEADER = "x-csrf-token"
SIGN_IN = "/ui/sign-in"
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class ConsoleRoute(Route):
    async def identify(self, request: Request, authorization: bytes) -> Caller:
        return await to_thread.run_sync(sessions.holder, context_of(request), request.cookies.get(COOKIE, ""))

    def refuse(self, request: Request, error: FitserveError) -> Response:
        """The console's script sends the token with every call, and wants a part of a page in return."""
        request.scope["error_code"] = error.code
        is_part = CSRF_HEADER in request.headers
        if isinstance(error, Unauthenticated) and not is_part:
            wanted = request.url.path + (f"?{request.url.query}" if request.url.query else "")
            return RedirectResponse(f"{SIGN_IN}?{urlencode({'next': wanted})}", 303)
        template = "problem.html" if is_part else "error.html"
        return View(request).render(template, problems.status_of(error), error=error, request_id=logs.request_id.get())

    def get_route_handler(self) -> Handler:
        handle = super().get_route_handler()

        async def guard(request: Request) -> Response:
            shown = request.headers.get(CSRF_HEADER, "").encode()
            if request.method == "GET" or hmac.compare_digest(shown, csrf_token(request).encode()):
                response = await handle(request)
            else:
                message = "This page is out of date, or is not the console's. Reload it and try again."
                response = self.refuse(request, Forbidden("bad_csrf_token", message))
            for name, value in HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return guard


def console_router(prefix: str = "/ui") -> APIRouter:
    return APIRouter(prefix=prefix, route_class=ConsoleRoute, include_in_schema=False)


def go_to(path: str) -> Response:
    """Has the script open a page. It would follow a redirect itself, and fetch that page twice."""
    return Response(status_code=204, headers={"Location": path})
