"""Reading the prediction log, and making a dataset of its labelled rows."""

import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.parquet as pq
from sqlalchemy import ColumnElement, Row, select, tuple_
from sqlalchemy.orm import Session

from app.errors import Conflict
from app.models import Dataset, Version
from app.models.monitoring import Logged
from app.schemas.common import Page
from app.schemas.datasets import DatasetOut, UploadOptions
from app.schemas.operating import LogDatasetRequest, LoggedOut
from app.services import datasets
from app.services.context import Context
from app.services.operating.digesting import row_id
from app.services.operating.turns import PAGE_ROWS
from app.services.operating.windows import DAY
from app.services.paging import Paging, page
from app.services.records import find
from app.tables.records import to_array

FLUSH_SECONDS = 10


def oldest_kept(context: Context, model: str) -> str:
    """Rows with smaller ids have expired, whether or not they have been swept."""
    return Logged.stamp(time.time() - context.snapshot.plan(model).monitoring.retention_days * DAY)


def numbers_by_id(session: Session, model: str) -> dict[str, int]:
    """A model's versions, newest first."""
    query = select(Version.id, Version.number).filter_by(model=model).order_by(Version.number.desc())
    return {row.id: row.number for row in session.execute(query)}


def listing(context: Context, model: str, version: str | None, wanted: str | None, paging: Paging) -> Page[LoggedOut]:
    ref = context.snapshot.current(model, version)
    context.watcher.flush(FLUSH_SECONDS)
    with context.db.read() as session:
        numbers = numbers_by_id(session, model)
        query = select(Logged).where(Logged.id >= oldest_kept(context, model))
        if wanted is None:
            query = query.filter_by(version_id=ref.id)
        else:
            query = query.where(Logged.row_id == (row_id(wanted) or ""), among([ref.id] if version else [*numbers]))
        version_of = cache(partial(find, session, Version))
        return page(session, query, Logged.id, paging, lambda row: _show(row, version_of(row.version_id)))


def among(version_ids: Sequence[str]) -> ColumnElement[bool]:
    """For a query by `row_id`. As an expression, so that SQLite does not choose to scan the versions' rows."""
    return (Logged.version_id + "").in_(version_ids)


def _show(row: Logged, version: Version) -> LoggedOut:
    classes = version.card.classes
    return LoggedOut(
        id=row.row_id,
        at=datetime.fromtimestamp(row.seconds, UTC),
        version=version.number,
        shadow=row.inputs is None,
        inputs=orjson.loads(row.inputs or "null"),
        prediction=orjson.loads(row.prediction),
        probabilities=np.frombuffer(row.outputs)[: len(classes)].tolist() if classes else None,
        label=orjson.loads(row.label or "null"),
    )


def labelled(
    context: Context, version_id: str, oldest: str
) -> Iterator[Row[float, str, str, str | None, bytes, str | None]]:
    """Latest label first, read in short transactions."""
    place = Logged.labelled_at, Logged.id
    query = select(*place, Logged.row_id, Logged.inputs, Logged.outputs, Logged.label).filter_by(version_id=version_id)
    query = query.where(Logged.labelled_at > 0).order_by(*(column.desc() for column in place)).limit(5 * PAGE_ROWS)
    following = query
    while True:
        with context.db.read() as session:
            rows = session.execute(following).all()
        if not rows:
            return
        yield from (row for row in rows if row.id >= oldest)
        following = query.where(tuple_(*place) < tuple_(rows[-1].labelled_at, rows[-1].id))


def to_dataset(context: Context, model: str, request: LogDatasetRequest) -> DatasetOut:
    """It has the columns of production's training data, so that the two can be stacked."""
    ref, oldest = context.snapshot.current(model), oldest_kept(context, model)
    if since := request.since:
        oldest = max(oldest, Logged.stamp((since if since.tzinfo else since.replace(tzinfo=UTC)).timestamp()))
    bundle, settings = context.loaded.plain_bundle(ref, "Feedback"), context.snapshot.plan(model).monitoring
    with context.db.read() as session:
        versions, source = (
            numbers_by_id(session, model),
            session.get(Dataset, find(session, Version, ref.id).datasets[0]),
        )
    typed = {column.name: column.type for column in (*bundle.signature.columns, bundle.task.target)}
    names = list(
        dict.fromkeys([*(column.name for column in (source.columns if source else ())), *typed, *settings.keep])
    )
    with context.scratch() as folder:
        lines = dict(_lines(context, list(versions), oldest))
        if not lines:
            message = f"The log of {model!r} has no labelled rows. Switch `log` on, predict, and send /feedback."
            raise Conflict("no_labelled_rows", message)
        with (folder / "lines").open("w", encoding="utf-8") as file:
            file.writelines(lines.values())
        context.helpers.call(_to_parquet, folder / "lines", folder / "table", names, bundle.task.target.name)
        options = UploadOptions(name=request.name or f"{model}-feedback", types=orjson.dumps(typed).decode())
        return datasets.store(context, folder / "table", options)


def _lines(context: Context, version_ids: Sequence[str], oldest: str) -> Iterator[tuple[tuple[str, float], str]]:
    """Each under a key that the same row has in every version that scored it."""
    for version_id in reversed(version_ids):
        for row in labelled(context, version_id, oldest):
            if row.inputs:
                yield (row.row_id, row.labelled_at), f'["{row.id}",{row.label},{row.inputs}]\n'


def _to_parquet(lines: Path, target: Path, names: Sequence[str], label_name: str) -> None:
    """In the order of prediction."""
    with lines.open("rb") as file:
        rows = [inputs | {label_name: label} for _, label, inputs in map(orjson.loads, sorted(file))]
    pq.write_table(pa.table([to_array([row.get(name) for row in rows]) for name in names], names=list(names)), target)
