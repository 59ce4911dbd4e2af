"""Collects a job's progress and trials, to be stored a batch at a time, and reads back an earlier attempt's."""

import logging
import secrets
import threading
import zipfile
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

from app.errors import Damaged, Unavailable
from app.learning.progress import Progress, Trial
from app.models import Job
from app.services import queue
from app.services.context import Context
from app.services.queue import News

log = logging.getLogger(__name__)


class Journal:
    def __init__(self, context: Context, job: Job) -> None:
        self._context = context
        self._job = job
        self._folder = job.file("trials")
        self._lock = threading.Lock()
        self._progress: Progress | None = None
        self._trials: list[tuple[Trial, bytes]] = []
        self._unsent: News | None = None
        self._has_files = job.attempt > 1

    def note_progress(self, progress: Progress) -> None:
        with self._lock:
            self._progress = progress

    def note_trial(self, trial: Trial, state: bytes) -> None:
        with self._lock:
            self._trials.append((trial, state))

    def flush(self) -> None:
        """Stores what is new, so that a later attempt can resume. A batch that fails is sent again."""
        if self._unsent is None:
            with self._lock:
                progress, trials = self._progress, self._trials
                self._progress, self._trials = None, []
            if progress is None and not trials:
                return
            self._unsent = News(progress, [trial for trial, _ in trials])
            if trials:
                self._unsent = replace(self._unsent, state_key=self._save(trials))
        queue.report(self._context, self._job, self._unsent)
        self._unsent = None

    def rest(self) -> News:
        """What is not stored yet, for the transaction that ends the job."""
        unsent = self._unsent or News()
        return News(self._progress or unsent.progress, [*unsent.trials, *(trial for trial, _ in self._trials)])

    def resumed(self) -> list[bytes]:
        """Trials whose file is lost or damaged are simply fitted again."""
        if self._job.attempt == 1:
            return []
        by_file = defaultdict(list)
        for number, key in queue.trial_states(self._context, self._job.id).items():
            by_file[key].append(str(number))
        states: list[bytes] = []
        for key, names in by_file.items():
            with suppress(Damaged, zipfile.BadZipFile), self._context.storage.open(key) as file:
                states += map(zipfile.ZipFile(file).read, names)
        return states

    def discard(self) -> None:
        """Once the job has ended."""
        if self._has_files:
            self._context.storage.discard(self._folder)

    def _save(self, trials: list[tuple[Trial, bytes]]) -> str | None:
        key = f"{self._folder}/{secrets.token_hex(8)}.zip"
        self._has_files = True
        try:
            with self._context.storage.writing(key) as file, zipfile.ZipFile(file, "w") as archive:
                for number, state in {trial.number: state for trial, state in trials}.items():
                    archive.writestr(str(number), state)
        except Unavailable as error:
            log.warning("These trials will be fitted again if the job is interrupted: %s", error)
            return None
        return key
