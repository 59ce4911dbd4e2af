"""A short cut for the cells that requests usually bring, with no Python code run for each cell.

It has no rules of its own: numbers pass as they are, and any other cell is read by its column once and remembered.
At anything unusual it gives None, and the signature reads column by column, which also says where a fault is.
"""

import math
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, reduce
from itertools import cycle
from operator import getitem, iadd, itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.arrays import Floats, Objects
from app.inference.values import UNSEEN, Values
from app.tables.cells import ARROW, LARGEST_EXACT, Arrow, Cells
from app.tables.columns import ColumnType
from app.tables.numerals import LARGEST

if TYPE_CHECKING:
    from app.inference.signature import Input

SPARE_SPELLINGS = 64
DATE_SPELLINGS = 1000
FEW_ROWS = 16  # So few Arrow cells are quicker to read as Python's values.
LONG_COLUMN = 200  # From here on, lists are quicker to read one by one than row after row.
LONGEST_REMEMBERED = 200
MOST_TEXTS = 10_000  # Beyond it, copies of a text are worth finding, so that they share their memory.
MOST_DATES, MOST_KEYS = 200, 2000  # Beyond so many different ones, the column has a quicker way of its own.
_DTYPES = {pa.from_numpy_dtype(dtype).id: dtype for dtype in (np.float64, np.float32, np.int64, np.int32)}
_TEXTS = {pa.string().id, pa.large_string().id}
_LISTED = {*_DTYPES, *_TEXTS, pa.bool_().id, pa.null().id}
_ENCODE, _WITH_NULLS = pc.get_function("dictionary_encode"), pc.DictionaryEncodeOptions("encode")
_NUMBERS = frozenset({int, float})
_NUMBERS_OR_NULL = _NUMBERS | {type(None)}


class _Codes(dict[object, float]):
    """From a raw cell to its item of `Values.numbers`. What callers send cannot grow it past a bound."""

    def __init__(self, item: Input) -> None:
        self._item = item
        self._room = DATE_SPELLINGS if _is_date(item) else 2 * len(item.levels) + SPARE_SPELLINGS

    def __missing__(self, cell: object) -> float:
        value = self._item.column.read_cell(cell)
        code = math.nan if value is None else self._item.codes.get(value, UNSEEN) if isinstance(value, str) else value
        if self._is_safe_key(cell):
            if len(self) >= self._room:
                self.clear()  # Or the first cells ever sent would keep out today's.
            self[cell] = code
        return code

    def _is_safe_key(self, cell: object) -> bool:
        """As keys 1, 1.0 and True are one, and only a boolean column reads them all alike."""
        if isinstance(cell, int):
            return self._item.column.type is ColumnType.BOOLEAN or 1 < abs(cell) < LARGEST_EXACT
        return cell is None or (isinstance(cell, str) and len(cell) <= LONGEST_REMEMBERED)


class QuickReader:
    def __init__(self, inputs: Sequence[Input]) -> None:
        kinds = [{ColumnType.NUMBER: 0, ColumnType.TEXT: 2}.get(item.column.type, 1) for item in inputs]
        self._inputs = inputs
        self._parts = [[at for at, kind in enumerate(kinds) if kind == part] for part in range(3)]
        self._order = np.argsort(np.argsort(kinds, kind="stable"))
        self._codes = {at: _Codes(inputs[at]) for at in self._parts[1]}
        self._plain, self._coded, self._texts = (
            _getter([inputs[at].column.name for at in part]) for part in self._parts
        )

    def by_rows(self, rows: Sequence[Mapping[str, object]]) -> Values | None:
        try:
            if len(rows) == 1:
                return self._read(self._plain(rows[0]), self._coded(rows[0]), self._texts(rows[0]), 1)
            # A parser shares its keys between rows, and a dict finds the very same string soonest.
            keys = {key: key for key in rows[0]} if rows else {}
            wanted = ([keys[self._inputs[at].column.name] for at in part] for part in self._parts)
            plain, coded, texts = (_flat(map(_getter(part), rows)) if part else [] for part in wanted)
        except KeyError:
            return None
        return self._read(plain, coded, texts, len(rows))

    def by_columns(self, columns: Sequence[Cells], rows: int) -> Values | None:
        if rows >= LONG_COLUMN:
            return None
        if rows <= FEW_ROWS:
            columns = list(map(_listed, columns))
        if not {list, tuple}.issuperset(map(type, columns)):
            return None
        plain, coded, texts = (_flat(zip(*map(columns.__getitem__, part), strict=True)) for part in self._parts)
        return self._read(plain, coded, texts, rows)

    def one_column(self, position: int, cells: Cells) -> tuple[NDArray[Any], Objects | None] | None:
        """As `Input.read`."""
        kind = self._inputs[position].column.type
        try:
            if kind is ColumnType.TEXT:
                if len(cells) > MOST_TEXTS or isinstance(cells := _listed(cells), ARROW):
                    return None
                words = self._inputs[position].column.read_texts(cells)
                return _packed(_lengths(words)), np.array(words, object)
            numbers = (self._from_arrow if isinstance(cells, ARROW) else self._from_list)(position, cells)
        except ValueError, TypeError, struct.error:
            return None
        return None if numbers is None else (numbers, None)

    def _from_list(self, position: int, cells: Sequence[object]) -> Floats | None:
        if position in self._codes:
            return _packed(_getter(cells)(self._codes[position]))
        if (numbers := _with_nan(cells)) is None:
            return None
        return flat if _within_range(flat := _packed(numbers)) else None

    def _from_arrow(self, position: int, cells: Arrow) -> NDArray[Any] | None:
        kind = cells.type.id
        if self._inputs[position].column.type is ColumnType.NUMBER and kind in _DTYPES and not cells.null_count:
            numbers = _viewed(_whole(cells), _DTYPES[kind])
            return numbers if numbers.dtype.kind == "i" or _within_range(np.asarray(numbers, np.float64)) else None
        if position not in self._codes or kind not in _TEXTS:
            return None
        encoded = _ENCODE.call([_whole(cells)], _WITH_NULLS)
        if len(distinct := encoded.dictionary) > (MOST_DATES if _is_date(self._inputs[position]) else MOST_KEYS):
            return None
        codes = np.array(list(map(self._codes[position].__getitem__, distinct.to_pylist())))
        return codes.take(_viewed(encoded.indices, np.int32))

    def _read(self, plain: Sequence[Any], coded: Sequence[Any], texts: Sequence[Any], rows: int) -> Values | None:
        """Each kind of cell comes as one list, row after row."""
        if (numbers := _with_nan(plain)) is None:
            return None
        cells = [*numbers]
        try:
            cells += map(getitem, cycle(self._codes.values()), coded)
            words = self._read_texts(texts, cells) if texts else {}
            flat = _packed(cells)
        except ValueError, TypeError, struct.error:
            return None
        if rows == 1:
            within = math.hypot(*numbers) <= LARGEST or _within_range(flat)
            return Values(flat.take(self._order)[None], words) if within else None
        if not rows or not _within_range(flat):
            return None
        middle = len(plain) + len(coded)
        parts = [part.reshape(rows, -1) for part in (flat[: len(plain)], flat[len(plain) : middle], flat[middle:])]
        return Values(np.concatenate(parts, axis=1).take(self._order, axis=1), words)

    def _read_texts(self, texts: Sequence[Any], lengths: list[float]) -> dict[int, Objects]:
        """Adds their lengths to the list."""
        places = self._parts[2]
        words = list(texts)
        for start, at in enumerate(places):
            words[start :: len(places)] = self._inputs[at].column.read_texts(words[start :: len(places)])
        lengths += _lengths(words)
        return {at: np.array(words[start :: len(places)], object) for start, at in enumerate(places)}


def _lengths(words: list[str]) -> list[float]:
    return [size or math.nan for size in map(len, words)]


def _with_nan(cells: Sequence[Any]) -> Sequence[Any] | None:
    """In place of null; None unless all the other cells are numbers."""
    if _NUMBERS.issuperset(map(type, cells)):
        return cells
    if _NUMBERS_OR_NULL.issuperset(map(type, cells)):
        return [math.nan if cell is None else cell for cell in cells]
    return None


def _packed(numbers: Sequence[Any]) -> Floats:
    return np.frombuffer(_doubles(len(numbers)).pack(*numbers))


@lru_cache(maxsize=256)
def _doubles(count: int) -> struct.Struct:
    return struct.Struct(f"{count}d")


def _within_range(numbers: Floats) -> bool:
    return not np.count_nonzero(np.abs(numbers) > LARGEST)


def _flat(rows: Iterable[Iterable[object]]) -> list[object]:
    return reduce(iadd, rows, [])


def _getter(keys: Sequence[object]) -> Callable[[Any], Sequence[object]]:
    if len(keys) > 1:
        return itemgetter(*keys)
    return (lambda row: (row[keys[0]],)) if keys else (lambda row: ())


def _is_date(item: Input) -> bool:
    return item.column.type is ColumnType.DATETIME


def _listed(cells: Cells) -> Cells:
    return cells.to_pylist() if isinstance(cells, ARROW) and cells.type.id in _LISTED else cells


def _whole(cells: Arrow) -> pa.Array:
    if isinstance(cells, pa.Array):
        return cells
    return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()


def _viewed(array: pa.Array, dtype: type[np.generic]) -> NDArray[Any]:
    """Numbers without nulls, straight from their buffer."""
    return np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]
