"""Late labels: joining them to the log, and scoring versions by them."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import batched, islice

import numpy as np
import orjson
from sqlalchemy import Row, exists, select, update

from app.errors import Conflict, Fault, Invalid
from app.inference.tasks import Classification, Task
from app.learning.metrics import Scores, metric_named, scores_of
from app.learning.outcomes import Outcomes, Tally
from app.learning.reports.bootstrap import intervals
from app.models import Dataset, Version
from app.models.monitoring import Logged
from app.notices import Notice
from app.schemas.operating import FeedbackOut, FeedbackRequest, LiveScores
from app.services.context import Context
from app.services.loaded import Loaded
from app.services.operating import log
from app.services.operating.digesting import row_id
from app.services.operating.turns import PAGE_ROWS, Turns
from app.services.operating.watching import DIGEST_SECONDS
from app.services.protocols.exchange import dumps
from app.services.raw_rows import Rows, misshapen
from app.services.records import find
from app.services.snapshot import VersionRef
from app.services.sources import load_table
from app.storage import Storage
from app.tables.cells import Cells, plain, quote

type Found = Row[str, str, str, float]

SHOWN_IDS = 100
LIVE_ROWS, LIVE_VERSIONS = 50_000, 10
# Long enough for another process to store what it has just predicted.
SETTLING_SECONDS = 3 * DIGEST_SECONDS


def join(context: Context, request: FeedbackRequest) -> FeedbackOut:
    model, ref = request.model, context.snapshot.current(request.model)
    settings = context.snapshot.plan(model).monitoring
    context.loaded.plain_bundle(ref, "Feedback")
    with context.db.read() as session:
        versions = list(log.numbers_by_id(session, model))
        stored = request.dataset and find(session, Dataset, request.dataset).table_key
        if not settings.log and not session.scalar(select(exists().where(Logged.version_id.in_(versions)))):
            advice = f'Switch it on first: PUT /models/{model}/monitoring with {{"log": true}}.'
            raise Conflict("log_off", f"The model {model!r} keeps no prediction log to join labels to. {advice}")
    id_column = request.id_column or settings.id_column or "id"
    labels, notices = context.helpers.call(_read, context.loaded, context.storage, ref, request, stored, id_column)
    context.watcher.flush(log.FLUSH_SECONDS)
    oldest = log.oldest_kept(context, model)
    unmatched = _attach(context, versions, oldest, labels)
    if unmatched:
        time.sleep(SETTLING_SECONDS)
        unmatched = _attach(context, versions, oldest, {name: labels[name] for name in unmatched})
    if unmatched:
        message = f"Ids that are not in the log: {len(unmatched):,}. They were never logged, or have expired."
        notices.append(Notice("unmatched_ids", message))
    return FeedbackOut(
        model=model,
        matched=len(labels) - len(unmatched),
        unmatched=len(unmatched),
        unmatched_ids=unmatched[:SHOWN_IDS],
        notices=notices,
    )


def _read(
    loaded: Loaded, storage: Storage, ref: VersionRef, request: FeedbackRequest, stored: str | None, id_column: str
) -> tuple[dict[str, str], list[Notice]]:
    """Each id's label, as JSON."""
    task = loaded.plain_bundle(ref, "Feedback").task
    ids, cells = _columns(storage, task, request, stored, id_column)
    positions, distinct = task.target.read_distinct(cells)
    shown = [dumps(task.target.show(value)).decode() for value in distinct]
    labels: dict[str, str] = {}
    for row, (cell, position) in enumerate(zip(ids, positions.tolist(), strict=True)):
        name = None if isinstance(cell, list | dict) else row_id(cell)
        if name is None:
            raise Invalid("missing_id", f"Row {row} has no id.", [Fault("It has no id.", id_column, row)])
        if position >= 0 and labels.setdefault(name, shown[position]) != shown[position]:
            message = f"The id {quote(name)} is given two different labels."
            raise Invalid.at("conflicting_labels", message, column=id_column, row=row)
    return labels, list(_notices(task, cells))


def _columns(
    storage: Storage, task: Task, request: FeedbackRequest, stored: str | None, id_column: str
) -> tuple[Sequence[object], Cells]:
    target = task.target.name
    if stored:
        cells = load_table(storage, stored, [id_column, target]).cells_for([task.target])
        return plain(cells[id_column]).to_pylist(), cells[target]
    if request.rows is None:
        if type(request.ids) is not list or type(request.labels) is not list or len(request.ids) != len(request.labels):
            raise misshapen("labels", "a list with one label for each item of the list `ids`")
        return request.ids, request.labels
    rows = Rows.of_records(request.rows, "rows").by_row or []
    for number, row in enumerate(rows):
        for name in (id_column, target):
            if name not in row:
                message = (
                    f"Row {number} has no {name!r}. Each needs its id in {id_column!r}, and its label in {target!r}."
                )
                raise Invalid.at("absent_column", message, column=name, row=number)
    return [row[id_column] for row in rows], [row[target] for row in rows]


def _notices(task: Task, cells: Cells) -> Iterator[Notice]:
    y, target = task.encode(cells), (task.target.name,)
    if unlabelled := np.isnan(y).sum():
        yield Notice("unlabelled_rows", f"Rows with no label were left out: {unlabelled:,}.", target)
    if isinstance(task, Classification) and (unknown := (y < 0).sum()):
        message = f"Labels that production does not know were kept, and count as its errors: {unknown:,}."
        yield Notice("unknown_label", message, target)


def _attach(context: Context, versions: Sequence[str], oldest: str, labels: dict[str, str]) -> list[str]:
    """Gives the ids that are not in the log."""
    turns, unmatched, now = Turns(context.db), [], time.time()
    query = select(Logged.id, Logged.row_id, Logged.version_id, Logged.labelled_at).where(log.among(versions))
    for page in batched(labels, PAGE_ROWS, strict=False):
        found = defaultdict(list)
        with turns.write() as session:
            for row in session.execute(query.where(Logged.row_id.in_(page))):
                if row.id >= oldest:
                    found[row.row_id].append(row)
            changes = [
                {"id": row.id, "label": labels[name], "labelled_at": now}
                for name, rows in found.items()
                for row in _owed(rows)
            ]
            if changes:
                session.execute(update(Logged), changes)
        unmatched += [name for name in page if name not in found]
    return unmatched


def _owed(rows: list[Found]) -> list[Found]:
    """Each version's latest prediction since the id's last label. With none since, that label is being corrected."""
    last = max((row.id for row in rows if row.labelled_at), default="")
    if fresh := {row.version_id: row for row in sorted(rows, key=lambda row: row.id) if row.id > last}:
        return list(fresh.values())
    latest = max(row.labelled_at for row in rows)
    return [row for row in rows if row.labelled_at == latest]


def live_scores(context: Context, model: str) -> list[LiveScores]:
    """Newest version first."""
    has_labels = exists().where(Logged.version_id == Version.id, Logged.labelled_at > 0)
    query = select(Version).filter_by(model=model).where(has_labels).order_by(Version.number.desc())
    with context.db.read() as session:
        versions = session.scalars(query.limit(LIVE_VERSIONS)).all()
    return [scores for version in versions if (scores := _live(context, version))]


def _live(context: Context, version: Version) -> LiveScores | None:
    rows = list(islice(log.labelled(context, version.id, log.oldest_kept(context, version.model)), LIVE_ROWS))
    if not rows:
        return None
    card, ref = version.card, VersionRef.of(version)
    labels, outputs = f"[{','.join(row.label for row in rows)}]", b"".join(row.outputs for row in rows)
    try:
        scores, interval = context.helpers.call(_score, context.loaded, ref, card.metric, labels, outputs)
    except Invalid:  # The labels are those of another task, which production has had.
        return None
    expected = card.metrics.test or card.metrics.cv
    return LiveScores(
        version=ref.number, rows=len(rows), metric=card.metric, metrics=scores, interval=interval, expected=expected
    )


def _score(
    loaded: Loaded, ref: VersionRef, metric: str, labels: str, outputs: bytes
) -> tuple[Scores, tuple[float, float] | None]:
    task = loaded.plain_bundle(ref, "Feedback").task
    outcomes = Outcomes(task, task.encode(orjson.loads(labels)), np.frombuffer(outputs).reshape(-1, task.width))
    scores = scores_of(Tally(outcomes))
    return scores, intervals(outcomes, [metric_named(metric, task.name)], scores)[metric]
