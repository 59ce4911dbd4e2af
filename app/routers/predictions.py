import re
from functools import lru_cache
from typing import Annotated, Any

from anyio import to_thread
from fastapi import Query, Request, Response

from app.routers.dependencies import CallerDep, ContextDep, IdempotencyDep, JobReplyDep
from app.routers.exchanges import CSV_TYPES, json_content, media_type, respond
from app.routers.routing import PREDICT, WRITE, make_router
from app.schemas.jobs import JobOut
from app.schemas.predictions import BatchRequest, FileOptions, Predictions, PredictRequest, SignatureOut
from app.services import batch_predictions, dispatch, signatures
from app.services.protocols.exchange import JSON
from app.services.protocols.native import FileExchange, JsonExchange
from app.tables.writing import MEDIA_TYPES, Format

router = make_router("predictions")

REPLY_FORMATS: dict[bytes, Format | None] = {
    JSON.encode(): None,
    b"*/*": None,
    b"application/x-parquet": "parquet",
    **dict.fromkeys(CSV_TYPES, "csv"),
    **{media.encode(): format for format, media in MEDIA_TYPES.items()},
}
FILE_TYPES = {
    *(media for media, format in REPLY_FORMATS.items() if format),
    *(b"text/tab-separated-values", b"application/vnd.apache.arrow.file", b"application/octet-stream"),
    *(b"application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", b"application/vnd.ms-excel"),
    *(b"application/vnd.oasis.opendocument.spreadsheet", b"application/x-ndjson", b"application/jsonl"),
    *(b"text/x-arff", b"application/gzip", b"application/x-gzip", b"application/zip", b"application/x-zip-compressed"),
    *(b"image/%b" % name for name in (b"png", b"jpeg", b"gif", b"bmp", b"webp", b"tiff")),
}
QUALITY = re.compile(rb";q=([01](?:\.\d*)?)")
FILES = {media: {"schema": {"type": "string", "format": "binary"}} for media in MEDIA_TYPES.values()}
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
    return await respond(request, kind(query, _reply_format(headers.get(b"accept", b""))))


@router.post("/predict/batch", status_code=202, dependencies=[WRITE])
async def predict_batch(
    request: BatchRequest, context: ContextDep, token: IdempotencyDep, reply: JobReplyDep
) -> JobOut:
    """Score a stored dataset in the background; the result downloads from `/jobs/{id}/output`."""
    return await reply(await to_thread.run_sync(batch_predictions.submit, context, request, token))


@router.get("/models/{name}/signature", dependencies=[PREDICT])
async def get_signature(
    name: str, context: ContextDep, caller: CallerDep, version: VersionQuery = None
) -> SignatureOut:
    """The columns that a model takes, and the labels that it gives."""
    return signatures.describe(await dispatch.load(context, caller, (name, version)))


@router.get("/models/{name}/openapi.json", dependencies=[PREDICT])
async def get_model_openapi(
    name: str, context: ContextDep, caller: CallerDep, version: VersionQuery = None
) -> dict[str, Any]:
    """An OpenAPI document in which `/predict` is typed by this model's columns."""
    return signatures.openapi(await dispatch.load(context, caller, (name, version)), version)


@lru_cache(maxsize=256)
def _reply_format(accept: bytes) -> Format | None:
    """The caller's favourite among those that we write; None for JSON."""
    qualities: dict[bytes, float] = {}
    for offer in accept.lower().replace(b" ", b"").split(b","):
        media, quality = offer.partition(b";")[0], QUALITY.search(offer)
        if media in REPLY_FORMATS:
            qualities[media] = float(quality[1]) if quality else 1.0
    return REPLY_FORMATS[max(qualities, key=lambda media: (qualities[media], media != b"*/*"), default=b"*/*")]
