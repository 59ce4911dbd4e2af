"""A short cut for the cells that JSON usually brings, with no Python code run for each cell.

It has no rules of its own: numbers pass as they are, and any other cell is read by its column once and remembered.
At anything unusual it gives None, and the signature reads column by column, which also says where a fault is.
"""

import math
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, cycle
from operator import getitem, itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from app.inference.values import UNSEEN, Values
from app.tables.cells import LARGEST_EXACT
from app.tables.columns import ColumnType
from app.tables.numerals import LARGEST

if TYPE_CHECKING:
    from app.inference.signature import Input

SPARE_SPELLINGS = 64
LONGEST_REMEMBERED = 200
_NUMBERS = frozenset({int, float})
_NUMBERS_OR_NULL = _NUMBERS | {type(None)}


class _Codes(dict[object, float]):
    """From a raw cell to its item of `Values.numbers`. What callers send cannot grow it past a bound."""

    def __init__(self, item: "Input") -> None:
        self._item = item
        self._room = 2 * len(item.levels) + SPARE_SPELLINGS

    def __missing__(self, cell: object) -> float:
        value = self._item.column.read_cell(cell)
        code = math.nan if value is None else self._item.codes.get(value, UNSEEN) if isinstance(value, str) else value
        if len(self) < self._room and self._is_safe_key(cell):
            self[cell] = code
        return code

    def _is_safe_key(self, cell: object) -> bool:
        """As keys 1, 1.0 and True are one, and only a boolean column reads them all alike."""
        if isinstance(cell, int):
            return self._item.column.type is ColumnType.BOOLEAN or 1 < abs(cell) < LARGEST_EXACT
        return cell is None or (isinstance(cell, str) and len(cell) <= LONGEST_REMEMBERED)


class QuickReader:
    def __init__(self, inputs: Sequence["Input"]) -> None:
        kinds = [{ColumnType.NUMBER: 0, ColumnType.TEXT: 2}.get(item.column.type, 1) for item in inputs]
        self._inputs = inputs
        self._plain, self._coded, self._texts = ([at for at, kind in enumerate(kinds) if kind == k] for k in range(3))
        self._order = np.argsort(self._plain + self._coded + self._texts)
        self._codes = [_Codes(inputs[at]) for at in self._coded]
        self._get_plain, self._get_coded, self._get_texts = (
            _getter([inputs[at].column.name for at in part]) for part in (self._plain, self._coded, self._texts)
        )

    def by_rows(self, rows: Sequence[Mapping[str, object]]) -> Values | None:
        try:
            if len(rows) == 1:
                return self._read(self._get_plain(rows[0]), self._get_coded(rows[0]), self._get_texts(rows[0]), 1)
            plain, coded, texts = (_flat(map(get, rows)) for get in (self._get_plain, self._get_coded, self._get_texts))
        except KeyError:
            return None
        return self._read(plain, coded, texts, len(rows))

    def by_columns(self, columns: Sequence[Any], rows: int) -> Values | None:
        parts = (self._plain, self._coded, self._texts)
        plain, coded, texts = (_flat(zip(*(columns[at] for at in part), strict=True)) for part in parts)
        return self._read(plain, coded, texts, rows)

    def _read(self, plain: Sequence[Any], coded: Sequence[Any], texts: Sequence[Any], rows: int) -> Values | None:
        """Each kind of cell comes as one list, row after row."""
        if not _NUMBERS.issuperset(map(type, plain)):
            if not _NUMBERS_OR_NULL.issuperset(map(type, plain)):
                return None
            plain = [math.nan if cell is None else cell for cell in plain]
        try:
            codes = list(map(getitem, cycle(self._codes), coded))
            words = [self._inputs[at].column.read_cell(cell) for at, cell in zip(cycle(self._texts), texts)]
            lengths = [math.nan if word is None else len(str(word)) for word in words]
            flat = np.frombuffer(struct.pack(f"{rows * len(self._order)}d", *plain, *codes, *lengths))
        except (ValueError, TypeError, struct.error):
            return None
        if not rows or np.count_nonzero(np.abs(flat) > LARGEST):
            return None
        if rows == 1:
            numbers = flat.take(self._order)[None]
        else:
            parts = np.split(flat, [len(plain), len(plain) + len(codes)])
            numbers = np.hstack([part.reshape(rows, -1) for part in parts]).take(self._order, axis=1)
        step = len(self._texts)
        return Values(
            numbers, {at: np.array([w or "" for w in words[n::step]], object) for n, at in enumerate(self._texts)}
        )


def _flat(rows: Iterable[Iterable[object]]) -> list[object]:
    return list(chain.from_iterable(rows))


def _getter(names: list[str]) -> Callable[[Mapping[str, object]], Sequence[object]]:
    return itemgetter(*names) if len(names) > 1 else lambda row: [row[name] for name in names]
