"""A job's life as a stream of events."""

import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass

import anyio
from anyio import to_thread
from pydantic import TypeAdapter

from app.db import DatabaseDown
from app.learning.progress import Trial
from app.models.jobs import ACTIVE
from app.services import jobs
from app.services.context import Context

POLL_SECONDS = 0.2
QUIET_SECONDS = 15
TRIAL = TypeAdapter(Trial)


@dataclass(frozen=True)
class Event:
    name: str
    json: str
    position: int | None = None


async def follow(context: Context, job_id: str, position: int) -> AsyncIterator[Event]:
    """Each trial after `position`, the job whenever it changes or has long been quiet, and last `done`."""
    shown, shown_at = "", 0.0
    while not context.draining:
        with suppress(DatabaseDown):
            job = await to_thread.run_sync(jobs.get, context, job_id)  # First, so that no trial comes after `done`.
            for row in await to_thread.run_sync(jobs.trials_after, context, job_id, position):
                position = row.position
                yield Event("trial", TRIAL.dump_json(row.trial).decode(), position)
            latest = job.model_dump_json()
            if job.state not in ACTIVE:
                yield Event("done", latest)
                return
            if latest != shown or time.monotonic() - shown_at > QUIET_SECONDS:
                shown, shown_at = latest, time.monotonic()
                yield Event("progress", latest)
        await anyio.sleep(POLL_SECONDS)
