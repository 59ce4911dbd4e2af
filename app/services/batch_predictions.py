"""Jobs that score a stored dataset, a part at a time on each core."""

import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import pyarrow as pa

from app.db import DatabaseDown
from app.errors import Invalid, unknown_column
from app.inference.joint import AnyBundle
from app.inference.sequences.grouping import cuts
from app.inference.tasks import Tagging
from app.learning.progress import Progress
from app.models import Dataset
from app.notices import Notice
from app.schemas.jobs import JobOut, JobResult
from app.schemas.predictions import BatchRequest
from app.services import jobs
from app.services.context import Context
from app.services.idempotency import Idempotency
from app.services.loaded import Loaded
from app.services.operating.observing import Seen, Watch, observe
from app.services.predictions import predict
from app.services.raw_rows import Rows
from app.services.records import fetch
from app.services.runs import Outcome, Output, Run
from app.services.snapshot import VersionRef
from app.services.sources import load_table
from app.storage import Storage
from app.tables import table as tables
from app.tables.writing import MEDIA_TYPES, write_batches

KIND = "predict"
PART_CELLS = 2**23
PART_SECONDS = 30
RETRY_SECONDS = 0.2

Scored = tuple[pa.Table, list[Notice], Seen]


def submit(context: Context, request: BatchRequest, token: Idempotency | None) -> JobOut:
    if job := jobs.repeated(context, KIND, request, token):
        return job
    ref = context.snapshot.current(request.model, request.version)
    served, names = context.loaded.get(ref), _column_names(fetch(context.db, Dataset, request.dataset))
    for name in _kept(request):
        if name not in names:
            raise unknown_column(name, names)
    if isinstance(task := served.bundle.task, Tagging) and task.sequence not in names:
        raise unknown_column(task.sequence, names)
    # A dry run on no rows refuses all that does not depend on cells.
    predict(served, Rows.of_columns({name: [] for name in names}), request).table({name: [] for name in _kept(request)})
    return jobs.submit(context, KIND, request, token, model=ref.model, datasets=[request.dataset], version_id=ref.id)


def run(job: Run) -> Outcome:
    context, request = job.context, BatchRequest.model_validate(job.request)
    ref, dataset = _held_version(context, job.job_id), fetch(context.db, Dataset, request.dataset)
    size = _part_rows(context.loaded.get(ref).bundle, len(dataset.columns))
    context.snapshot.refresh()
    watch, names = Watch(context.snapshot.plan(ref.model).monitoring), _column_names(dataset)
    work = _Work(context.loaded, ref, context.storage, dataset.table_key, names, request, size, watch)
    notices: dict[str, Notice] = {}

    def parts() -> Iterator[pa.Table]:
        done = 0
        for table, remarks, seen in _in_order(job, work, dataset.rows):
            context.watcher.note(seen, job.job_id, done)
            _store_what_was_seen(job)
            for notice in remarks:
                columns = dict.fromkeys((*notices.get(notice.code, notice).columns, *notice.columns))
                notices[notice.code] = replace(notice, columns=tuple(columns))
            done += table.num_rows
            job.monitor.on_progress(Progress(done, dataset.rows, "Scoring rows"))
            yield table

    key = job.output_key(f".{request.format}")
    with context.storage.writing(key) as file:
        write_batches(parts(), file, request.format)
    result = JobResult(model=ref.model, version=ref.number, rows=dataset.rows)
    return Outcome(result, tuple(notices.values()), Output(key, MEDIA_TYPES[request.format]))


def _store_what_was_seen(job: Run) -> None:
    """Outwaits a database outage, since starting again would count and log the same rows twice."""
    while True:
        with suppress(DatabaseDown):
            return job.context.watcher.flush()
        job.monitor.should_stop()  # Raises once the job is abandoned.
        time.sleep(RETRY_SECONDS)


@dataclass(frozen=True)
class _Work:
    loaded: Loaded
    ref: VersionRef
    storage: Storage
    table_key: str
    names: list[str]
    request: BatchRequest
    size: int
    watch: Watch

    def ends(self, rows: int) -> list[int]:
        """Of the parts. A token's tag depends on the rest of its sequence, so none is divided."""
        bundle = self.loaded.get(self.ref).bundle
        if not isinstance(bundle.task, Tagging):
            return [*range(self.size, rows, self.size), rows]
        name = bundle.task.sequence
        cells = load_table(self.storage, self.table_key, [name]).cells[name]
        ids = bundle.signature.columns[bundle.signature.names.index(name)]
        return cuts(ids.read_distinct(cells)[0], self.size)

    def score(self, offset: int, end: int) -> Scored:
        served, kept = self.loaded.get(self.ref), _kept(self.request)
        signature = served.bundle.signature
        wanted = {*signature.names, *kept, self.watch.settings.id_column, *self.watch.settings.keep}
        names = [name for name in self.names if name in wanted] or self.names[:1]
        part = load_table(self.storage, self.table_key, names, offset, end - offset)
        try:
            rows = Rows.of_table(part.cells_for(signature.columns))
            answer = predict(served, rows, self.request)
        except Invalid as error:
            raise _counted_from(offset, error) from None
        seen = observe(self.watch, served, rows, self.request, answer)
        return answer.table({name: part.cells[name] for name in kept}), answer.notices, seen


def _in_order(job: Run, work: _Work, rows: int) -> Iterator[Scored]:
    running: deque[Future[Scored]] = deque()
    for offset, end in pairwise([0, *work.ends(rows)]):
        running.append(job.runner.submit(partial(work.score, offset, end)))
        if len(running) > job.runner.slots:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def _counted_from(offset: int, error: Invalid) -> Invalid:
    """A part's rows count from 0; the caller's from the start of the dataset."""
    row = error.faults[0].row if error.faults else None
    message = error.message if row is None else error.message.replace(f"Row {row} ", f"Row {row + offset} ", 1)
    return Invalid(error.code, message)


def _held_version(context: Context, job_id: str) -> VersionRef:
    with context.db.read() as session:
        version = jobs.held_version(session, job_id)
    return VersionRef.of(version)


def _part_rows(bundle: AnyBundle, columns: int) -> int:
    """Fewer where rows are slow to decode or embed, so that the cores share them and progress shows."""
    rows = min(tables.ROW_GROUP, PART_CELLS // (columns + bundle.task.width))
    seconds = bundle.signature.media_seconds
    return max(1, min(rows, int(PART_SECONDS / seconds)) if seconds else rows)


def _column_names(dataset: Dataset) -> list[str]:
    return [column.name for column in dataset.columns]


def _kept(request: BatchRequest) -> list[str]:
    return list(dict.fromkeys(name for name in (request.id_column, *request.keep) if name is not None))
