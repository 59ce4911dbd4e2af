"""Deletes old logged rows and windows, and those of versions that are gone."""

import time
from collections.abc import Iterator

from sqlalchemy import ColumnElement, delete, func, select, tuple_
from sqlalchemy.orm import InstrumentedAttribute

from app.db import Database
from app.models import Model, Version
from app.models.monitoring import Logged, Window
from app.schemas.plans import MonitoringSettings
from app.services.operating.turns import PAGE_ROWS, Turns
from app.services.operating.windows import DAY

WINDOW_DAYS = 90


def expire(database: Database) -> None:
    turns, now = Turns(database), time.time()
    for version_id in _distinct(database, Logged.version_id):
        settings = _settings(database, version_id)
        oldest = Logged.stamp(now - settings.retention_days * DAY if settings else now + DAY)
        _delete(database, turns, Logged, Logged.version_id == version_id, Logged.id < oldest)
    for version_id in _distinct(database, Window.version_id):
        first = now - WINDOW_DAYS * DAY if _settings(database, version_id) else now + DAY
        _delete(database, turns, Window, Window.version_id == version_id, Window.start < int(first))


def _distinct(database: Database, column: InstrumentedAttribute[str]) -> Iterator[str]:
    """By one look-up each, where DISTINCT would read the whole index."""
    value: str | None = ""
    while value is not None:
        with database.read() as session:
            value = session.scalar(select(func.min(column)).where(column > value))
        if value is not None:
            yield value


def _settings(database: Database, version_id: str) -> MonitoringSettings | None:
    """None if the version is deleted."""
    with database.read() as session:
        model = session.scalar(select(Model).join(Version).where(Version.id == version_id))
    return None if model is None else model.monitoring or MonitoringSettings()


def _delete(database: Database, turns: Turns, table: type[Logged | Window], *conditions: ColumnElement[bool]) -> None:
    key = list(table.__table__.primary_key)
    page = select(*key).where(*conditions).limit(PAGE_ROWS)
    while True:
        with database.read() as session:
            if session.execute(page.limit(1)).first() is None:
                return
        with turns.write() as session:
            session.connection().execute(delete(table).where(tuple_(*key).in_(page)))
