"""A repeated request gets the record that the first one made."""

import hashlib
from dataclasses import dataclass

from sqlalchemy import delete
from sqlalchemy.orm import Session

from app.db import upsert
from app.errors import Invalid
from app.models import Receipt


@dataclass(frozen=True)
class Idempotency:
    """An Idempotency-Key header, which is private to the API key that sent it.

    `sent` tells requests apart in place of what is made of them, where that depends on what is stored at the time.
    """

    key_id: str
    token: str
    sent: str | None = None


def earlier(session: Session, idempotency: Idempotency | None, request: str) -> str | None:
    """The id of what this request has already made. `request` is any text that tells requests apart."""
    if idempotency is None or (receipt := session.get(Receipt, (idempotency.key_id, idempotency.token))) is None:
        return None
    if receipt.fingerprint != _fingerprint(idempotency, request):
        message = "This Idempotency-Key came with a different request before. Use a new key for a new request."
        raise Invalid("idempotency_key_reused", message)
    return receipt.record_id


def claim(session: Session, idempotency: Idempotency | None, request: str, new_id: str) -> str:
    """`new_id` if the caller should add its record in this transaction; else the id of the earlier record."""
    if idempotency is not None:
        fingerprint = _fingerprint(idempotency, request)
        receipt = upsert(session, Receipt).values(
            key_id=idempotency.key_id, token=idempotency.token, fingerprint=fingerprint, record_id=new_id
        )
        session.execute(receipt.on_conflict_do_nothing())
    return earlier(session, idempotency, request) or new_id


def forget(session: Session, *record_ids: str) -> None:
    session.execute(delete(Receipt).where(Receipt.record_id.in_(record_ids)))


def _fingerprint(idempotency: Idempotency, request: str) -> str:
    return hashlib.sha256((idempotency.sent or request).encode()).hexdigest()
