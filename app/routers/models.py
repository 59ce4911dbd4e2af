from typing import Annotated

from fastapi import Path, Response

from app.routers.dependencies import CallerDep, ContextDep, PagingDep
from app.routers.downloads import attachment, binary
from app.routers.routing import ADMIN, READ, make_router
from app.schemas.common import Page
from app.schemas.models import AliasMoveOut, AliasName, AliasOut, AliasRequest, ModelOut, VersionOut
from app.services import aliases, versions

router = make_router("models")
VersionPath = Annotated[str, Path(description="A number, an alias, or `latest`.")]


@router.get("/models", summary="List models", dependencies=[READ])
def list_models(context: ContextDep, paging: PagingDep) -> Page[ModelOut]:
    """By name."""
    return versions.list_models(context, paging)


@router.get("/models/{name}", summary="Get a model", dependencies=[READ])
def get_model(name: str, context: ContextDep) -> ModelOut:
    return versions.get_model(context, name)


@router.delete("/models/{name}", summary="Delete a model", status_code=204, dependencies=[ADMIN])
def delete_model(name: str, context: ContextDep) -> None:
    """With all its versions, aliases and evaluations. Refused while a job needs it."""
    versions.delete_model(context, name)


@router.get("/models/{name}/versions", summary="List a model's versions", dependencies=[READ])
def list_versions(name: str, context: ContextDep, paging: PagingDep) -> Page[VersionOut]:
    """Newest first."""
    return versions.list_versions(context, name, paging)


@router.get("/models/{name}/versions/{version}", summary="Get a version", dependencies=[READ])
def get_version(name: str, version: VersionPath, context: ContextDep) -> VersionOut:
    return versions.get_version(context, name, version)


@router.delete("/models/{name}/versions/{version}", summary="Delete a version", status_code=204, dependencies=[ADMIN])
def delete_version(name: str, version: VersionPath, context: ContextDep) -> None:
    """Refused while it has an alias or a job needs it. Its number is never used again."""
    versions.delete_version(context, name, version)


@router.get(
    "/models/{name}/versions/{version}/export",
    summary="Download a version's bundle",
    dependencies=[READ],
    response_class=Response,
    responses=binary("application/zip"),
)
def export_version(name: str, version: VersionPath, context: ContextDep) -> Response:
    return attachment(versions.export(context, name, version))


@router.put("/models/{name}/aliases/{alias}", summary="Point an alias at a version", dependencies=[ADMIN])
def set_alias(name: str, alias: AliasName, body: AliasRequest, context: ContextDep, caller: CallerDep) -> AliasOut:
    """Moving `production` promotes the version. A move that would break the alias's callers is a 409."""
    return aliases.set_alias(context, caller, name, alias, body)


@router.delete("/models/{name}/aliases/{alias}", summary="Remove an alias", status_code=204, dependencies=[ADMIN])
def delete_alias(name: str, alias: AliasName, context: ContextDep, caller: CallerDep) -> None:
    aliases.delete_alias(context, caller, name, alias)


@router.get("/models/{name}/history", summary="List the moves of a model's aliases", dependencies=[READ])
def list_alias_moves(name: str, context: ContextDep, paging: PagingDep) -> Page[AliasMoveOut]:
    """Newest first."""
    return aliases.history(context, name, paging)
