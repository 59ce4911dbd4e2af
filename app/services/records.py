"""Finding and deleting records by id."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db import Database
from app.errors import Conflict, NotFound
from app.models import Hold, Record
from app.services import idempotency


def find[R: Record](session: Session, kind: type[R], record_id: str, lock: bool = False) -> R:
    record = None if "\0" in record_id else session.get(kind, record_id, with_for_update=lock or None)
    if record is None:
        noun = kind.__name__.lower()
        is_id = record_id.startswith(f"{kind.prefix}_")
        advice = "It may have been deleted." if is_id else f"Give its id, which begins with {kind.prefix}_."
        raise NotFound(f"{noun}_not_found", f"There is no {noun} {record_id!r}. {advice}")
    return record


def fetch[R: Record](database: Database, kind: type[R], record_id: str) -> R:
    """As `find`, in a transaction of its own."""
    with database.read() as session:
        return find(session, kind, record_id)


def remove[R: Record](session: Session, kind: type[R], record_id: str) -> R:
    """Refuses what a job needs. Once the transaction has ended, call `storage.discard(record.folder)`."""
    record = find(session, kind, record_id, lock=True)
    if job_id := session.scalar(select(Hold.job_id).where(Hold.record_id == record_id).limit(1)):
        noun = kind.__name__.lower()
        raise Conflict(f"{noun}_in_use", f"The job {job_id} needs this {noun}. Cancel it, or wait until it ends.")
    idempotency.forget(session, record_id)
    session.delete(record)
    return record
