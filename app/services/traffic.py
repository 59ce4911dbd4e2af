"""Counts requests for a microsecond each, and adds up the counts of all the processes behind one port."""

import logging
import os
import socket
import threading
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import orjson
import psutil

from app.services.periodic import every

FOLDER = "traffic"
SHARE_SECONDS = 0.5
BOUNDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0, float("inf"))
SECONDS, ROWS = len(BOUNDS), len(BOUNDS) + 1

# Method, route, status, and the model and version where the request was a prediction.
type Series = tuple[str, str, int, str | None, int | None]
# Requests within each bound and beyond the one before, then total seconds, then total rows.
type Counts = list[float]

log = logging.getLogger(__name__)


class Traffic:
    """Each process keeps its counts in a file. Totals come from the files alone, so they never fall between scrapes.

    A process that dies leaves its file, for the same reason. A restarted server has a new folder and starts at zero.
    """

    def __init__(self, data_dir: Path, server_pid: int | None) -> None:
        server = psutil.Process(server_pid)
        self._folder = data_dir / FOLDER / f"{socket.gethostname()}-{server.pid}-{server.create_time():.0f}"
        self._file = self._folder / f"{os.urandom(8).hex()}.json"
        self._counts: dict[Series, Counts] = {}
        self._lock = threading.Lock()
        self._changed = False

    def count(self, series: Series, seconds: float, rows: int) -> None:
        """Only on the event loop, which is why it needs no lock."""
        counts = self._counts.get(series)
        if counts is None:
            counts = self._counts[series] = [0] * (ROWS + 1)
        counts[bisect_left(BOUNDS, seconds)] += 1
        counts[SECONDS] += seconds
        counts[ROWS] += rows
        self._changed = True

    def totals(self) -> dict[Series, Counts]:
        self._share()
        totals: dict[Series, Counts] = {}
        for file in self._folder.glob("*.json"):
            for labels, counts in orjson.loads(file.read_bytes()):
                before = totals.get(series := tuple(labels), [0] * len(counts))
                totals[series] = [sum(pair) for pair in zip(before, counts, strict=True)]
        return totals

    @contextmanager
    def sharing(self) -> Iterator[None]:
        with every(SHARE_SECONDS, self._share):
            yield
        self._share()

    def _share(self) -> None:
        with self._lock:
            changed, self._changed = self._changed, False
            try:
                if changed:
                    self._folder.mkdir(parents=True, exist_ok=True)
                    draft = self._file.with_suffix(".draft")
                    draft.write_bytes(orjson.dumps(list(self._counts.copy().items())))
                    draft.replace(self._file)
                elif self._counts:
                    os.utime(self._folder)  # Tells the sweeper that this server still runs.
            except OSError as error:
                log.warning("Request counts cannot be written: %s", error)
