import time
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy.orm import Session

from app.db import Database

PAGE_ROWS = 1000
LONGEST_PAUSE_SECONDS = 2.0


class Turns:
    """Many small transactions that leave SQLite's one lock free most of the time, so that no heartbeat starves.

    Time spent waiting for the lock counts too, so writers back off when they crowd each other.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._next_at = 0.0

    @contextmanager
    def write(self) -> Iterator[Session]:
        time.sleep(max(self._next_at - time.monotonic(), 0))
        started = time.monotonic()
        with self._database.write() as session:
            yield session
        if self._database.is_sqlite:
            ended = time.monotonic()
            self._next_at = ended + min(2 * (ended - started), LONGEST_PAUSE_SECONDS)
