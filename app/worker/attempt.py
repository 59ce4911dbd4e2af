"""One claim on one job: runs it, keeps its lease, and records how it ended."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

from app.compute.engines import Engine, JobRunner
from app.db import DatabaseDown
from app.errors import Failed, FitserveError, Unavailable
from app.learning.progress import Monitor, Progress, Trial
from app.learning.runner import Abandoned
from app.models import Job
from app.services import logs, queue
from app.services.context import Context
from app.services.periodic import every
from app.services.queue import Lost
from app.services.runs import Commit, Outcome, Run
from app.worker.journal import Journal
from app.worker.kinds import KINDS

WATCH_SECONDS = 0.1
REPORT_SECONDS = 0.3
LONGEST_PAUSE_SECONDS = 30
# A cluster or store that is away gets this many times the attempts that dying workers do.
OUTAGE_ALLOWANCE = 10

log = logging.getLogger(__name__)


class Attempt:
    def __init__(self, context: Context, engine: Engine, job: Job) -> None:
        self.job = job
        self._context = context
        self._engine = engine
        self._journal = Journal(context, job)
        self._runner: JobRunner | None = None
        self._abandoned = False
        self._stop_requested = job.stop_requested
        self._renewed_at = time.monotonic()

    def run(self) -> None:
        marked = logs.job_id.set(self.job.id)
        log.info("The job starts.", extra={"fields": {"kind": self.job.kind, "attempt": self.job.attempt}})
        try:
            with every(WATCH_SECONDS, self._keep_lease), ExitStack() as afterwards:
                with every(REPORT_SECONDS, self._report):
                    ending = self._work(afterwards)
                self._record(ending)
        finally:
            logs.job_id.reset(marked)

    def abandon(self) -> None:
        """From any thread: kill the fits, and hand the job back if it is still this attempt's."""
        self._abandoned = True
        if self._runner is not None:
            self._runner.abandon()

    def _work(self, afterwards: ExitStack) -> Callable[[], None]:
        """Returns the write that ends the attempt. A success does not wait for its idle processes to go."""
        try:
            with ExitStack() as processes:
                self._runner = processes.enter_context(self._engine.runner())
                self._check()
                monitor = Monitor(self._on_progress, self._on_trial, self._should_stop, self._journal.resumed())
                run = Run(self._context, self.job.id, self.job.attempt, self.job.request, self._runner, monitor)
                outcome = KINDS[self.job.kind](run)
                afterwards.push(processes.pop_all())
                return partial(self._succeed, outcome)
        except Abandoned:
            return partial(self._hand_back, "Its worker was stopped.")
        except Exception as error:
            return partial(self._fail, error)

    def _record(self, ending: Callable[[], None]) -> None:
        """Outwaits a database outage, unless the worker is stopping: then the lease runs out instead."""
        while True:
            try:
                return ending()
            except Lost:
                log.info("The job was cancelled, or has gone to another worker.")
                return None
            except DatabaseDown:
                if self._abandoned:
                    return None
                time.sleep(WATCH_SECONDS)

    def _succeed(self, commit: Outcome | Commit) -> None:
        try:
            queue.succeed(self._context, self.job, self._journal.rest(), commit)
        except Lost, DatabaseDown:
            raise
        except Exception as error:
            self._fail(error)
            return
        log.info("The job succeeded.")
        self._journal.discard()

    def _fail(self, error: Exception) -> None:
        allowed = self._context.settings.max_job_attempts * OUTAGE_ALLOWANCE
        if isinstance(error, DatabaseDown) or (isinstance(error, Unavailable) and self.job.attempt < allowed):
            self._hand_back(error.message, min(2 ** min(self.job.attempt, 10) / 4, LONGEST_PAUSE_SECONDS))
            return
        if not isinstance(error, FitserveError):
            log.error("The job failed unexpectedly.", exc_info=error)
            error = Failed("internal_error", f"The job failed with {type(error).__name__}. The worker's log has more.")
        queue.fail(self._context, self.job, self._journal.rest(), error)
        log.info("The job failed.", extra={"fields": {"code": error.code}})
        self._journal.discard()

    def _hand_back(self, reason: str, pause_seconds: float = 0) -> None:
        queue.check(self._context, self.job)
        for _ in ("a batch that failed", "the rest"):
            self._journal.flush()
        queue.hand_back(self._context, self.job, reason, pause_seconds)
        log.info("The job is queued again. %s", reason)

    def _keep_lease(self) -> None:
        due = time.monotonic() - self._renewed_at > self._context.settings.job_lease_seconds / 4
        try:
            self._stop_requested = (queue.renew if due else queue.check)(self._context, self.job)
        except Lost:
            self.abandon()
        if due:
            self._renewed_at = time.monotonic()

    def _report(self) -> None:
        with suppress(Lost):
            self._journal.flush()

    def _check(self) -> None:
        if self._abandoned:
            raise Abandoned

    def _on_progress(self, progress: Progress) -> None:
        self._check()
        self._journal.note_progress(progress)

    def _on_trial(self, trial: Trial, state: bytes) -> None:
        self._journal.note_trial(trial, state)
        self._check()

    def _should_stop(self) -> bool:
        self._check()
        return self._stop_requested
