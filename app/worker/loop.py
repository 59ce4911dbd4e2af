"""The worker: claims jobs and runs several at once, each on a thread that mostly waits for its fits."""

import logging
import os
import socket
import threading
import time
from contextlib import closing, suppress
from functools import partial

from app.compute.engines import Engine, open_engine
from app.db import DatabaseDown
from app.models import Job, WorkerRow
from app.models.base import now
from app.services import migrating, queue, sweeping
from app.services.context import Context
from app.services.periodic import every
from app.settings import Settings
from app.worker.attempt import Attempt
from app.worker.kinds import KINDS

POLL_SECONDS = 0.04
SWEEP_SECONDS = 600
HAND_BACK_SECONDS = 8

log = logging.getLogger(__name__)


def run_worker(settings: Settings, stop: threading.Event) -> None:
    """Works until `stop` is set, and then hands its jobs back."""
    with closing(Context(settings)) as context, open_engine(settings) as engine:
        if migrating.await_migrations(context.db, stop):
            Worker(context, engine).run(stop)


class Worker:
    def __init__(self, context: Context, engine: Engine) -> None:
        self._context = context
        self._engine = engine
        self._settings = context.settings
        self._row = WorkerRow(id=WorkerRow.new_id(), host=socket.gethostname(), pid=os.getpid(), created_at=now())
        self._row.max_jobs = self._settings.worker_jobs
        self._running: dict[Attempt, threading.Thread] = {}
        self._rescue_after = 0.0

    def run_once(self) -> bool:
        """Runs one job to its end on this thread. False if there was none."""
        job = self._claim()
        if job is not None:
            Attempt(self._context, self._engine, job).run()
        return job is not None

    def run(self, stop: threading.Event) -> None:
        self._announce()
        log.info("The worker is ready.", extra={"fields": {"worker": self._row.id}})
        sweep = partial(sweeping.sweep, self._context)
        with (
            every(SWEEP_SECONDS, sweep, patience_seconds=1, at_once=True),
            every(self._settings.job_lease_seconds / 4, self._announce, patience_seconds=1),
        ):
            try:
                # The busier a worker, the less often it looks, so that an idle one usually gets there first.
                while not stop.wait(POLL_SECONDS * (1 + len(self._running))):
                    self._take_next()
            finally:
                self._hand_back()
        with suppress(DatabaseDown):
            queue.retire(self._context, self._row)

    def _take_next(self) -> None:
        self._running = {attempt: thread for attempt, thread in self._running.items() if thread.is_alive()}
        if len(self._running) < self._settings.worker_jobs and (job := self._claim()):
            attempt = Attempt(self._context, self._engine, job)
            self._running[attempt] = threading.Thread(target=attempt.run, name=job.id, daemon=True)
            self._running[attempt].start()

    def _claim(self) -> Job | None:
        mine = [attempt.job.id for attempt in self._running]
        try:
            return queue.claim(self._context, self._row.id, KINDS, time.monotonic() >= self._rescue_after, mine)
        except DatabaseDown as outage:
            self._note(outage)
            return None

    def _announce(self) -> None:
        try:
            queue.announce(self._context, self._row)
        except DatabaseDown as outage:
            self._note(outage)

    def _note(self, outage: DatabaseDown) -> None:
        """Leases run out in an outage through no fault of their holders, who get a whole lease to renew them."""
        if time.monotonic() >= self._rescue_after:
            log.error("The database is unreachable; running jobs go on.", exc_info=outage)
        self._rescue_after = time.monotonic() + self._settings.job_lease_seconds

    def _hand_back(self) -> None:
        for attempt in self._running:
            attempt.abandon()
        deadline = time.monotonic() + HAND_BACK_SECONDS
        for thread in self._running.values():
            thread.join(max(deadline - time.monotonic(), 0))
