"""How learning code asks for work to be done, without knowing where it runs."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Protocol


class Runner(Protocol):
    """One job's access to the cores. Tasks and their results are pickled, and start in the order submitted.

    A future ends with its task's result or FitserveError; with `Failed` if the task raised anything else
    ("fit_failed"), crashed ("fit_crashed"), passed the memory cap ("out_of_memory") or was killed ("killed");
    or with `Abandoned` once the job is cancelled or handed back.
    """

    @property
    def slots(self) -> int:
        """How many one-thread tasks can run at once."""

    def share[T](self, value: T) -> Callable[[], T]:
        """Store a large value once. The light handle gives it back inside tasks, its arrays mapped read-only."""

    def submit[T](self, task: Callable[[], T], threads: int = 1) -> Future[T]:
        """Run a task with its OpenMP and BLAS pools limited to `threads`."""

    def kill[T](self, future: Future[T]) -> None:
        """End a task now, whether it is waiting or running."""


class Abandoned(BaseException):
    """The job must end at once. Not an Exception, so that code which survives a failed fit does not survive this."""


class InlineRunner:
    """Runs each task at once in this process, for notebooks. It cannot interrupt a fit."""

    slots = 1

    def share[T](self, value: T) -> Callable[[], T]:
        return partial(_same, value)

    def submit[T](self, task: Callable[[], T], threads: int = 1) -> Future[T]:
        future: Future[T] = Future()
        try:
            future.set_result(task())
        except Exception as error:
            future.set_exception(error)
        return future

    def kill[T](self, future: Future[T]) -> None:
        """Every task has ended by the time its future is seen."""


def _same[T](value: T) -> T:
    return value
