"""Changes to keys, versions and aliases take turns, and raise the revision that every snapshot watches."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import update
from sqlalchemy.orm import Session

from app.errors import NotFound
from app.models import Model, Registry
from app.services.context import Context


def next_revision(session: Session) -> int:
    """Also locks the registry until the transaction ends."""
    return session.scalars(update(Registry).values(revision=Registry.revision + 1).returning(Registry.revision)).one()


@contextmanager
def changing(context: Context) -> Iterator[Session]:
    """A transaction whose changes hold in this process as soon as it ends."""
    with context.db.write() as session:
        yield session
    context.snapshot.try_refresh()


def find_model(session: Session, name: str) -> Model:
    model = None if "\0" in name else session.get(Model, name)
    if model is None or model.created_at is None:
        raise NotFound("model_not_found", f"There is no model {name!r}. A model exists once a job has trained it.")
    return model


def lock_model(session: Session, name: str) -> Model:
    """The model, marked as changed."""
    revision = next_revision(session)
    model = find_model(session, name)
    model.revision = revision
    return model
