"""Cells as items that a row has or lacks: flags, categories, ranges of numbers, the things in a list, and words."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.sparse import csr_array, hstack

from app.arrays import Floats, Ints
from app.inference.signature import Input
from app.learning.exploring.methods import RuleParams
from app.learning.exploring.shapes import brief, written
from app.learning.exploring.words import words_of
from app.learning.options import Preprocessing
from app.learning.rows import Rows
from app.learning.screening import named_like_key
from app.tables.columns import SCALES, ColumnType

SEPARATORS = ",;|"
AROUND_ITEMS = " \t\r\n\"'[]{}"
LOOKED_AT = 2000
FEW_VALUES = 5


@dataclass(frozen=True)
class Items:
    """`present` has a row for each row of the table, and a column for each name."""

    names: list[str]
    present: csr_array


def items_of(rows: Rows, separators: dict[str, str], params: RuleParams, options: Preprocessing) -> Items:
    """A missing cell is no item. Items are named by their columns too, unless they come from one or are pooled."""
    inputs, numbers = rows.signature.inputs, rows.values.numbers
    flags = [_is_flag(item, numbers[:, at]) for at, item in enumerate(inputs)]
    absences = 2 * sum(flags) <= len(flags) if params.absences is None else params.absences
    names, parts, bare = [], [], params.pooled or len(inputs) == 1
    for at, item in enumerate(inputs):
        name = item.column.name
        if name in separators or item.column.type is ColumnType.TEXT:
            values, present = _listed(rows, at, separators[name]) if name in separators else words_of(at, rows, options)
            names += values if bare else [f"{name} has {value}" for value in values]
        elif flags[at] and not absences:
            present = csr_array(numbers[:, [at]] == 1)
            names.append(name)
        elif not params.pooled and _is_scale(item, numbers[:, at]):
            values, present = _thirds(item, numbers[:, at])
            names += values
        else:
            values, present = _values(item, numbers[:, at])
            names += values if bare else [f"{name} = {value}" for value in values]
        parts.append(present.astype(bool))
    distinct, places = np.unique(np.array(names, object), return_inverse=True)
    whole = hstack([csr_array((len(rows), 0), dtype=bool), *parts], "csr") @ indicators(places, len(distinct))
    return Items([str(brief(name)) for name in distinct], whole)


def indicators(codes: Ints, width: int) -> csr_array:
    """A row for each code, true in that column; a negative code leaves its row empty."""
    rows = np.flatnonzero(codes >= 0)
    return csr_array((np.ones(len(rows), bool), (rows, codes[rows])), shape=(len(codes), width))


def separators_of(rows: Rows, asked: str | None) -> dict[str, str]:
    """By column, for those whose cells are lists."""
    found = {}
    for at in rows.signature.positions(ColumnType.CATEGORY, ColumnType.TEXT):
        item = rows.signature.inputs[at]
        cells = item.levels or rows.values.texts.get(at, ())
        some = list(cells[:: len(cells) // LOOKED_AT + 1])
        marks = (mark for mark in SEPARATORS if _are_lists(some, mark)) if asked is None else iter([asked])
        if (mark := next(marks, None)) and any(mark in cell for cell in cells):
            found[item.column.name] = mark
    return found


def _are_lists(cells: Sequence[str], mark: str) -> bool:
    """Prose has commas too, but its pieces are long, and seldom come again."""
    pieces = [piece for cell in cells for piece in _pieces(cell, mark)]
    return (
        5 * sum(mark in cell for cell in cells) >= len(cells)
        and 4 * len(set(pieces)) <= 3 * len(pieces)
        and sum(len(piece.split()) for piece in pieces) <= 5 * len(pieces)
    )


def _pieces(cell: str, mark: str) -> Iterator[str]:
    return filter(None, (piece.strip(AROUND_ITEMS) for piece in cell.split(mark)))


def _listed(rows: Rows, position: int, mark: str) -> tuple[list[str], csr_array]:
    levels = rows.signature.inputs[position].levels
    cells: Iterable[str] = levels or rows.values.texts[position]
    places: dict[str, int] = {}
    lists = [sorted({places.setdefault(piece, len(places)) for piece in _pieces(cell, mark)}) for cell in cells]
    columns = np.fromiter(chain.from_iterable(lists), np.int64)
    starts = np.cumsum([0, *map(len, lists)])
    present = csr_array((np.ones(len(columns), bool), columns, starts), shape=(len(lists), len(places)))
    if levels:
        present = (
            indicators(np.nan_to_num(rows.values.numbers[:, position], nan=-1).astype(np.int64), len(levels)) @ present
        )
    return list(places), present


def _is_flag(item: Input, column: Floats) -> bool:
    is_numeric = item.column.type in (ColumnType.BOOLEAN, ColumnType.NUMBER)
    return is_numeric and bool(((column == 0) | (column == 1) | np.isnan(column)).all())


def _is_scale(item: Input, column: Floats) -> bool:
    """A `product_id` names things, so it has no thirds."""
    return item.column.type in SCALES and not named_like_key(item.column.name) and len(np.unique(column)) > FEW_VALUES


def _values(item: Input, column: Floats) -> tuple[list[str], csr_array]:
    distinct = np.unique(column[~np.isnan(column)])
    codes = np.where(np.isnan(column), -1, np.searchsorted(distinct, column))
    return [written(item.show(value)) for value in distinct], indicators(codes, len(distinct))


def _thirds(item: Input, column: Floats) -> tuple[list[str], csr_array]:
    present = column[~np.isnan(column)]
    next_to_top = present[present < present.max()].max()  # Or no row might be above the last edge.
    edges = np.unique(np.quantile(present, [1 / 3, 2 / 3], method="lower").clip(max=next_to_top))
    name, shown = item.column.name, [written(item.show(edge)) for edge in edges]
    middle = [f"{shown[0]} < {name} ≤ {shown[-1]}"] * (len(edges) - 1)
    codes = np.where(np.isnan(column), -1, np.searchsorted(edges, column))
    return [f"{name} ≤ {shown[0]}", *middle, f"{name} > {shown[-1]}"], indicators(codes, len(edges) + 1)
