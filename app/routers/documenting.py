"""What OpenAPI says of every route: the scope that it needs, and the errors that it can give."""

from collections.abc import Iterable
from typing import Any

import orjson
from starlette.routing import BaseRoute

from app.errors import Invalid
from app.routers.exchanges import declare_schemas
from app.routers.problems import MEDIA_TYPE
from app.routers.routing import Route
from app.schemas.common import SCHEMA_PATH, Problem
from app.services.protocols.exchange import JSON

MEANINGS = {
    "400": "The request cannot be parsed.",
    "401": "The key is absent, unknown, revoked or expired.",
    "403": "The key's scope or models do not allow this.",
    "404": "Something that the request names does not exist.",
    "409": "What is stored stands in the way.",
    "413": "The body is larger than a limit allows.",
    "422": "The request is understood, and wrong.",
    "429": "Too many jobs are waiting.",
    "500": "The server failed, or a stored file is damaged.",
    "503": "The service cannot answer now; try again after `Retry-After`.",
}


def complete(document: dict[str, Any], routes: Iterable[BaseRoute]) -> None:
    schemas = document.setdefault("components", {}).setdefault("schemas", {})
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    problem = Problem.model_json_schema(ref_template=SCHEMA_PATH)
    schemas |= problem.pop("$defs") | {"Problem": problem}
    declare_schemas(document)
    for route in routes:
        if isinstance(route, Route) and route.include_in_schema:
            for method in route.methods or ():
                _complete_operation(document["paths"][route.path_format][method.lower()], route, method)


def _complete_operation(operation: dict[str, Any], route: Route, method: str) -> None:
    replies = operation["responses"]
    if "HTTPValidationError" in str(replies.get("422")):
        del replies["422"]
    if route.access is not None:
        needs = f"Needs a key with the scope `{route.access.scope}`."
        operation["description"] = f"{operation.get('description', '')}\n\n{needs}".lstrip()
    if route.refusal is Route.refusal:
        content = {MEDIA_TYPE: {"schema": {"$ref": SCHEMA_PATH.format(model="Problem")}}}
        for status in _statuses(operation, route, method):
            replies.setdefault(status, {"description": MEANINGS[status], "content": content})
    else:
        fields = orjson.loads(route.refusal(Invalid("example", ""), 400).body)
        shape = {"type": "object", "properties": {name: {"type": "string"} for name in fields}, "required": [*fields]}
        for statuses in ("4XX", "5XX"):
            replies.setdefault(statuses, {"description": "The protocol's error.", "content": {JSON: {"schema": shape}}})


def _statuses(operation: dict[str, Any], route: Route, method: str) -> list[str]:
    if route.access is None:
        return ["503"]
    has_body = "requestBody" in operation
    possible = {
        "400": has_body,
        "404": has_body or "{" in route.path,
        "409": method != "GET" or "{" in route.path,
        "413": has_body,
        "429": route.status_code == 202,
    }
    return [status for status in MEANINGS if possible.get(status, True)]
