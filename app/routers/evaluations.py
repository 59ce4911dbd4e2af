from typing import Annotated

from fastapi import Query, Request, Response

from app.routers.dependencies import ContextDep, PagingDep
from app.routers.exchanges import json_content
from app.routers.files import FILE_TYPES, FILES, media_type
from app.routers.pictures import Svg
from app.routers.routing import ADMIN, READ, WRITE, make_router
from app.schemas.common import Page
from app.schemas.evaluations import EvaluateFileOptions, EvaluateRequest, EvaluationOut, EvaluationSummary
from app.services import evaluations
from app.services.protocols.exchange import JSON, validated
from app.services.raw_rows import misshapen

router = make_router("evaluations")

QUERY = [
    {"name": name, "in": "query", "schema": schema, "description": f"For a file body. {schema['description']}"}
    for name, schema in EvaluateFileOptions.model_json_schema()["properties"].items()
]
BODY = {"required": True, "content": json_content(EvaluateRequest) | FILES}


@router.post(
    "/evaluate",
    summary="Score a version on labelled rows",
    dependencies=[WRITE],
    response_model=EvaluationOut,
    openapi_extra={"parameters": QUERY, "requestBody": BODY},
)
async def evaluate(request: Request, context: ContextDep) -> Response:
    """The rows are a stored dataset, are in the JSON, or are a file sent as the body with the options in the query.

    The reply is kept under `/evaluations`.
    """
    options, query = None, request.query_params
    if media_type(dict(request.scope["headers"])) in FILE_TYPES:
        options = validated(EvaluateFileOptions, dict(query) | {"slices": query.getlist("slices")})
    elif query:
        raise misshapen("Content-Type", "that of a file, such as text/csv, for the options to be in the query")
    return Response(await evaluations.create(context, request.stream(), options), media_type=JSON)


@router.get("/evaluations", summary="List evaluations, newest first", dependencies=[READ])
def list_evaluations(
    context: ContextDep,
    paging: PagingDep,
    model: str | None = None,
    version: Annotated[int | None, Query(ge=1, lt=2**63)] = None,
) -> Page[EvaluationSummary]:
    return evaluations.list_evaluations(context, paging, model, version)


@router.get("/evaluations/{id}", summary="Get an evaluation", dependencies=[READ], response_model=EvaluationOut)
def get_evaluation(id: str, context: ContextDep) -> Response:
    return Response(evaluations.get(context, id), media_type=JSON)


@router.get("/evaluations/{id}/plots/{plot}.svg", summary="Draw an evaluation", dependencies=[READ], response_class=Svg)
def plot_evaluation(id: str, plot: str, context: ContextDep) -> Svg:
    """The evaluation lists its `plots`."""
    return Svg(evaluations.plot(context, id, plot))


@router.delete("/evaluations/{id}", summary="Delete an evaluation", status_code=204, dependencies=[ADMIN])
def delete_evaluation(id: str, context: ContextDep) -> None:
    evaluations.delete(context, id)
