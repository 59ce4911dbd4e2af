"""Pages that start after a key, so that the last costs no more than the first."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select
from sqlalchemy.orm import InstrumentedAttribute, Session

from app.errors import Invalid
from app.schemas.common import Page


@dataclass(frozen=True)
class Paging:
    limit: int = 100
    cursor: str | None = None


def page[T](
    session: Session,
    query: Select[Any],
    key: InstrumentedAttribute[Any],
    paging: Paging,
    show: Callable[[Any], T],
    descending: bool = True,
) -> Page[T]:
    """`key` must be unique among the query's rows."""
    if paging.cursor is not None:
        after = _position(paging.cursor) if key.type.python_type is int else paging.cursor
        query = query.where(key < after if descending else key > after)
    rows = session.scalars(query.order_by(key.desc() if descending else key).limit(paging.limit + 1)).all()
    shown = rows[: paging.limit]
    following = str(getattr(shown[-1], key.key)) if len(rows) > len(shown) else None
    return Page(items=[show(row) for row in shown], next=following)


def _position(cursor: str) -> int:
    if not (cursor.isdecimal() and len(cursor) < 19):
        raise Invalid("invalid_cursor", "The cursor is not from this list. Send the `next` of the page before.")
    return int(cursor)
