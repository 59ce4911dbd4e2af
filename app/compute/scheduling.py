"""Shares an engine's slots among jobs, a task at a time."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Protocol, Self

from app.compute.children import unwrap, wrap
from app.errors import Failed, FitserveError
from app.learning.runner import Abandoned

log = logging.getLogger(__name__)


class Site(Protocol):
    """One job's processes and shared files."""

    def share[T](self, value: T) -> Callable[[], T]: ...

    def run(self, task: bytes, threads: int, watch: Callable[[], None]) -> bytes:
        """As `Child.call`."""

    def close(self) -> None: ...


class Cores(Protocol):
    """The machine or cluster behind an engine."""

    @property
    def slots(self) -> int: ...

    def site(self) -> Site: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class _Task:
    wrapped: bytes
    threads: int
    future: Future[Any]


class Engine(AbstractContextManager["Engine"]):
    def __init__(self, cores: Cores) -> None:
        self.cores = cores
        self.changed = threading.Condition()
        self._runners: list[JobRunner] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for runner in list(self._runners):
            runner.abandon()
        self.cores.close()

    @contextmanager
    def runner(self) -> Iterator[JobRunner]:
        """One job's runner. When the block ends, its processes and shared files are gone."""
        site = self.cores.site()
        runner = JobRunner(self, site)
        with self.changed:
            self._runners.append(runner)
        try:
            yield runner
        finally:
            runner.abandon()
            with self.changed:
                self.changed.wait_for(lambda: not runner.busy_slots)
                self._runners.remove(runner)
            site.close()

    def dispatch(self) -> None:
        """The job that uses the fewest slots goes next. One that uses none goes even if no slot is free."""
        with self.changed:
            while waiting := [runner for runner in self._runners if runner.waiting]:
                runner = min(waiting, key=lambda runner: runner.busy_slots)
                task = next(iter(runner.waiting.values()))
                free = self.cores.slots - sum(other.busy_slots for other in self._runners)
                if runner.busy_slots and task.threads > free:
                    break
                runner.start(task)
            self.changed.notify_all()


class JobRunner:
    """The `Runner` that learning code is given. Any thread may call it."""

    def __init__(self, engine: Engine, site: Site) -> None:
        self.waiting: dict[Future[Any], _Task] = {}
        self.busy_slots = 0
        self._engine = engine
        self._site = site
        self._unfinished: set[Future[Any]] = set()
        self._abandoned = False

    @property
    def slots(self) -> int:
        return self._engine.cores.slots

    def share[T](self, value: T) -> Callable[[], T]:
        return self._site.share(value)

    def submit[T](self, task: Callable[[], T], threads: int = 1) -> Future[T]:
        future: Future[T] = Future()
        queued = _Task(wrap(task), max(1, min(threads, self.slots)), future)
        with self._engine.changed:
            if self._abandoned:
                raise Abandoned
            self.waiting[future] = queued
            self._unfinished.add(future)
            self._engine.dispatch()
        return future

    def kill[T](self, future: Future[T]) -> None:
        self._fail([future], lambda: Failed("killed", "The fit was stopped before it ended."))

    def abandon(self) -> None:
        """End every task with `Abandoned`, and refuse new ones."""
        with self._engine.changed:
            self._abandoned = True
            unfinished = list(self._unfinished)
        self._fail(unfinished, Abandoned)

    def _fail(self, futures: list[Future[Any]], error: Callable[[], BaseException]) -> None:
        with self._engine.changed:
            for future in futures:
                self.waiting.pop(future, None)
                self._unfinished.discard(future)
            self._engine.dispatch()
        for future in futures:
            with suppress(InvalidStateError):
                future.set_exception(error())

    def start(self, task: _Task) -> None:
        """For the engine, which holds the lock."""
        del self.waiting[task.future]
        if task.future.set_running_or_notify_cancel():
            self.busy_slots += task.threads
            threading.Thread(target=self._run, args=[task], name="fit", daemon=True).start()

    def _run(self, task: _Task) -> None:
        def watch() -> None:
            if task.future.done():
                raise Abandoned

        try:
            try:
                outcome = self._site.run(task.wrapped, task.threads, watch)
            finally:
                with self._engine.changed:  # The next task starts while this result is unpickled.
                    self.busy_slots -= task.threads
                    self._engine.dispatch()
            result = unwrap(outcome)
            with suppress(InvalidStateError):
                task.future.set_result(result)
        except BaseException as error:
            with suppress(InvalidStateError):
                task.future.set_exception(_explained(error))
        finally:
            with self._engine.changed:
                self._unfinished.discard(task.future)


def _explained(error: BaseException) -> BaseException:
    if isinstance(error, FitserveError | Abandoned):
        return error
    if isinstance(error, MemoryError):
        return Failed("out_of_memory", f"The fit asked for more memory than the machine has. {error}".strip())
    log.warning("A fit failed", exc_info=error)
    return Failed("fit_failed", f"The fit failed with {type(error).__name__}: {error}")
