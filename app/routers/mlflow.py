"""MLflow's scoring server, with `/mlflow/{model}` as its base address."""

from importlib.metadata import version as installed_version

import orjson
from fastapi import Request, Response
from fastapi.responses import PlainTextResponse

from app.errors import FitserveError
from app.routers.dependencies import CallerDep, ContextDep
from app.routers.exchanges import in_path, respond
from app.routers.files import CSV_TYPES, media_type
from app.routers.routing import PREDICT, Route, make_router
from app.services import dispatch
from app.services.protocols.exchange import JSON
from app.services.protocols.mlflow import Invocation

ERROR_CODES = {
    400: "BAD_REQUEST",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "RESOURCE_DOES_NOT_EXIST",
    413: "REQUEST_LIMIT_EXCEEDED",
    503: "TEMPORARILY_UNAVAILABLE",
}
INVOCATION = {
    "parameters": [
        *in_path("model"),
        {"name": "version", "in": "query", "schema": {"type": "string"}, "description": "`production` if absent."},
    ],
    "requestBody": {
        "required": True,
        "content": {JSON: {"schema": {"type": "object"}}, "text/csv": {"schema": {"type": "string"}}},
    },
}


class MlflowRoute(Route):
    @staticmethod
    def refusal(error: FitserveError, status: int) -> Response:
        status = 400 if status == 422 else status
        body = {"error_code": ERROR_CODES.get(status, "INTERNAL_ERROR"), "message": error.message}
        return Response(orjson.dumps(body), status, media_type=JSON)


router = make_router("mlflow", MlflowRoute)


@router.post("/mlflow/{model}/invocations", summary="Predict", dependencies=[PREDICT], openapi_extra=INVOCATION)
async def mlflow_invocations(request: Request) -> Response:
    """Predict from `dataframe_split`, `dataframe_records`, `instances`, `inputs` or CSV."""
    address = request.path_params["model"], request.query_params.get("version")
    return await respond(request, Invocation(address, media_type(dict(request.scope["headers"])) in CSV_TYPES))


@router.get(
    "/mlflow/{model}/health",
    summary="Is a model healthy?",
    name="mlflow_health",
    dependencies=[PREDICT],
    response_class=PlainTextResponse,
)
@router.get("/mlflow/{model}/ping", summary="Ping a model", dependencies=[PREDICT], response_class=PlainTextResponse)
async def mlflow_ping(model: str, context: ContextDep, caller: CallerDep) -> str:
    """Load the production version, and say that it can predict."""
    await dispatch.load(context, caller, (model, None))
    return "\n"


@router.get(
    "/mlflow/{model}/version",
    summary="Get the server's version",
    dependencies=[PREDICT],
    response_class=PlainTextResponse,
)
async def mlflow_version(model: str, context: ContextDep, caller: CallerDep) -> str:
    """The version of the server."""
    await dispatch.choose(context, caller, (model, None))
    return installed_version("fitserve")
