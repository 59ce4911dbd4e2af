"""Sums by the hour. Each process rewrites its own rows, so none waits for another and a repeated write is harmless."""

import secrets
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.arrays import Floats
from app.db import Database, upsert
from app.models.monitoring import Window
from app.services.operating.turns import Turns

HOUR, DAY = 3600, 86_400
PAGE_BYTES = 2**19
# The topic of a comparison is the id of the shadow.
DRIFT, UNLOGGED = "drift", "unlogged"
KEY = ("version_id", "topic", "start", "writer")

type Key = tuple[str, str, int]


@dataclass(slots=True)
class _Open:
    sums: Floats
    changed: bool = True
    writer: str = field(default_factory=lambda: secrets.token_hex(8))


def hour_of(seconds: float) -> int:
    return int(seconds) // HOUR * HOUR


class Windows:
    """Hold `lock` while changing what `sums` gives."""

    def __init__(self, database: Database) -> None:
        self.lock = threading.Lock()
        self._turns = Turns(database)
        self._flushing = threading.Lock()
        self._open: dict[Key, _Open] = {}

    def sums(self, version_id: str, topic: str, shape: tuple[int, ...]) -> Floats:
        key = version_id, topic, hour_of(time.time())
        window = self._open.get(key) or self._open.setdefault(key, _Open(np.zeros(shape)))
        window.changed = True
        return window.sums

    def add(self, version_id: str, topic: str, sums: Floats) -> None:
        with self.lock:
            self.sums(version_id, topic, sums.shape)[...] += sums

    def flush(self) -> None:
        """What cannot be written now is written by a later flush."""
        with self._flushing:
            for page in self._changed():
                try:
                    self._write(page)
                except BaseException:
                    for _, window in page:
                        window.changed = True
                    raise
            with self.lock:
                hour = hour_of(time.time())
                self._open = {key: window for key, window in self._open.items() if window.changed or key[2] >= hour}

    def _changed(self) -> Iterator[list[tuple[Key, _Open]]]:
        page, size = [], 0
        for key, window in self._open.copy().items():
            if window.changed:
                page.append((key, window))
                size += window.sums.nbytes
            if size >= PAGE_BYTES:
                yield page
                page, size = [], 0
        if page:
            yield page

    def _write(self, page: list[tuple[Key, _Open]]) -> None:
        rows = []
        with self.lock:
            for key, window in page:
                window.changed, content = False, window.sums.tobytes()
                rows.append(dict(zip((*KEY, "sums"), (*key, window.writer, content), strict=True)))
        with self._turns.write() as session:
            insert = upsert(session, Window)
            session.execute(insert.on_conflict_do_update(index_elements=KEY, set_={"sums": insert.excluded.sums}), rows)


def by_hour(session: Session, version_id: str, topic: str, since: float = 0) -> dict[int, Floats]:
    """All processes' sums, flat, oldest first, from the hour that holds `since`."""
    query = select(Window.start, Window.sums).filter_by(version_id=version_id, topic=topic)
    hours: dict[int, Floats] = {}
    for start, sums in session.execute(query.where(Window.start >= hour_of(since)).order_by(Window.start)):
        hours[start] = np.frombuffer(sums) + hours.get(start, 0)
    return hours


def total(hours: dict[int, Floats], shape: tuple[int, ...]) -> Floats:
    return sum((sums.reshape(shape) for sums in hours.values()), np.zeros(shape))
