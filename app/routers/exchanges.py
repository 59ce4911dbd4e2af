"""What the routes of every prediction protocol share. They are plain routes, which parse their own bodies."""

from collections.abc import AsyncIterator
from typing import Any

from fastapi import Request, Response
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from starlette.requests import ClientDisconnect

from app.routers.dependencies import caller_of, context_of, count_prediction
from app.schemas.common import SCHEMA_PATH
from app.schemas.evaluations import EvaluateRequest
from app.schemas.explanations import ExplainRequest
from app.schemas.oip import InferRequest
from app.schemas.predictions import PredictRequest
from app.services import dispatch, logs
from app.services.protocols.exchange import JSON, Address, Exchange

PARSED_BY_ROUTES = (PredictRequest, InferRequest, EvaluateRequest, ExplainRequest)


class _Json(Response):
    """Without Starlette's general way with headers, which takes as long as scoring fifty trees."""

    status_code = 200
    background = None

    def __init__(self, body: bytes) -> None:
        self.body = body
        self.raw_headers = [(b"content-length", b"%d" % len(body)), (b"content-type", b"application/json")]


async def respond(request: Request, exchange: Exchange) -> Response:
    context, caller, headers = context_of(request), caller_of(request), request.scope["headers"]
    body, more = await _next_chunk(request)
    if more:
        chunks, size = [body], len(body)
        while more and size <= dispatch.THREAD_BYTES:
            chunk, more = await _next_chunk(request)
            chunks.append(chunk)
            size += len(chunk)
        body = b"".join(chunks)
    if len(body) <= dispatch.THREAD_BYTES:
        done = await dispatch.answer(context, caller, exchange, body, headers)
    else:
        done = await dispatch.answer_large(context, caller, exchange, _chunks(request, body, more), headers)
    count_prediction(request, done.ref.model, done.ref.number, done.rows)
    if done.seen:
        context.watcher.note(done.seen, logs.request_id.get() or "")
    reply = done.reply
    if reply.headers or reply.media_type != JSON:
        return Response(reply.body, 200, reply.headers, reply.media_type)
    return _Json(reply.body)


def address_in_path(request: Request) -> Address:
    return request.path_params["model"], request.path_params.get("version")


def json_content(shape: type[BaseModel]) -> dict[str, Any]:
    """For a route's `openapi_extra`; the shape must be in PARSED_BY_ROUTES."""
    return {JSON: {"schema": {"$ref": SCHEMA_PATH.format(model=shape.__name__)}}}


def in_path(*names: str) -> list[dict[str, Any]]:
    return [{"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in names]


def declare_schemas(document: dict[str, Any]) -> None:
    """Adds to an OpenAPI document the bodies that FastAPI never sees."""
    _, found = models_json_schema([(shape, "validation") for shape in PARSED_BY_ROUTES], ref_template=SCHEMA_PATH)
    document["components"]["schemas"] = found["$defs"] | document["components"]["schemas"]


async def _next_chunk(request: Request) -> tuple[bytes, bool]:
    message = await request.receive()
    if message["type"] == "http.disconnect":
        raise ClientDisconnect
    return message.get("body", b""), message.get("more_body", False)


async def _chunks(request: Request, first: bytes, more: bool) -> AsyncIterator[bytes]:
    yield first
    while more:
        chunk, more = await _next_chunk(request)
        yield chunk
