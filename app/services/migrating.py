"""Brings the database to this release's schema, once, however many processes try."""

import itertools
import logging
import sqlite3
import threading
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from app.db import Database, DatabaseDown, outages_named
from app.errors import Damaged

# Oldest first. Listed here so that a start on a current database need not import Alembic.
REVISIONS = ("0001",)
LOCK_ID = 0x66697473

log = logging.getLogger(__name__)


def revision(database: Database) -> str | None:
    """None for an empty database. Raises `Damaged` for one of a newer release."""
    with database.read() as session:
        return _revision(session.connection())


def is_current(database: Database) -> bool:
    return revision(database) == REVISIONS[-1]


def await_migrations(database: Database, stop: threading.Event) -> bool:
    """True once the database answers and has this release's schema; False if `stop` comes first."""
    for waits in itertools.count():
        try:
            if is_current(database):
                return True
            awaited = "be migrated, by `fitserve migrate` or `fitserve serve`."
        except DatabaseDown as outage:
            awaited = f"answer: {outage.__notes__[0]}"
        if waits % 100 == 0:
            log.info("Waiting for the database to %s", awaited)
        if stop.wait(0.2):
            break
    return False


def migrate(database: Database) -> None:
    if not is_current(database):
        package = Path(__file__).parents[1]
        installed = package / "_migrations"
        upgrade(database, installed if installed.is_dir() else package.parent / "migrations")


def upgrade(database: Database, scripts: Path) -> None:
    """Runs the scripts that the database lacks, all or none."""
    with outages_named(), database.engine.execution_options(writes=database.is_sqlite).connect() as connection:
        driver = connection.connection.driver_connection
        try:
            if isinstance(driver, sqlite3.Connection):
                # Rebuilding a table with foreign keys on would delete its children.
                driver.execute("PRAGMA foreign_keys = OFF")
            else:
                connection.execute(text("SELECT pg_advisory_xact_lock(:id)"), {"id": LOCK_ID})
            _run(connection, scripts)
            connection.commit()
        finally:
            connection.invalidate()


def _run(connection: Connection, scripts: Path) -> None:
    from alembic import command
    from alembic.config import Config

    _revision(connection)  # A newer release may have had the lock first.
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(scripts).replace("%", "%%"))
    command.upgrade(config, "head")


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    found: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if found is not None and found not in REVISIONS:
        raise Damaged(
            "newer_database",
            f"The database has schema {found}, from a newer release; this one knows up to {REVISIONS[-1]}. "
            "Upgrade Fitserve, or restore the backup from before the upgrade.",
        )
    return found
