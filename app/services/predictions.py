"""The one way from raw cells to an answer. Every protocol and batch job calls `predict`, or its three steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pyarrow as pa

from app.arrays import Floats, Ints
from app.errors import Fault, Invalid, TooLarge, suggestion
from app.inference.batches import CHUNK_ROWS, predict_in_chunks
from app.inference.bundle import Bundle
from app.inference.conformal import Cover
from app.inference.tasks import Classification, Task
from app.inference.values import Values
from app.limits import MB, Limits
from app.notices import Notice
from app.schemas.predictions import PredictOptions, ScoringOptions
from app.services.loaded import Served
from app.services.snapshot import VersionRef
from app.tables.cells import Cells, text_of
from app.tables.columns import Label

BYTES_A_CELL = 4
PREDICTION = "prediction"


@dataclass(slots=True)
class Rows:
    """Raw cells, by row or else by column."""

    count: int
    by_row: Sequence[Mapping[str, object]] | None
    by_column: Mapping[str, Cells]
    notices: Sequence[Notice] = ()

    @classmethod
    def of_records(cls, records: Any, field: str) -> Self:
        if type(records) is not list or not {dict}.issuperset(map(type, records)):
            raise misshapen(field, 'a list with one object for each row, such as [{"age": 30}]')
        return cls(len(records), records, {})

    @classmethod
    def of_lists(cls, columns: Any, field: str) -> Self:
        if type(columns) is not dict or not {list}.issuperset(map(type, columns.values())):
            raise misshapen(field, 'an object with one list for each column, such as {"age": [30, 41]}')
        return cls.of_columns(columns)

    @classmethod
    def of_columns(cls, columns: Mapping[str, Cells]) -> Self:
        by_length = {len(cells): name for name, cells in columns.items()}
        if len(by_length) > 1:
            (short, one), (long, other) = min(by_length.items()), max(by_length.items())
            message = f"Columns must be equally long, but {one!r} has {short:,} cells and {other!r} has {long:,}."
            raise Invalid("uneven_columns", message, [Fault(message, one)])
        return cls(next(iter(by_length), 0), None, columns)

    @classmethod
    def of_table(cls, table: pa.Table, notices: Sequence[Notice] = ()) -> Self:
        return cls(table.num_rows, None, dict(zip(table.column_names, table.columns, strict=True)), notices)

    def column(self, name: str) -> Cells:
        """One that is echoed, so no row may lack it."""
        if self.by_row is None:
            if name not in self.by_column:
                raise _absent_id(name, self.by_column)
            return self.by_column[name]
        for number, row in enumerate(self.by_row):
            if name not in row:
                raise _absent_id(name, row, number)
        return [row[name] for row in self.by_row]


@dataclass(slots=True)
class Answer:
    """`task` has the threshold that the caller asked for."""

    ref: VersionRef
    task: Task
    values: Values
    outputs: Floats
    notices: list[Notice]
    cover: Cover | None

    @property
    def predictions(self) -> list[Label]:
        return self.task.predictions(self.outputs)

    def predictions_array(self) -> pa.Array:
        if isinstance(self.task, Classification):
            return _labels(*self.task.classes).take(_wrapped(self.task.decide(self.outputs)))
        return _wrapped(self.outputs[:, 0])

    def table(self, kept: Mapping[str, Cells]) -> pa.Table:
        columns = [*map(as_array, kept.values()), self.predictions_array()]
        if isinstance(self.task, Classification):
            columns += map(_wrapped, self.outputs.T)
        more = self.cover.columns() if self.cover else {}
        columns += map(pa.array, more.values())
        return pa.Table.from_arrays(columns, output_names(self.task, list(kept), list(more)))


def predict(served: Served, rows: Rows, options: ScoringOptions) -> Answer:
    values = read_values(served, rows, options)
    return answer_from(served, rows, options, values, score(served.bundle, values))


def read_values(served: Served, rows: Rows, options: ScoringOptions) -> Values:
    if rows.by_row is None:
        return served.bundle.signature.read_columns(rows.by_column, rows.count, options.allow_absent)
    return served.bundle.signature.read_rows(rows.by_row, options.allow_absent)


def score(bundle: Bundle, values: Values) -> Floats:
    if 0 < len(values.numbers) <= CHUNK_ROWS:
        return np.ascontiguousarray(bundle.predictor.predict(values))
    return predict_in_chunks(bundle.predictor, values, bundle.task.width)


def answer_from(served: Served, rows: Rows, options: ScoringOptions, values: Values, outputs: Floats) -> Answer:
    bundle = served.bundle
    task = task_with(bundle.task, options.threshold)
    _require_finite(outputs)
    coverage = options.coverage if isinstance(options, PredictOptions) else None
    covered = bundle.cover(task, values, outputs, coverage) if coverage else None
    return Answer(served.ref, task, values, outputs, [*rows.notices, *bundle.signature.notices(values)], covered)


def require_within(limits: Limits, bundle: Bundle, rows: int) -> None:
    """A few bytes can stand for many cells: compressed, absent, or the probabilities of many classes."""
    if rows > limits.max_request_rows:
        message = f"The request has {rows:,} rows. {limits.describe('max_request_rows')}"
    elif rows > limits.max_request_media_rows and bundle.signature.media_seconds:
        message = f"The request has {rows:,} rows to decode or embed. {limits.describe('max_request_media_rows')}"
    elif (
        cells := rows * (len(bundle.signature.inputs) + bundle.task.width)
    ) * BYTES_A_CELL > limits.max_request_mb * MB:
        message = (
            f"The rows and their outputs have {cells:,} cells, too many megabytes. {limits.describe('max_request_mb')}"
        )
    else:
        return
    raise TooLarge("too_many_rows", f"{message} Send fewer at a time, or use POST /predict/batch.")


def task_with(task: Task, threshold: float | None) -> Task:
    if threshold is None:
        return task
    if not isinstance(task, Classification) or task.positive is None:
        message = "A threshold applies only to a model with two classes."
        raise Invalid("threshold_not_applicable", message, [Fault(message, field="threshold")])
    return replace(task, threshold=threshold)


def output_names(task: Task, kept: Sequence[str], more: Sequence[str] = ()) -> list[str]:
    classes = task.classes if isinstance(task, Classification) else ()
    own = [PREDICTION, *(f"probability_{text_of(label)}" for label in classes), *more]
    for name in set(kept).intersection(own):
        message = f"The column {name!r} cannot be kept, since the output has one of that name. Rename it."
        raise Invalid("column_name_taken", message, [Fault(message, name)])
    return [*kept, *own]


def as_array(cells: Cells) -> pa.Array | pa.ChunkedArray:
    """Values of several types become text, since a column has one."""
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        return cells
    kinds = set(map(type, cells)) - {type(None)}
    if len(kinds) == 1 and kinds <= {str, bool, float}:
        return pa.array(cells)
    if kinds and kinds <= {int, float}:
        try:
            return pa.array(cells)
        except (pa.ArrowInvalid, OverflowError):
            pass  # Too large to be held exactly.
    return pa.array([cell if isinstance(cell, str) else _id_text(cell) for cell in cells], pa.string())


def misshapen(field: str, wanted: str) -> Invalid:
    return Invalid("invalid_request", f"`{field}` must be {wanted}.", [Fault(f"It must be {wanted}.", field=field)])


@lru_cache(maxsize=256, typed=True)
def _labels(*classes: Label) -> pa.Array:
    return as_array(classes)


def _wrapped(numbers: Floats | Ints) -> pa.Array:
    """Without the look at every kind of input that `pa.array` takes."""
    buffer = pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, buffer], null_count=0)


def _id_text(cell: object) -> str | None:
    try:
        return text_of(cell)
    except ValueError as error:
        raise misshapen("id_column", "a column of single values") from error


def _absent_id(name: str, present: Mapping[str, object], row: int | None = None) -> Invalid:
    message = f"The id column {name!r} is absent{'' if row is None else f' from row {row}'}.{suggestion(name, present)}"
    return Invalid("absent_column", message, [Fault(message, name, row)])


def _require_finite(outputs: Floats) -> None:
    if 0 in np.isfinite(outputs).tobytes():  # Quicker than `all`, for one row.
        row = int(np.isfinite(outputs).all(axis=1).argmin())
        message = f"Row {row} lies so far outside the training data that its prediction is not a finite number."
        raise Invalid("prediction_out_of_range", message, [Fault(message, row=row)])
