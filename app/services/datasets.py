"""Uploaded tables. Reading and typing run in helper processes, which get storage keys and give back small values."""

import hashlib
import importlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import orjson
import pyarrow as pa
from sqlalchemy import select

from app.errors import Invalid
from app.limits import Limits
from app.models import Dataset
from app.notices import Notice
from app.schemas.common import Page
from app.schemas.datasets import DatasetOut, UploadOptions
from app.services import idempotency, records
from app.services.context import Context
from app.services.idempotency import Idempotency
from app.services.paging import Paging, page
from app.services.sources import load_table
from app.storage import Storage
from app.tables import table as tables
from app.tables.options import ReadOptions
from app.tables.profile import Profile
from app.tables.profile import profile as profile_of
from app.tables.summary import ColumnSummary, summarize

MOST_CELLS_SHOWN = 20_000_000


def store(
    context: Context, source: Path | bytes, options: UploadOptions, token: Idempotency | None = None
) -> DatasetOut:
    size, content_hash = _measure(source)
    request = f"{content_hash} {options.model_dump_json()}"
    if earlier := repeated(context, request, token):
        return earlier
    like = options.like and records.fetch(context.db, Dataset, options.like).table_key
    reading = ReadOptions(options.column_types, **options.model_dump(exclude={"name", "types", "like"}))
    dataset = Dataset(id=Dataset.new_id(), name=options.name or "table", size_bytes=size, content_hash=content_hash)
    return add(context, dataset, partial(_read, context.storage, source, reading, like, context.limits), request, token)


def repeated(context: Context, request: str, token: Idempotency | None) -> DatasetOut | None:
    """The dataset that this very request has already made."""
    with context.db.read() as session:
        earlier = idempotency.earlier(session, token, request)
        return DatasetOut.model_validate(records.find(session, Dataset, earlier)) if earlier else None


def add(
    context: Context, dataset: Dataset, make: Callable[[], tables.Table], request: str, token: Idempotency | None
) -> DatasetOut:
    """`make` runs in a helper. The file is stored first, then its record; a failure in between leaves neither."""
    try:
        described = context.helpers.call(_take_in, context.storage, dataset.table_key, make)
        dataset.rows, dataset.columns, dataset.notices = described
    except BaseException:
        context.storage.discard(dataset.folder)
        raise
    # A commit that fails may yet have held, so from here on a file without a record is left to the sweeper.
    with context.db.write() as session:
        kept = idempotency.claim(session, token, request, dataset.id)
        if kept == dataset.id:
            session.add(dataset)
            session.flush()
        reply = DatasetOut.model_validate(records.find(session, Dataset, kept))
    if kept != dataset.id:
        context.storage.discard(dataset.folder)
    return reply


def listing(context: Context, paging: Paging) -> Page[DatasetOut]:
    with context.db.read() as session:
        return page(session, select(Dataset), Dataset.id, paging, DatasetOut.model_validate)


def get(context: Context, dataset_id: str) -> DatasetOut:
    return DatasetOut.model_validate(records.fetch(context.db, Dataset, dataset_id))


def delete(context: Context, dataset_id: str) -> None:
    with context.db.write() as session:
        dataset = records.remove(session, Dataset, dataset_id)
    context.storage.discard(dataset.folder)


def rows_as_json(context: Context, dataset_id: str, offset: int, limit: int) -> bytes:
    dataset = records.fetch(context.db, Dataset, dataset_id)
    most = MOST_CELLS_SHOWN // len(dataset.columns)
    if min(limit, dataset.rows - offset) > most:
        raise Invalid("too_many_cells", f"With {len(dataset.columns):,} columns, ask for at most {most:,} rows a call.")
    return context.helpers.call(_rows, context.storage, dataset.table_key, offset, limit)


def profile(context: Context, dataset_id: str, target: str | None = None) -> Profile:
    key = records.fetch(context.db, Dataset, dataset_id).table_key
    return context.helpers.call(_profile, context.storage, key, target)


def preload() -> None:
    """What the helpers' fork server loads, so that no upload waits a second for it."""
    for name in ("app.tables.reading", "bs4", "clevercsv", "pandas"):  # Arrow imports pandas to convert a list.
        importlib.import_module(name)


def _measure(source: Path | bytes) -> tuple[int, str]:
    if isinstance(source, bytes):
        return len(source), hashlib.sha256(source).hexdigest()
    with source.open("rb") as file:
        return source.stat().st_size, hashlib.file_digest(file, "sha256").hexdigest()


def _read(
    storage: Storage, source: Path | bytes, options: ReadOptions, like: str | None, limits: Limits
) -> tables.Table:
    from app.tables.reading import read_table

    if like:
        options = replace(options, like=load_table(storage, like, limit=0).columns)
    return read_table(source, options, limits)


def _take_in(
    storage: Storage, key: str, make: Callable[[], tables.Table]
) -> tuple[int, tuple[ColumnSummary, ...], tuple[Notice, ...]]:
    table = make()
    with ThreadPoolExecutor(1) as pool, storage.writing(key) as file:
        summary = pool.submit(summarize, table)
        tables.save(table, file)
        described = len(table), summary.result(), table.notices
    del table
    pa.default_memory_pool().release_unused()  # A helper lives on, and should not keep a large upload's memory.
    return described


def _rows(storage: Storage, key: str, offset: int, limit: int) -> bytes:
    return orjson.dumps({"rows": load_table(storage, key, offset=offset, limit=limit).rows()})


def _profile(storage: Storage, key: str, target: str | None) -> Profile:
    return profile_of(load_table(storage, key), target)
