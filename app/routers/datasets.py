import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import ValidationError
from starlette.datastructures import UploadFile

from app.errors import Invalid, Unavailable
from app.routers.dependencies import ContextDep, IdempotencyDep, PagingDep
from app.routers.routing import ADMIN, READ, UPLOAD, make_router
from app.schemas.common import Page, invalid_fields
from app.schemas.datasets import DatasetOut, RowsOut, UploadOptions
from app.services import datasets
from app.services.protocols.exchange import JSON
from app.tables.profile import Profile

router = make_router("datasets")

MULTIPART = "multipart/form-data"
_FILE = {
    "type": "string",
    "format": "binary",
    "description": "CSV, TSV, Excel, ODS, Parquet, Arrow, JSON, JSON Lines or ARFF; plain, or in gzip or zip.",
}
_FORM = {
    "type": "object",
    "title": "UploadForm",
    "required": ["file"],
    "properties": {"file": _FILE, **UploadOptions.model_json_schema()["properties"]},
}
# Declared by hand: FastAPI would read the whole form before the route could choose between it and a raw body.
_BODY = {"required": True, "content": {MULTIPART: {"schema": _FORM}, "application/octet-stream": {"schema": _FILE}}}


@router.post(
    "/datasets", summary="Upload a table", status_code=201, dependencies=[UPLOAD], openapi_extra={"requestBody": _BODY}
)
async def upload_dataset(
    request: Request,
    response: Response,
    options: Annotated[UploadOptions, Query()],
    context: ContextDep,
    idempotency: IdempotencyDep,
) -> DatasetOut:
    """Upload a table: as the part `file` of a form with its options, or as the body with options in the query."""
    with _disk_failures_named(), context.scratch() as folder:
        upload = folder / "upload"
        if request.headers.get("content-type", "").lower().startswith(MULTIPART):
            options = await _receive_form(request, upload, options)
        else:
            await _receive_body(request, upload)
        dataset = await run_in_threadpool(datasets.store, context, upload, options, idempotency)
    response.headers["Location"] = f"/datasets/{dataset.id}"
    return dataset


@router.get("/datasets", summary="List datasets", dependencies=[READ])
def list_datasets(context: ContextDep, paging: PagingDep) -> Page[DatasetOut]:
    """Newest first."""
    return datasets.listing(context, paging)


@router.get("/datasets/{id}", summary="Get a dataset", dependencies=[READ])
def get_dataset(id: str, context: ContextDep) -> DatasetOut:
    """Show a dataset's columns, and what was decided while reading it."""
    return datasets.get(context, id)


@router.delete("/datasets/{id}", summary="Delete a dataset", status_code=204, dependencies=[ADMIN])
def delete_dataset(id: str, context: ContextDep) -> None:
    """Delete a dataset that no unfinished job needs. Versions trained on it keep working."""
    datasets.delete(context, id)


@router.get("/datasets/{id}/rows", summary="Get a dataset's rows", dependencies=[READ], response_model=RowsOut)
def get_dataset_rows(
    id: str,
    context: ContextDep,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
    offset: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    """Show rows as they were understood: typed, with dates in ISO 8601 and null for what is missing."""
    return Response(datasets.rows_as_json(context, id, offset, limit), media_type=JSON)


@router.get("/datasets/{id}/profile", summary="Profile a dataset", dependencies=[READ])
def get_dataset_profile(
    id: str,
    context: ContextDep,
    target: Annotated[str | None, Query(description="Also show each column against this one.")] = None,
) -> Profile:
    """Show each column's histogram, and the correlations between columns."""
    return datasets.profile(context, id, target)


async def _receive_body(request: Request, upload: Path) -> None:
    with upload.open("wb") as file:
        async for chunk in request.stream():
            await run_in_threadpool(file.write, chunk)


async def _receive_form(request: Request, upload: Path, options: UploadOptions) -> UploadOptions:
    async with request.form(max_files=1, max_fields=20) as form:
        fields = dict(form)
        part = fields.pop("file", None)
        if not isinstance(part, UploadFile):
            message = "The form needs a part named `file` with a file name, as from `curl -F file=@table.csv`."
            raise Invalid.at("invalid_request", message, field="file")
        name = re.sub(r"(\.[A-Za-z]\w{1,6}){1,2}$|\x00", "", part.filename or "")[:255]
        try:
            options = UploadOptions.model_validate({"name": name} | options.model_dump(exclude_none=True) | fields)
        except ValidationError as error:
            raise invalid_fields(error.errors()) from error
        with upload.open("wb") as file:
            await run_in_threadpool(shutil.copyfileobj, part.file, file, 2**20)
    return options


@contextmanager
def _disk_failures_named() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"The upload could not be written to disk ({error.strerror}). Nothing was stored."
        raise Unavailable("storage_unavailable", message) from error
