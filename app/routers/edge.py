"""The outermost layer: gives each request an id, counts and logs it, and sends plain routes the short way."""

import itertools
import logging
import re
import secrets
from collections.abc import Iterable
from time import perf_counter
from typing import Any

from fastapi import APIRouter, FastAPI, Request
from starlette.types import Message, Receive, Scope, Send

from app.routers import documenting, problems
from app.routers.routing import Handler, Route
from app.services import logs
from app.services.context import Context
from app.services.traffic import Traffic

REQUEST_ID = b"x-request-id"
SAFE_ID = re.compile(rb"[\w.:/=+-]{1,128}")
NOT_SERVED = (None, None, 0)

log = logging.getLogger("app.requests")


class Service(FastAPI):
    def __init__(self, context: Context, traffic: Traffic, routers: Iterable[APIRouter], **options: Any) -> None:
        super().__init__(exception_handlers={404: problems.no_route, 405: problems.no_route}, **options)
        self.context = context
        self.traffic = traffic
        self.router.routes.extend(route for router in routers for route in router.routes)
        routes = [route for route in self.routes if isinstance(route, Route) and route.plain]
        plain = [(method, route, route.get_route_handler()) for route in routes for method in route.methods or ()]
        self._fixed = {
            (method, route.path): (route, handle) for method, route, handle in plain if "{" not in route.path
        }
        self._patterned = [item for item in plain if "{" in item[1].path]
        prefix = secrets.token_hex(6)
        self._ids = (f"{prefix}-{number}" for number in itertools.count(1))

    def openapi(self) -> dict[str, Any]:
        if self.openapi_schema is None:
            documenting.complete(super().openapi(), self.routes)
        return super().openapi()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await super().__call__(scope, receive, send)
        started = perf_counter()
        scope["context"], scope["app"] = self.context, self
        given = dict(scope["headers"]).get(REQUEST_ID)
        request_id = given.decode() if given and SAFE_ID.fullmatch(given) else next(self._ids)
        logs.request_id.set(request_id)
        header = (REQUEST_ID, request_id.encode())
        status = 500

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], header]
            await send(message)

        handle = self._plain_handler(scope)
        try:
            app = super().__call__ if handle is None else await handle(Request(scope, receive))
            await app(scope, receive, send_with_id)
        finally:
            self._observe(scope, status, perf_counter() - started)

    def _plain_handler(self, scope: Scope) -> Handler | None:
        if found := self._fixed.get((scope["method"], scope["path"])):
            scope["route"], handle = found
            return handle
        for method, route, handle in self._patterned:
            if method == scope["method"] and (match := route.path_regex.fullmatch(scope["path"])):
                scope["route"], scope["path_params"] = route, match.groupdict()
                return handle
        return None

    def _observe(self, scope: Scope, status: int, seconds: float) -> None:
        model, version, rows = scope.get("served", NOT_SERVED)
        route = scope.get("route") if status != 405 else None
        # Only known routes and methods become labels, so that a caller cannot make series without end.
        series = (scope["method"], route.path, status, model, version) if route else ("", "", status, None, None)
        self.traffic.count(series, seconds, rows)
        routine = status < 400 and (model is not None or "caller" not in scope or series[1] == "/metrics")
        if routine and not (model and self.context.settings.log_predictions):
            return
        fields = {
            "method": scope["method"],
            "path": scope["path"],
            "status": status,
            "code": scope.get("error_code"),
            "ms": round(seconds * 1000, 2),
            "key_id": getattr(scope.get("caller"), "id", None),
            "model": model,
            "version": version,
        }
        log.log(logging.WARNING if status >= 500 else logging.INFO, "request", extra={"fields": fields})
