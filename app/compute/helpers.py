"""Low-priority processes for request work that would hold the API's GIL."""

import asyncio
import queue
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from app.compute.children import Child, Died, ForkServer, unwrap, wrap
from app.compute.cores import usable_cores
from app.errors import Unavailable


class Helpers:
    """Functions, arguments, results and errors are pickled. A process starts when a call first needs it."""

    def __init__(self, processes: int, preload: str | None = None) -> None:
        self._preload = preload
        self._threads = usable_cores()
        self._callers = ThreadPoolExecutor(processes, thread_name_prefix="helper")
        self._idle: queue.LifoQueue[Child] = queue.LifoQueue()  # The latest used has the warmest caches.
        self._lock = threading.Lock()
        self._server: ForkServer | None = None

    def start(self) -> ForkServer:
        """Begin loading in the background, ahead of the first call."""
        with self._lock:
            self._server = self._server or ForkServer(self._preload, self._threads)
            return self._server

    async def run[**P, T](self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.wrap_future(self._callers.submit(self._call, partial(function, *args, **kwargs)))

    def call[**P, T](self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._callers.submit(self._call, partial(function, *args, **kwargs)).result()

    def close(self) -> None:
        self._callers.shutdown(wait=False, cancel_futures=True)
        with self._lock:
            if self._server is not None:
                self._server.close()
        self._callers.shutdown()

    def _call[T](self, task: Callable[[], T]) -> T:
        wrapped = wrap(task)
        child = self._take()
        try:
            outcome = child.call(wrapped, self._threads)
        except Died as death:
            raise Unavailable("helper_died", f"The process working on this request {death}. Try again.") from None
        self._idle.put(child)
        result: T = unwrap(outcome)
        return result

    def _take(self) -> Child:
        with self._lock:
            while not self._idle.empty():
                if (child := self._idle.get()).ready:
                    return child
                child.end()
        return self.start().fork()
