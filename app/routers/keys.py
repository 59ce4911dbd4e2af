from app.routers.dependencies import ContextDep, PagingDep
from app.routers.routing import ADMIN, make_router
from app.schemas.common import Page
from app.schemas.keys import KeyOut, KeyRequest, NewKey
from app.services import keys

router = make_router("keys")


@router.post("/keys", summary="Make a key", status_code=201, dependencies=[ADMIN])
def create_key(body: KeyRequest, context: ContextDep) -> NewKey:
    """The reply has the only copy of the secret."""
    return keys.create(context, body)


@router.get("/keys", summary="List keys", dependencies=[ADMIN])
def list_keys(context: ContextDep, paging: PagingDep) -> Page[KeyOut]:
    """Newest first, revoked ones too. The admin key from the settings is not stored, and not listed."""
    return keys.list_keys(context, paging)


@router.delete("/keys/{key_id}", summary="Revoke a key", status_code=204, dependencies=[ADMIN])
def revoke_key(key_id: str, context: ContextDep) -> None:
    keys.revoke(context, key_id)
