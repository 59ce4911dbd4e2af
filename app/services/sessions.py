"""Console sessions, and the one-time links that start them. Each stands for a key, and ends when that key does."""

import secrets
from datetime import timedelta

from sqlalchemy import delete

from app.errors import Unauthenticated
from app.models import Ticket
from app.models.base import now
from app.services.access import Caller, digest
from app.services.context import Context

SESSION, LINK = "session", "link"
LIVES = {SESSION: timedelta(hours=12), LINK: timedelta(minutes=15)}


def issue(context: Context, caller: Caller, kind: str) -> str:
    token = f"{caller.id}.{secrets.token_urlsafe(32)}"
    ticket = Ticket(digest=_stored(context, kind, token), expires_at=now() + LIVES[kind])
    with context.db.write() as session:
        session.execute(delete(Ticket).where(Ticket.expires_at < now()))
        session.add(ticket)
    return token


def holder(context: Context, token: str) -> Caller:
    stored = _stored(context, SESSION, token)
    with context.db.read() as session:
        ticket = session.get(Ticket, stored)
    if ticket is None or ticket.expires_at < now():
        raise Unauthenticated("no_session", "Sign in first.")
    return context.snapshot.holder(_key_digest(context, token))


def redeem(context: Context, link: str) -> Caller:
    """Whoever deletes the ticket has used it, so of several at once only one succeeds."""
    valid = (Ticket.digest == _stored(context, LINK, link), Ticket.expires_at > now())
    with context.db.write() as session:
        if session.scalar(delete(Ticket).where(*valid).returning(Ticket.digest)) is None:
            raise Unauthenticated("link_used", "This link has been used, or has expired. Sign in with a key.")
    return context.snapshot.holder(_key_digest(context, link))


def end(context: Context, token: str) -> None:
    stored = _stored(context, SESSION, token)
    with context.db.write() as session:
        session.execute(delete(Ticket).where(Ticket.digest == stored))


def _stored(context: Context, kind: str, token: str) -> str:
    """The key is hashed in, so that changing the admin key in the settings also ends its sessions."""
    context.snapshot.refresh()
    return digest(f"{kind} {token} {_key_digest(context, token)}".encode())


def _key_digest(context: Context, token: str) -> str:
    return context.snapshot.digest_of(token.partition(".")[0])
