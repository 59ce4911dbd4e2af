"""A few figures for each column."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.arrays import Ints
from app.tables.cells import Arrow, encode, is_text
from app.tables.columns import SCALES, Column, ColumnType, Label
from app.tables.table import Table
from app.tables.threads import map_columns

MOST_TOP = 10
MANY = 10_000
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
    positions, raw = encode(cells)
    counts = np.bincount(positions + 1, minlength=len(raw) + 1)[1:]
    places, values = _read_distinct(column, raw)
    counts = np.bincount(places + 1, counts, len(values) + 1)[1:].astype(np.int64)
    order = np.argsort(-counts, kind="stable")[:MOST_TOP]
    top = _top(column, values.take(order).to_pylist(), counts[order].tolist())
    return ColumnSummary(column.name, column.type, len(cells) - int(counts.sum()), len(values), top=top)


def _read_distinct(column: Column, raw: pa.Array) -> tuple[Ints, pa.Array]:
    """As `Column.read_distinct`, but ids and free text are read one by one only where reading could change them."""
    if len(raw) < MANY or not is_text(raw) or column.numeric_keys or column.spellings:
        places, values = column.read_distinct(raw)
        return places, pa.array(values)
    odd = pc.match_substring_regex(raw, r"^[\pZ\pC]|[\pZ\pC]$|^\??$|\.0+$|[\pM\xa0]")
    read = pa.array(map(column.read_cell, raw.filter(odd).to_pylist()), raw.type)
    return encode(pc.replace_with_mask(raw, odd, read)) if len(read) else (np.arange(len(raw)), raw)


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
