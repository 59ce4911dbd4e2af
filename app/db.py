"""Connections and transactions, alike on SQLite and Postgres."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Double, Engine, create_engine, event, exc, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import Session
from sqlalchemy.sql.functions import FunctionElement

from app.errors import Invalid, Unavailable

PATIENCE_SECONDS = 10


class DatabaseDown(Unavailable):
    """The database is unreachable, locked or full. Its note has the driver's words, for operators and not callers."""


class Database:
    """Opens nothing until it is used. Rows stay readable after their transaction has ended."""

    def __init__(self, url: str) -> None:
        self.url = _parsed(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.engine = _sqlite_engine(self.url) if self.is_sqlite else _postgres_engine(self.url)
        self._writer = self.engine.execution_options(writes=True)
        self._reader = self.engine
        if not self.is_sqlite:
            self._reader = self.engine.execution_options(isolation_level="REPEATABLE READ")

    def read(self) -> AbstractContextManager[Session]:
        """A transaction that sees one moment."""
        return _transaction(self._reader)

    def write(self) -> AbstractContextManager[Session]:
        """Commits at the end of the block. Keep it short: on SQLite, every other writer waits."""
        return _transaction(self._writer)

    def close(self) -> None:
        self.engine.dispose()


@contextmanager
def outages_named() -> Iterator[None]:
    try:
        yield
    except (exc.DBAPIError, exc.TimeoutError) as error:
        lost = isinstance(error, exc.DBAPIError) and error.connection_invalidated
        if lost or isinstance(error, exc.OperationalError | exc.InterfaceError | exc.TimeoutError):
            outage = DatabaseDown("database_unavailable", "The database does not answer. Try again shortly.")
            outage.add_note(str(getattr(error, "orig", error)))
            raise outage from error
        raise


@contextmanager
def _transaction(engine: Engine) -> Iterator[Session]:
    try:
        with outages_named(), Session(engine, expire_on_commit=False) as session, session.begin():
            yield session
    except exc.DataError as error:
        raise Invalid("unstorable_value", "A name or number in the request cannot be stored or looked up.") from error


def _parsed(url: str) -> URL:
    with suppress(exc.ArgumentError):
        if (parsed := make_url(url)).get_backend_name() in ("sqlite", "postgresql", "postgres"):
            return parsed
    raise Invalid("bad_setting", "FITSERVE_DATABASE_URL must look like postgresql://user:password@host:5432/name.")


def _sqlite_engine(url: URL) -> Engine:
    engine = create_engine(url, connect_args={"timeout": PATIENCE_SECONDS}, max_overflow=-1, hide_parameters=True)

    @event.listens_for(engine, "do_connect")
    def make_folder(*_: object) -> None:
        Path(url.database or "").parent.mkdir(parents=True, exist_ok=True)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA synchronous = EXTRA")
        if _wal_is_safe(sqlite3.sqlite_version_info):
            connection.execute("PRAGMA journal_mode = WAL")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A reader that turns writer fails at once if the file is busy, so writers take their lock first.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN")

    return engine


def _wal_is_safe(release: tuple[int, int, int]) -> bool:
    """Other releases can lose a commit in a race between a checkpoint and a writer."""
    return release >= (3, 51, 3) or (3, 50, 7) <= release < (3, 51) or (3, 44, 6) <= release < (3, 45)


def _postgres_engine(url: URL) -> Engine:
    timeouts = {"connect_timeout": "3", "keepalives_idle": "5", "tcp_user_timeout": str(PATIENCE_SECONDS * 1000)}
    url = url.set(drivername="postgresql+psycopg", query={**timeouts, **url.query})
    engine = create_engine(url, pool_pre_ping=True, pool_timeout=PATIENCE_SECONDS, hide_parameters=True)

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A process that freezes inside a transaction must not keep its locks.
        if connection.get_execution_options().get("writes"):
            connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = '{PATIENCE_SECONDS}s'")

    return engine


def upsert(session: Session, row_type: type) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that takes an ON CONFLICT clause."""
    return sqlite.insert(row_type) if session.get_bind().dialect.name == "sqlite" else postgresql.insert(row_type)


class Clock(FunctionElement[float]):
    """Seconds since 1970 by the database, the one clock that every machine shares."""

    type = Double()
    inherit_cache = True


@compiles(Clock, "sqlite")
def _sqlite_clock(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400)"


@compiles(Clock, "postgresql")
def _postgres_clock(*_: Any, **__: Any) -> str:
    return "CAST(extract(epoch FROM statement_timestamp()) AS double precision)"
