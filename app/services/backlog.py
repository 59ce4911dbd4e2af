"""Prediction requests that are waiting their turn, counted so that overload is refused and not stored."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from app.compute.cores import usable_cores
from app.errors import Unavailable
from app.limits import MB

MOST_THREADS = 2  # Each that waits for the GIL delays the event loop.
WAITING_BYTES = 64 * MB
LEAST_WEIGHT = WAITING_BYTES // 2048


class Room:
    """Only the event loop enters, so it needs no lock."""

    def __init__(self, capacity: int) -> None:
        self._free = capacity

    @contextmanager
    def taken(self, weight: int = 1) -> Iterator[None]:
        if weight > self._free:
            raise Unavailable("overloaded", "Too many requests are waiting. Try again shortly, with fewer at once.")
        self._free -= weight
        try:
            yield
        finally:
            self._free += weight


class Backlog:
    """`large` counts the requests whose bodies are on disk, and `waiting` the bytes of those in memory."""

    def __init__(self, max_large_requests: int) -> None:
        self.large = Room(max_large_requests)
        self.waiting = Room(WAITING_BYTES)
        self._threads = ThreadPoolExecutor(min(MOST_THREADS, usable_cores()), thread_name_prefix="predict")

    async def in_thread[T](self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)
