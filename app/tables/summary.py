"""A few figures for each column."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from app.tables.cells import Arrow
from app.tables.columns import SCALES, Column, ColumnType, Label
from app.tables.table import Table
from app.tables.threads import map_columns

MOST_TOP = 10
LONGEST_LABEL = 200


@dataclass(frozen=True)
class Frequency:
    value: Label
    count: int


@dataclass(frozen=True)
class ColumnSummary:
    """Numbers have `mean`, `min` and `max`; dates the last two; categories and booleans `top`; images `shape`."""

    name: str
    type: ColumnType
    missing: int
    distinct: int
    mean: float | None = None
    min: Label | None = None
    max: Label | None = None
    top: tuple[Frequency, ...] | None = None
    shape: tuple[int, ...] | None = None


def summarize(table: Table) -> tuple[ColumnSummary, ...]:
    return tuple(map_columns(summarize_column, table.columns, table.cells.columns, rows=len(table)))


def summarize_column(column: Column, cells: Arrow) -> ColumnSummary:
    if column.type in SCALES:
        return _summarize_scale(column, cells)
    if column.type is ColumnType.IMAGE:
        positions, files = column.read_distinct(cells)
        return ColumnSummary(column.name, column.type, int((positions < 0).sum()), len(files), shape=column.shape)
    if column.has_plain_keys(cells):  # There may be millions, so they stay in Arrow.
        positions, values = column.read_keys(cells)
    else:
        positions, distinct = column.read_distinct(cells)
        values = pa.array(distinct)
    counts = np.bincount(positions + 1, minlength=len(values) + 1)[1:]
    order = np.argsort(-counts, kind="stable")[:MOST_TOP]
    top = _top(column, values.take(order).to_pylist(), counts[order].tolist())
    return ColumnSummary(column.name, column.type, len(cells) - int(counts.sum()), len(values), top=top)


def _top(column: Column, values: list[float | str], counts: list[int]) -> tuple[Frequency, ...] | None:
    if column.type is ColumnType.TEXT:
        return None
    labels = [column.show(value[:LONGEST_LABEL] if isinstance(value, str) else value) for value in values]
    return tuple(Frequency(label, count) for label, count in zip(labels, counts, strict=True) if label is not None)


def _summarize_scale(column: Column, cells: Arrow) -> ColumnSummary:
    numbers = column.read_numbers(cells)
    numbers = np.sort(numbers[~np.isnan(numbers)])
    missing = len(cells) - len(numbers)
    if not len(numbers):
        return ColumnSummary(column.name, column.type, missing, 0)
    distinct = 1 + int(np.count_nonzero(numbers[1:] != numbers[:-1]))
    mean = float(numbers.mean()) if column.type is ColumnType.NUMBER else None
    low, high = column.show(float(numbers[0])), column.show(float(numbers[-1]))
    return ColumnSummary(column.name, column.type, missing, distinct, mean, low, high)
