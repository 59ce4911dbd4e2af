"""The Open Inference Protocol, version 2, over REST."""

from importlib.metadata import version as installed_version

import orjson
from fastapi import Request, Response

from app.errors import FitserveError
from app.routers.dependencies import CallerDep, ContextDep
from app.routers.downloads import binary
from app.routers.exchanges import address_in_path, in_path, json_content, respond
from app.routers.routing import PREDICT, PUBLIC, Route, make_router
from app.schemas.oip import InferReply, InferRequest, ModelHealth, ModelMetadata, ServerHealth, ServerMetadata
from app.services import dispatch
from app.services.protocols import oip
from app.services.protocols.exchange import JSON


class OipRoute(Route):
    @staticmethod
    def refusal(error: FitserveError, status: int) -> Response:
        return Response(orjson.dumps({"error": error.message}), 400 if status == 422 else status, media_type=JSON)


router = make_router("open inference protocol", OipRoute)
BODY = {"required": True, "content": json_content(InferRequest)}


@router.get("/v2", summary="Describe the server", dependencies=[PREDICT])
async def oip_server() -> ServerMetadata:
    """The server's name, version and extensions."""
    return ServerMetadata(version=installed_version("fitserve"))


@router.get("/v2/health/live", summary="Is the server alive?", dependencies=[PUBLIC])
async def oip_live(context: ContextDep) -> ServerHealth:
    """Whether the server is running."""
    return ServerHealth(ready=context.ready)


@router.get("/v2/health/ready", summary="Is the server ready?", dependencies=[PUBLIC])
async def oip_ready(context: ContextDep, response: Response) -> ServerHealth:
    """Whether the server can predict."""
    response.status_code = 200 if context.ready else 503
    return ServerHealth(ready=context.ready)


@router.get("/v2/models/{model}", summary="Describe a model", dependencies=[PREDICT])
async def oip_model(model: str, context: ContextDep, caller: CallerDep) -> ModelMetadata:
    """The tensors that the production version takes and gives."""
    return oip.metadata(await dispatch.load(context, caller, (model, None)), context.snapshot.numbers(model))


@router.get("/v2/models/{model}/versions/{version}", summary="Describe a version", dependencies=[PREDICT])
async def oip_version(model: str, version: str, context: ContextDep, caller: CallerDep) -> ModelMetadata:
    """The tensors that a version takes and gives."""
    return oip.metadata(await dispatch.load(context, caller, (model, version)), context.snapshot.numbers(model))


@router.get("/v2/models/{model}/ready", summary="Is a model ready?", dependencies=[PREDICT])
async def oip_model_ready(model: str, context: ContextDep, caller: CallerDep) -> ModelHealth:
    """Load the production version, and say that it can predict."""
    await dispatch.load(context, caller, (model, None))
    return ModelHealth(name=model)


@router.get("/v2/models/{model}/versions/{version}/ready", summary="Is a version ready?", dependencies=[PREDICT])
async def oip_version_ready(model: str, version: str, context: ContextDep, caller: CallerDep) -> ModelHealth:
    """Load a version, and say that it can predict."""
    await dispatch.load(context, caller, (model, version))
    return ModelHealth(name=model)


@router.post(
    "/v2/models/{model}/versions/{version}/infer",
    summary="Predict with a version",
    responses=binary("application/octet-stream"),
    name="oip_version_infer",
    dependencies=[PREDICT],
    response_model=InferReply,
    openapi_extra={"parameters": in_path("model", "version"), "requestBody": BODY},
)
@router.post(
    "/v2/models/{model}/infer",
    summary="Predict with a model",
    responses=binary("application/octet-stream"),
    dependencies=[PREDICT],
    response_model=InferReply,
    openapi_extra={"parameters": in_path("model"), "requestBody": BODY},
)
async def oip_infer(request: Request) -> Response:
    """Predict from one tensor a column, or one tensor of all columns in order; as JSON or binary."""
    return await respond(request, oip.Inference(address_in_path(request), request.headers.get(oip.HEADER_LENGTH)))
