"""Captured requests to a shadow's scores and rows for the log. This runs in a helper process."""

import hashlib
import pickle
import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
import pyarrow as pa

from app.arrays import Floats
from app.errors import FitserveError
from app.inference.joint import AnyBundle
from app.inference.tasks import AnyTask, Classification
from app.models.monitoring import Logged
from app.services.answers import Answer
from app.services.loaded import Loaded
from app.services.operating.observing import Capture, Watch
from app.services.operating.turns import PAGE_ROWS
from app.services.predictions import predict, task_with
from app.services.protocols.exchange import dumps
from app.services.raw_rows import Rows
from app.services.snapshot import VersionRef
from app.tables.cells import ARROW, plain, text_of

SHADOW_SECONDS = 0.25
LONGEST_ID = 200
Record = Mapping[str, object]


class Compared(IntEnum):
    """Places in the sums of a comparison."""

    ROWS, SKIPPED, FAILED, AGREED, DIFFERENCE, DISTANCE = range(6)


@dataclass(frozen=True, slots=True)
class Waiting:
    """A pickled `Capture`. Rows with no id are named by `request` and their place, counted from `first_row`."""

    capture: bytes
    version_id: str
    watch: Watch
    rows: int
    seconds: float
    request: str
    first_row: int


@dataclass
class Digest:
    """`compared` is by the ids of a version and its shadow. A page is a pickled list of rows for the log."""

    compared: dict[tuple[str, str], Floats] = field(default_factory=dict)
    unlogged: dict[str, int] = field(default_factory=dict)
    pages: list[bytes] = field(default_factory=list)


def digest(loaded: Loaded, waiting: Sequence[Waiting]) -> Digest:
    made, logged, spare_seconds = Digest(), [], SHADOW_SECONDS
    for item in waiting:
        capture: Capture = pickle.loads(item.capture)
        records, shadowed, ref = _records(capture.rows), None, capture.ref
        if shadow := capture.watch.shadow:
            sums = made.compared.setdefault((ref.id, shadow.id), np.zeros(len(Compared)))
            shadowed, seconds = _shadow(loaded, capture, shadow, records, spare_seconds, sums)
            spare_seconds -= seconds
        if capture.watch.settings.log:
            try:
                logged += _log_rows(loaded.get(ref).bundle, capture, item, records, shadowed)
            except FitserveError, ValueError, TypeError:  # One request must not hold up the rest.
                made.unlogged[ref.id] = made.unlogged.get(ref.id, 0) + capture.count
    made.pages = [pickle.dumps(logged[start : start + PAGE_ROWS]) for start in range(0, len(logged), PAGE_ROWS)]
    return made


def row_id(cell: object) -> str | None:
    """7, 7.0 and "7" are one id. One that a database could not index stands as its hash."""
    text = text_of(cell)
    if text is not None and (len(text) > LONGEST_ID or "\0" in text):
        return hashlib.sha256(text.encode()).hexdigest()
    return text


def _records(rows: Rows) -> Sequence[Record]:
    if rows.by_row is not None:
        return rows.by_row
    columns = {}
    for name, cells in rows.by_column.items():
        with suppress(ValueError, OverflowError, pa.ArrowException):  # Only those that the model takes were checked.
            columns[name] = plain(cells).to_pylist() if isinstance(cells, ARROW) else cells
    return [{name: cells[row] for name, cells in columns.items()} for row in range(rows.count)]


def _shadow(
    loaded: Loaded, capture: Capture, shadow: VersionRef, records: Sequence[Record], spare_seconds: float, sums: Floats
) -> tuple[Answer | None, float]:
    """Scores as many rows as there is time for, and adds to the comparison. Also gives the time taken."""
    try:
        served, task = loaded.get(shadow), task_with(loaded.bundle(capture.ref).task, capture.options.threshold)
        started = time.perf_counter()
        records = records[: int(spare_seconds / served.row_seconds) + 1] if spare_seconds > 0 else []
        answer = predict(served, Rows(len(records), records, {}), capture.options) if records else None
    except FitserveError:
        sums[Compared.FAILED] += capture.count
        return None, 0
    sums[Compared.SKIPPED] += capture.count - len(records)
    if answer:
        _compare(task, capture.outputs[: len(records)], answer, sums)
    return answer, time.perf_counter() - started


def _compare(task: AnyTask, outputs: Floats, shadow: Answer, sums: Floats) -> None:
    sums[Compared.ROWS] += len(outputs)
    if isinstance(task, Classification) and isinstance(shadow.task, Classification):
        pairs = zip(task.predictions(outputs), shadow.predictions, strict=True)
        sums[Compared.AGREED] += sum(ours == theirs for ours, theirs in pairs)
        gaps = dict(zip(task.classes, outputs.T, strict=True))
        for label, probabilities in zip(shadow.task.classes, shadow.outputs.T, strict=True):
            gaps[label] = gaps.get(label, 0) - probabilities
        sums[Compared.DISTANCE] += np.abs(list(gaps.values())).max(axis=0).sum()
    else:
        sums[Compared.DIFFERENCE] += (shadow.outputs - outputs).sum()
        sums[Compared.DISTANCE] += np.abs(shadow.outputs - outputs).sum()


def _log_rows(
    bundle: AnyBundle, capture: Capture, item: Waiting, records: Sequence[Record], shadowed: Answer | None
) -> list[dict[str, object]]:
    settings, start = capture.watch.settings, Logged.stamp(item.seconds) + secrets.token_hex(4)
    names = [
        _own_id(record, settings.id_column) or f"{item.request}/{number}"
        for number, record in enumerate(records, item.first_row)
    ]
    kept = [name for name in (settings.id_column, *settings.keep) if name]
    inputs = [dumps(_inputs(bundle, record, kept)).decode() for record in records]
    task = task_with(bundle.task, capture.options.threshold)
    rows = list(_entries(_Scored(capture.ref, task, capture.outputs, start, ""), names, inputs))
    if shadowed:
        scored = _Scored(shadowed.ref, shadowed.task, shadowed.outputs, start, "s")
        rows += _entries(scored, names, [None] * len(names))
    return rows


@dataclass(frozen=True)
class _Scored:
    ref: VersionRef
    task: AnyTask
    outputs: Floats
    id_start: str
    id_end: str


def _entries(scored: _Scored, names: Sequence[str], inputs: Sequence[str | None]) -> Iterator[dict[str, object]]:
    for number, prediction in enumerate(scored.task.predictions(scored.outputs)):
        yield {
            "id": f"{scored.id_start}{number:07x}{scored.id_end}",
            "version_id": scored.ref.id,
            "row_id": names[number],
            "inputs": inputs[number],
            "prediction": dumps(prediction).decode(),
            "outputs": scored.outputs[number].tobytes(),
        }


def _own_id(record: Record, id_column: str | None) -> str | None:
    with suppress(ValueError):
        return row_id(record.get(id_column)) if id_column else None
    return None


def _inputs(bundle: AnyBundle, record: Record, kept: Sequence[str]) -> Record:
    """As replies give values, whichever format they came in."""
    typed = {column.name: column.show(column.read_cell(record.get(column.name))) for column in bundle.signature.columns}
    return {name: record[name] for name in kept if name in record} | typed
