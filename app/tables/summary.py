"""A few figures for each column."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from app.tables.cells import Arrow, encode, is_text, to_bools
from app.tables.columns import SCALES, Column, ColumnType, Label
from app.tables.table import Table

MOST_TOP = 10
MOST_MERGED = 50_000
LONGEST_LABEL = 200


@dataclass(frozen=True)
class Frequency:
    value: Label
    count: int


@dataclass(frozen=True)
class ColumnSummary:
    """Numbers have `mean`, `min` and `max`; dates the last two; categories and booleans have `top`."""

    name: str
    type: ColumnType
    missing: int
    distinct: int
    mean: float | None = None
    min: Label | None = None
    max: Label | None = None
    top: tuple[Frequency, ...] | None = None


def summarize(table: Table) -> tuple[ColumnSummary, ...]:
    return tuple(map(summarize_column, table.columns, table.cells.columns))


def summarize_column(column: Column, cells: Arrow, most_top: int = MOST_TOP) -> ColumnSummary:
    if column.type in SCALES:
        return _summarize_scale(column, cells)
    positions, raw = encode(cells)
    counts = np.bincount(positions + 1, minlength=len(raw) + 1)[1:]
    if len(raw) > MOST_MERGED and is_text(raw) and not column.numeric_keys:
        # So many are ids or free text. Only those that reading could change go through it one by one.
        odd = to_bools(pc.match_substring_regex(raw, r"^[^!-~]|[^!-~]$|^\??$|\.0+$|\pM"))
        if not odd.any():
            order = np.argsort(-counts, kind="stable")[:most_top]
            top = _top(column, raw.take(order).to_pylist(), counts[order].tolist())
            return ColumnSummary(column.name, column.type, len(cells) - int(counts.sum()), len(raw), top=top)
    places, values = column.read_distinct(raw)
    counts = np.bincount(places + 1, counts, len(values) + 1)[1:].astype(np.int64)
    order = np.argsort(-counts, kind="stable")[:most_top]
    top = _top(column, [values[place] for place in order], counts[order].tolist())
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
