"""Evaluations: making one, and keeping them."""

from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

from anyio import to_thread
from sqlalchemy import select

from app.errors import NotFound
from app.learning.reports.plots.table import EVALUATION_PLOTS, draw
from app.models import Dataset, Evaluation, Version
from app.models.base import now
from app.schemas.common import Page
from app.schemas.evaluations import (
    AgainstVersion,
    EvaluateFileOptions,
    EvaluateOptions,
    EvaluationHead,
    EvaluationOut,
    EvaluationSummary,
)
from app.services.context import Context
from app.services.evaluating import Work, read_request
from app.services.paging import Paging, page
from app.services.records import fetch, find, remove
from app.services.snapshot import VersionRef

REPLY = "evaluation.json"


async def create(context: Context, body: AsyncIterator[bytes], options: EvaluateFileOptions | None) -> bytes:
    """The body is a file if there are `options`, and else JSON. It waits on disk. Gives an `EvaluationOut`."""
    with context.backlog.large.taken(), context.scratch() as folder:
        with (folder / "body").open("wb") as file:
            async for chunk in body:
                file.write(chunk)
        return await to_thread.run_sync(_create, context, folder / "body", options)


def _create(context: Context, body: Path, options: EvaluateFileOptions | None) -> bytes:
    request = options or context.helpers.call(read_request, body)
    dataset_id = None if isinstance(request, EvaluateFileOptions) else request.dataset
    ref = context.snapshot.current(request.model, request.version)
    with context.db.read() as session:
        version = find(session, Version, ref.id)
        dataset = None if dataset_id is None else find(session, Dataset, dataset_id)
    stored = (dataset.table_key, [column.name for column in dataset.columns]) if dataset else None
    other = _other_version(context, request)
    card, group = version.card, version.group_column
    work = Work(context.loaded, context.storage, context.limits, request, body, stored, ref, other, card, group)
    head = EvaluationHead(
        id=Evaluation.new_id(), created_at=now(), model=ref.model, version=ref.number, dataset=dataset_id
    )
    summary, reply = context.helpers.call(work.run, head, f"{Evaluation.folder_of(head.id)}/{REPLY}")
    with context.db.write() as session:
        session.add(Evaluation(version_id=find(session, Version, ref.id, lock=True).id, **dict(summary)))
    return reply


def _other_version(context: Context, request: EvaluateOptions) -> VersionRef | None:
    against = request.against
    if isinstance(against, AgainstVersion):
        return context.snapshot.resolve(against.model or request.model, against.version)
    if isinstance(against, int):
        return context.snapshot.resolve(request.model, against)
    if isinstance(against, str):
        with suppress(NotFound):
            return context.snapshot.resolve(request.model, against)
    return None


def list_evaluations(
    context: Context, paging: Paging, model: str | None, version: int | None
) -> Page[EvaluationSummary]:
    filters = {name: value for name, value in {"model": model, "version": version}.items() if value is not None}
    with context.db.read() as session:
        query = select(Evaluation).filter_by(**filters)
        return page(session, query, Evaluation.id, paging, EvaluationSummary.model_validate)


def get(context: Context, evaluation_id: str) -> bytes:
    key = fetch(context.db, Evaluation, evaluation_id).file(REPLY)
    return context.storage.read(key)


def plot(context: Context, evaluation_id: str, name: str) -> bytes:
    return context.helpers.call(_plot, get(context, evaluation_id), name)


def _plot(evaluation: bytes, name: str) -> bytes:
    return draw(EVALUATION_PLOTS, EvaluationOut.model_validate_json(evaluation), name)


def delete(context: Context, evaluation_id: str) -> None:
    with context.db.write() as session:
        evaluation = remove(session, Evaluation, evaluation_id)
    context.storage.discard(evaluation.folder)
