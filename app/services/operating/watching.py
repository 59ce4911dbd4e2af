"""Takes what requests saw, and stores it in the background."""

import logging
import pickle
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from app.compute.helpers import Helpers
from app.db import Database, upsert
from app.errors import Unavailable
from app.limits import MB
from app.models.monitoring import Logged
from app.services.loaded import Loaded
from app.services.operating.digesting import Compared, Waiting, digest
from app.services.operating.observing import Seen
from app.services.operating.turns import Turns
from app.services.operating.windows import DRIFT, UNLOGGED, Windows
from app.services.periodic import every

WINDOW_SECONDS, DIGEST_SECONDS = 2.0, 0.5
DIGEST_BYTES = 2 * MB
# What may wait in memory. A shadow can do with a sample; the log should be whole.
LOG_BYTES, SHADOW_BYTES = 128 * MB, DIGEST_BYTES
CLOSING_SECONDS = 5

log = logging.getLogger(__name__)


class Watcher:
    """No request waits for it or fails by it. Rows that it cannot keep up with are counted."""

    def __init__(self, database: Database, helpers: Helpers, loaded: Loaded) -> None:
        self.windows = Windows(database)
        self._turns = Turns(database)
        self._helpers = helpers
        self._loaded = loaded
        self._waiting: deque[Waiting] = deque()
        self._waiting_bytes = 0
        self._pages: deque[bytes] = deque()
        self._digesting = threading.Lock()

    def note(self, seen: Seen, request: str, first_row: int = 0) -> None:
        if not seen.rows:
            return
        if histograms := seen.histograms:
            with self.windows.lock:
                sums = self.windows.sums(seen.ref.id, DRIFT, histograms.sums_shape)
                histograms.count(seen.numbers, seen.outputs, seen.rows / len(seen.outputs), sums)
        if seen.capture is None:
            return
        item = Waiting(seen.capture, seen.ref.id, seen.watch, seen.rows, time.time(), request, first_row)
        if self._waiting_bytes >= (LOG_BYTES if seen.watch.settings.log else SHADOW_BYTES):
            self._count_dropped(item)
            return
        with self.windows.lock:
            self._waiting.append(item)
            self._waiting_bytes += len(seen.capture)

    def flush(self, patience_seconds: float = np.inf) -> None:
        """Stores all that was noted before the call, or what there is time for."""
        self._drain(patience_seconds)
        self.windows.flush()

    @contextmanager
    def running(self) -> Iterator[None]:
        with every(WINDOW_SECONDS, self.windows.flush, 1), every(DIGEST_SECONDS, self._drain, 1):
            yield
        with suppress(Unavailable):
            self.flush(CLOSING_SECONDS)
        if self._waiting or self._pages:
            log.warning("The server stopped before all predictions were logged.")

    def _count_dropped(self, item: Waiting) -> None:
        if item.watch.settings.log:
            self.windows.add(item.version_id, UNLOGGED, np.array([item.rows], np.float64))
        if shadow := item.watch.shadow:
            self.windows.add(item.version_id, shadow.id, np.eye(len(Compared))[Compared.SKIPPED] * item.rows)

    def _drain(self, patience_seconds: float = np.inf) -> None:
        asked_at, deadline = time.time(), time.monotonic() + patience_seconds
        # The lock is taken for each step, so that a caller with little patience is not held by one with more.
        while self._digesting.acquire(timeout=min(max(deadline - time.monotonic(), 0), threading.TIMEOUT_MAX)):
            try:
                if self._pages:
                    self._write_page()
                elif self._waiting and self._waiting[0].seconds <= asked_at:
                    self._digest_some()
                else:
                    return
            finally:
                self._digesting.release()
            if time.monotonic() > deadline:
                return

    def _digest_some(self) -> None:
        taken, size = [], 0
        with self.windows.lock:
            while self._waiting and size < DIGEST_BYTES:
                taken.append(self._waiting.popleft())
                size += len(taken[-1].capture)
            self._waiting_bytes -= size
        try:
            made = self._helpers.call(digest, self._loaded, taken)
        except Exception:  # Not tried again, since these very rows may be what ended the helper.
            log.exception("Some predictions were neither logged nor shadowed.")
            for item in taken:
                self._count_dropped(item)
            return
        self._pages += made.pages
        for (version_id, shadow_id), sums in made.compared.items():
            self.windows.add(version_id, shadow_id, sums)
        for version_id, rows in made.unlogged.items():
            self.windows.add(version_id, UNLOGGED, np.array([rows], np.float64))

    def _write_page(self) -> None:
        """A page stays until it is known to be stored, so an outage loses nothing."""
        rows = pickle.loads(self._pages[0])
        with self._turns.write() as session:
            session.connection().execute(upsert(session, Logged).on_conflict_do_nothing(), rows)
        self._pages.popleft()
