"""Deletes what has expired, and files that no record points to."""

import logging
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import batched

from sqlalchemy import delete, func, select, update

from app.db import Clock
from app.models import Dataset, Evaluation, Job, Receipt, Record, Registry, Version, WorkerRow
from app.models.base import now
from app.models.jobs import ACTIVE
from app.services import idempotency, traffic
from app.services.context import STAGING, Context
from app.services.operating import expiring
from app.storage import PARTIAL

SCRATCH = "scratch"  # Where jobs on a cluster share their matrices.
MARKER = "installation"
OWNERS = (Dataset, Version, Evaluation, Job)
BATCH = 500
RECEIPT_LIFE = timedelta(days=7)
SCRATCH_LIFE = timedelta(days=1)

log = logging.getLogger(__name__)


def sweep(context: Context) -> None:
    """Any number of workers may sweep at once."""
    _expire_records(context)
    expiring.expire(context.db)
    sweep_local(context)
    if not _owns_store(context):
        log.error("The store belongs to another database, so nothing is swept. Check the database and storage URLs.")
        return
    with context.db.read() as session:
        oldest_run = session.scalar(select(func.min(Job.started_at)).where(Job.state == "running")) or now()
    # Files come before their records, so anything that an upload or a running job may yet publish is spared.
    before = oldest_run - timedelta(hours=context.settings.orphan_grace_hours)
    for kind in OWNERS:
        for key in _orphans(context, kind, before):
            log.info("Sweeping %s, which no record points to.", key)
            context.storage.delete(key)
    for name, files in _by_folder(context, SCRATCH).items():
        if max(files.values()) < oldest_run - SCRATCH_LIFE:
            context.storage.delete(f"{SCRATCH}/{name}")


def _owns_store(context: Context) -> bool:
    """The first database to use a store marks it. To a wrong or empty database, every file would look orphaned."""
    with context.db.read() as session:
        ours = session.scalars(select(Registry.id)).one().encode()
    if not context.storage.exists(MARKER):
        context.storage.write(MARKER, ours)
    return context.storage.read(MARKER) == ours


def sweep_local(context: Context) -> None:
    """What processes that died have left in this machine's data folder."""
    for area in (STAGING, traffic.FOLDER):
        for folder in (context.settings.data_dir / area).glob("*"):
            with suppress(FileNotFoundError):
                written = max(path.stat().st_mtime for path in (folder, *folder.rglob("*")))
                if datetime.fromtimestamp(written, UTC) < now() - SCRATCH_LIFE:
                    shutil.rmtree(folder, ignore_errors=True)


def _expire_records(context: Context) -> None:
    """In small transactions, so that no heartbeat waits for long."""
    settings = context.settings
    old_jobs = select(Job.id).where(Job.ended_at < now() - timedelta(days=settings.job_retention_days)).limit(BATCH)
    while True:
        with context.db.write() as session:
            expired = session.scalars(old_jobs).all()
            outputs = session.scalars(delete(Job).where(Job.id.in_(expired)).returning(Job.output_key)).all()
            idempotency.forget(session, *expired)
        context.storage.discard(*(key.rpartition("/")[0] for key in outputs if key))
        if len(expired) < BATCH:
            break
    stale = (Job.output_key.is_not(None), Job.ended_at < now() - timedelta(days=settings.output_retention_days))
    with context.db.write() as session:
        emptied = session.scalars(update(Job).where(*stale).values(output_key=None).returning(Job.id)).all()
        session.execute(delete(Receipt).where(Receipt.created_at < now() - RECEIPT_LIFE))
        session.execute(delete(WorkerRow).where(WorkerRow.alive_until < Clock()))
    context.storage.discard(*map(Job.folder_of, emptied))


def _orphans(context: Context, kind: type[Record], before: datetime) -> Iterator[str]:
    ours = re.compile(rf"{kind.prefix}_[0-9a-f]{{24}}")
    folders = _by_folder(context, kind.__tablename__)
    suspects = [name for name, files in folders.items() if ours.fullmatch(name) and min(files.values()) < before]
    for batch in batched(suspects, BATCH, strict=False):
        with context.db.read() as session:
            known = set(session.scalars(select(kind.id).where(kind.id.in_(batch))))
            ended = select(Job.id, Job.output_key).where(Job.id.in_(batch), Job.state.not_in(ACTIVE))
            outputs = {job.id: job.output_key for job in session.execute(ended)}
        for name in batch:
            old = [key for key, written in folders[name].items() if written < before]
            if name in outputs:
                yield from (key for key in old if key != outputs[name])
            elif name in known:
                yield from (key for key in old if key.endswith(PARTIAL))
            elif len(old) == len(folders[name]):
                yield kind.folder_of(name)


def _by_folder(context: Context, area: str) -> dict[str, dict[str, datetime]]:
    folders: dict[str, dict[str, datetime]] = defaultdict(dict)
    for key, written in context.storage.listing(area).items():
        folders[key.split("/")[1]][key] = written
    return folders
