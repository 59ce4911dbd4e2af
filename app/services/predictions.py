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
from app.inference.conformal import Cover
from app.inference.joint import AnyBundle, JointBundle
from app.inference.records import Records
from app.inference.tasks import AnyTask, Classification, MultiOutput, Task, named_tasks, target_place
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
        if type(records) is not Records and (type(records) is not list or not {dict}.issuperset(map(type, records))):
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
            raise Invalid.at("uneven_columns", message, column=one)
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
class Part:
    """One target's share of an answer. `prefix` starts the names of its columns and tensors."""

    task: Task
    outputs: Floats
    cover: Cover | None
    prefix: str = ""

    def columns(self) -> list[tuple[str, pa.Array]]:
        task, more = self.task, self.cover.columns() if self.cover else {}
        if isinstance(task, Classification):
            decided = _labels(*task.classes).take(_wrapped(task.decide(self.outputs)))
            arrays = [decided, *map(_wrapped, task.probabilities(self.outputs).T)]
        else:
            arrays = [_wrapped(self.outputs[:, 0])]
        names = [self.prefix + name for name in (*_own_names(task), *more)]
        return list(zip(names, [*arrays, *map(pa.array, more.values())], strict=True))


@dataclass(slots=True)
class Answer:
    """`task` has the threshold that the caller asked for."""

    ref: VersionRef
    task: AnyTask
    values: Values
    outputs: Floats
    notices: list[Notice]
    parts: list[Part]

    @property
    def predictions(self) -> list[Label] | list[dict[str, Label]]:
        return self.task.predictions(self.outputs)

    def part(self, target: str | None = None) -> Part:
        return self.parts[target_place([part.task.target.name for part in self.parts], target)]

    def table(self, kept: Mapping[str, Cells]) -> pa.Table:
        names, arrays = zip(*(column for part in self.parts for column in part.columns()), strict=True)
        for name in set(kept).intersection(names):
            message = f"The column {name!r} cannot be kept, since the output has one of that name. Rename it."
            raise Invalid.at("column_name_taken", message, column=name)
        return pa.Table.from_arrays([*map(as_array, kept.values()), *arrays], [*kept, *names])


def predict(served: Served, rows: Rows, options: ScoringOptions) -> Answer:
    values = read_values(served, rows, options)
    return answer_from(served, rows, options, values, score(served.bundle, values))


def read_values(served: Served, rows: Rows, options: ScoringOptions) -> Values:
    if rows.by_row is None:
        return served.bundle.signature.read_columns(rows.by_column, rows.count, options.allow_absent)
    return served.bundle.signature.read_rows(rows.by_row, options.allow_absent)


def score(bundle: AnyBundle, values: Values) -> Floats:
    if 0 < len(values.numbers) <= CHUNK_ROWS:
        return np.ascontiguousarray(bundle.predictor.predict(values))
    return predict_in_chunks(bundle.predictor, values, bundle.task.width)


def answer_from(served: Served, rows: Rows, options: ScoringOptions, values: Values, outputs: Floats) -> Answer:
    bundle = served.bundle
    task = task_with(bundle.task, options.threshold)
    _require_finite(outputs)
    coverage = options.coverage if isinstance(options, PredictOptions) else None
    parts = _parts(bundle, task, values, outputs, coverage)
    return Answer(served.ref, task, values, outputs, [*rows.notices, *bundle.signature.notices(values)], parts)


def _parts(bundle: AnyBundle, task: Any, values: Values, outputs: Floats, coverage: float | None) -> list[Part]:
    """`task` is the bundle's, but for its threshold."""
    if not isinstance(bundle, JointBundle):
        return [Part(task, outputs, bundle.cover(task, values, outputs, coverage) if coverage else None)]
    parts = []
    for member, (prefix, own), columns in zip(bundle.members, named_tasks(task), task.columns, strict=True):
        its = np.ascontiguousarray(outputs[:, columns])
        parts.append(Part(own, its, member.cover(own, values, its, coverage) if coverage else None, prefix))
    return parts


def require_within(limits: Limits, bundle: AnyBundle, rows: int) -> None:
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


def task_with(task: AnyTask, threshold: float | None) -> AnyTask:
    if threshold is None:
        return task
    if isinstance(task, MultiOutput):
        return MultiOutput(tuple(_with_threshold(own, threshold) for own in task.tasks))
    return _with_threshold(task, threshold)


def _with_threshold(task: Task, threshold: float) -> Task:
    if not isinstance(task, Classification) or task.positive is None:
        message = "A threshold applies only to a model with two classes, in each target that it has, and to no tagger."
        raise Invalid.at("threshold_not_applicable", message, field="threshold")
    return replace(task, threshold=threshold)


def output_names(task: AnyTask) -> list[str]:
    return [prefix + name for prefix, own in named_tasks(task) for name in _own_names(own)]


def _own_names(task: Task) -> list[str]:
    classes = task.classes if isinstance(task, Classification) else ()
    return [PREDICTION, *(f"probability_{text_of(label)}" for label in classes)]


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
        except pa.ArrowInvalid, OverflowError:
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
    return Invalid.at("absent_column", message, column=name, row=row)


def _require_finite(outputs: Floats) -> None:
    if 0 in np.isfinite(outputs).tobytes():  # Quicker than `all`, for one row.
        row = int(np.isfinite(outputs).all(axis=1).argmin())
        message = f"Row {row} lies so far outside the training data that its prediction is not a finite number."
        raise Invalid.at("prediction_out_of_range", message, row=row)
