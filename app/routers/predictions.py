from typing import Annotated, Any

from anyio import to_thread
from fastapi import Query, Request, Response

from app.routers.dependencies import CallerDep, ContextDep, IdempotencyDep, JobReplyDep
from app.routers.exchanges import json_content, respond
from app.routers.files import FILE_TYPES, FILES, media_type, reply_format
from app.routers.routing import PREDICT, WRITE, make_router
from app.schemas.jobs import JobOut
from app.schemas.predictions import BatchRequest, FileOptions, Predictions, PredictRequest, SignatureOut
from app.services import batch_predictions, dispatch, signatures
from app.services.protocols.native import FileExchange, JsonExchange

router = make_router("predictions")

QUERY = [
    {"name": name, "in": "query", "schema": schema, "description": schema.get("description", "")}
    for name, schema in FileOptions.model_json_schema()["properties"].items()
]

VersionQuery = Annotated[str | None, Query(description="A number, an alias or `latest`; `production` if absent.")]


@router.post(
    "/predict",
    dependencies=[PREDICT],
    response_model=Predictions,
    responses={200: {"content": FILES}},
    openapi_extra={
        "parameters": QUERY,
        "requestBody": {"required": True, "content": json_content(PredictRequest) | FILES},
    },
)
async def predict(request: Request) -> Response:
    """Predict for rows sent as JSON, CSV, Parquet or Arrow.

    With a file as the body, the model and options go in the query. `Accept` chooses the format of the reply.
    """
    headers = dict(request.scope["headers"])
    query = dict(request.query_params) if request.scope["query_string"] else {}
    kind = FileExchange if media_type(headers) in FILE_TYPES else JsonExchange
    return await respond(request, kind(query, reply_format(headers.get(b"accept", b""))))


@router.post("/predict/batch", summary="Predict for a dataset", status_code=202, dependencies=[WRITE])
async def predict_batch(
    request: BatchRequest, context: ContextDep, token: IdempotencyDep, reply: JobReplyDep
) -> JobOut:
    """Score a stored dataset in the background; the result downloads from `/jobs/{id}/output`."""
    return await reply(await to_thread.run_sync(batch_predictions.submit, context, request, token))


@router.get("/models/{name}/signature", summary="Get a model's signature", dependencies=[PREDICT])
async def get_signature(
    name: str, context: ContextDep, caller: CallerDep, version: VersionQuery = None
) -> SignatureOut:
    """The columns that a model takes, and the labels that it gives."""
    return signatures.describe(await dispatch.load(context, caller, (name, version)))


@router.get("/models/{name}/openapi.json", summary="Get a model's own OpenAPI", dependencies=[PREDICT])
async def get_model_openapi(
    name: str, context: ContextDep, caller: CallerDep, version: VersionQuery = None
) -> dict[str, Any]:
    """An OpenAPI document in which `/predict` is typed by this model's columns."""
    return signatures.openapi(await dispatch.load(context, caller, (name, version)), version)
