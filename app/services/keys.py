from datetime import MAXYEAR

from sqlalchemy import select

from app.errors import Invalid
from app.models import Key
from app.models.base import now
from app.schemas.common import Page
from app.schemas.keys import KeyOut, KeyRequest, NewKey
from app.services import access, registry
from app.services.context import Context
from app.services.paging import Paging, page
from app.services.records import find


def create(context: Context, request: KeyRequest) -> NewKey:
    if request.expires_at is not None and (request.expires_at <= now() or request.expires_at.year == MAXYEAR):
        message = f"`expires_at` must be in the future, and before {MAXYEAR}. Leave it out for a key that lasts."
        raise Invalid.at("invalid_request", message, field="expires_at")
    secret = access.new_secret()
    key = Key(id=Key.new_id(), name=request.name, scope=request.scope.value, digest=access.digest(secret.encode()))
    key.models, key.expires_at = tuple(request.models) if request.models else None, request.expires_at
    with registry.changing(context) as session:
        registry.next_revision(session)
        session.add(key)
    return NewKey(**dict(KeyOut.model_validate(key)), key=secret)


def list_keys(context: Context, paging: Paging) -> Page[KeyOut]:
    with context.db.read() as session:
        return page(session, select(Key), Key.id, paging, KeyOut.model_validate)


def revoke(context: Context, key_id: str) -> None:
    """The row stays, so that logs and alias history can still be traced to a name."""
    with registry.changing(context) as session:
        registry.next_revision(session)
        key = find(session, Key, key_id)
        key.revoked_at = key.revoked_at or now()
