"""What every route does first: check the key, its scope and the query, and bound the body before reading any of it."""

import inspect
from collections.abc import Callable, Coroutine
from functools import cached_property
from typing import Any

import orjson
from fastapi import APIRouter, Depends, Request, Response
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Header, Path
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.types import Message, Receive

from app.errors import FitserveError, Invalid, Malformed, TooLarge, Unauthenticated
from app.limits import MB, Limits
from app.routers import problems
from app.schemas.keys import Scope
from app.services.access import Caller
from app.services.context import Context
from app.services.protocols.exchange import JSON
from app.services.snapshot import Snapshot
from app.settings import Settings
from app.tables.guards import is_too_deep

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

# A route that lacks these answers at once and in full, which is all that they could ask.
IDLE_OPTIONS = ("wait", "limit")


class Access(HTTPBearer):
    """Declares a route's scope, to `Route` and to OpenAPI. `body_limit` names the setting that bounds its body."""

    def __init__(self, scope: Scope, body_limit: str | None = None) -> None:
        super().__init__(scheme_name="key", description="An API key.", auto_error=False)
        self.scope = scope
        self.body_limit = body_limit


async def _public() -> None:
    """Marks a route that needs no key."""


PUBLIC = Depends(_public)
METRICS = Depends(Access(Scope.METRICS))
PREDICT = Depends(Access(Scope.PREDICT))
READ = Depends(Access(Scope.READ))
WRITE = Depends(Access(Scope.WRITE))
UPLOAD = Depends(Access(Scope.WRITE, "max_upload_mb"))
ADMIN = Depends(Access(Scope.ADMIN))


class Route(APIRoute):
    """A route must list its scope, or PUBLIC, in `dependencies`.

    An `async def` endpoint whose only parameter is `request` is *plain*: it must return a Response, and is called
    without FastAPI's middleware and dependency solving, which cost more than a prediction.
    """

    @staticmethod
    def refusal(error: FitserveError, status: int) -> Response:
        """An outside protocol overrides this with its own shape of error."""
        return problems.problem(error, status)

    @property
    def access(self) -> Access | None:
        declared = [item.dependency for item in self.dependencies]
        if _public in declared:
            return None
        for dependency in declared:
            if isinstance(dependency, Access):
                return dependency
        raise TypeError(f"{self.path} declares no scope")

    @property
    def plain(self) -> bool:
        parameters = list(inspect.signature(self.endpoint).parameters)
        return inspect.iscoroutinefunction(self.endpoint) and parameters == ["request"]

    @cached_property
    def query_names(self) -> list[str]:
        fields = get_flat_params(self.dependant)  # Those of a model of options are not marked as Query.
        taken = [field.alias for field in fields if not isinstance(field.field_info, Header | Path)]
        described = (self.openapi_extra or {}).get("parameters", ())
        return taken + [parameter["name"] for parameter in described if parameter["in"] == "query"]

    def get_route_handler(self) -> Handler:
        access = self.access
        # Plain routes check their own query. The console and outside protocols get what browsers and others add.
        checks_query = access and self.include_in_schema and self.refusal is Route.refusal and not self.plain
        takes_json = self.body_field is not None and getattr(self.body_field.field_info, "media_type", "") == JSON
        limit = (access and access.body_limit) or ("max_command_mb" if takes_json else "max_request_mb")
        endpoint: Handler = self.endpoint if self.plain else super().get_route_handler()

        async def handle(request: Request) -> Response:
            scope = request.scope
            context: Context = scope["context"]
            headers = dict(scope["headers"])
            try:
                if access is not None:
                    caller = scope["caller"] = await self.identify(request, headers.get(b"authorization", b""))
                    caller.require(access.scope)
                if checks_query:
                    _require_known(request, self.query_names)
                if b"transfer-encoding" in headers:
                    request = Request(scope, _bounded(request.receive, context.settings, limit))
                elif int(headers.get(b"content-length", 0)) > getattr(context.settings, limit) * MB:
                    raise _too_large(context.settings, limit)
                return await endpoint(await _parsed(request, context.limits) if takes_json else request)
            except Exception as failure:
                return self.refuse(request, problems.explained(failure))

        return handle

    async def identify(self, request: Request, authorization: bytes) -> Caller:
        snapshot: Snapshot = request.scope["context"].snapshot
        scheme, _, secret = authorization.partition(b" ")
        if scheme.lower() != b"bearer":
            raise Unauthenticated("missing_key", "Send a key in the header `Authorization: Bearer KEY`.")
        try:
            return snapshot.authenticate(secret.strip())
        except Unauthenticated:
            await snapshot.catch_up()  # Another process may have just made it.
        return snapshot.authenticate(secret.strip())

    def refuse(self, request: Request, error: FitserveError) -> Response:
        request.scope["error_code"] = error.code
        status = problems.status_of(error)
        response = self.refusal(error, status)
        response.headers.update(problems.HEADERS.get(status, {}))
        return response


def make_router(tag: str, route_class: type[Route] = Route) -> APIRouter:
    """A route's operation id is its function's name."""
    return APIRouter(tags=[tag], route_class=route_class, generate_unique_id_function=lambda route: route.name)


def _require_known(request: Request, known: list[str]) -> None:
    """FastAPI ignores an option that a route does not take, so `DELETE /models/m?version=2` would delete all."""
    for name in request.query_params:
        if name not in known and name not in IDLE_OPTIONS:
            message = (
                f"This route does not take {name!r} in the query. There it takes: {', '.join(known) or 'nothing'}."
            )
            raise Invalid.at("invalid_request", message, field=name)


def _too_large(settings: Settings, limit: str) -> TooLarge:
    return TooLarge("body_too_large", f"The request's body has too many megabytes. {settings.describe(limit)}")


def _bounded(receive: Receive, settings: Settings, limit: str) -> Receive:
    room = getattr(settings, limit) * MB

    async def receive_within_limit() -> Message:
        nonlocal room
        message = await receive()
        room -= len(message.get("body", b""))
        if room < 0:
            raise _too_large(settings, limit)
        return message

    return receive_within_limit


class _JsonRequest(Request):
    content = b""
    value: object = None

    async def body(self) -> bytes:
        return self.content

    async def json(self) -> object:
        return self.value


async def _parsed(request: Request, limits: Limits) -> Request:
    """Reads the body as strict JSON whatever its Content-Type, since `curl -d` calls everything a form."""
    headers = [header for header in request.scope["headers"] if header[0] != b"content-type"]
    request.scope["headers"] = [*headers, (b"content-type", JSON.encode())]
    parsed = _JsonRequest(request.scope)
    parsed.content = await request.body()
    if parsed.content:
        try:
            parsed.value = orjson.loads(parsed.content)
        except orjson.JSONDecodeError as error:
            raise Malformed("invalid_json", f"The body is not valid JSON: {error}.") from error
        if is_too_deep([parsed.value], limits):
            raise Malformed("json_too_deep", f"The JSON is nested too deeply. {limits.describe('max_json_depth')}")
    return parsed
