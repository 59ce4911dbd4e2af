"""A column's type, and the rules by which its cells are read: decided once, then replayed."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property, partial
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.arrays import Floats, Ints
from app.errors import Fault, Invalid
from app.tables import images
from app.tables.cells import (
    ARROW,
    BLANKS,
    LARGEST_EXACT,
    NULL_WORDS,
    Arrow,
    encode,
    is_numeric,
    is_text,
    plain,
    quote,
    text_of,
    to_floats,
)
from app.tables.cells import Cells as Cells
from app.tables.dates import EARLIEST, LATEST, parse_date, parse_dates, show_date, to_seconds
from app.tables.numerals import BOUND, LARGEST, parse_bound, parse_number, parse_numbers

Label = str | int | float | bool

BOOLEAN_PAIRS = (("false", "true"), ("no", "yes"), ("off", "on"), ("n", "y"), ("f", "t"), ("0", "1"))
TRUTH = {word: float(truth) for pair in BOOLEAN_PAIRS for truth, word in enumerate(pair)}
WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]*))(?:\.0+)?")
FRACTION = re.compile(r"-?(?:0|[1-9][0-9]{0,14})\.[0-9]+")
MOST_FAULTS = 20
# The ranges hold the commonest letters and signs that are no spaces, and that normalising leaves alone.
_MAY_CHANGE = "[^\x01-~\xa1-\u02ff\u0400-\u0482\u2010-\u2027\u4e00-\u9fff]" + r"|^[\x01- ]|[\x01- ]$|^\??$|\.0+$"
_composed = partial(unicodedata.normalize, "NFC")
_MANY = 2000  # From so many cells on, a regular expression soon finds the few that need reading.
_FEW = 24  # Up to so many cells, a Python loop is quicker than setting up whole-column work.
_NUMBERS = (int, float)
_JSON_NUMBERS = frozenset({int, float, type(None)})
_JSON_TEXTS = frozenset({str, type(None)})


class ColumnType(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    BOOLEAN = "boolean"
    DATETIME = "datetime"
    TEXT = "text"
    IMAGE = "image"


SCALES = (ColumnType.NUMBER, ColumnType.DATETIME)


@dataclass(frozen=True)
class Column:
    """Signatures and datasets store these fields, so they are part of both formats."""

    name: str
    type: ColumnType
    decimal: str = "."
    date_order: str | None = None  # Of a date such as 04/03/26: "dmy", "mdy" or "ymd".
    date_format: str | None = None  # A strptime pattern, tried before the usual spellings.
    has_time: bool = False
    null_words: tuple[str, ...] = ()  # In lower case; beside those that every number, date and boolean has.
    # A boolean's own false and true; category keys that match in any case; or a number's bounds, such as `<0.5`.
    spellings: tuple[str, ...] = ()
    numeric_keys: bool = False
    is_index: bool = False
    shape: tuple[int, ...] = ()  # The height, width and channels that images are read at.
    most_pixels: int = 0
    scale: Literal["percents", "shares"] | None = None  # Only in a signature; see `percents`.

    def with_words_of(self, *others: Column) -> Self:
        """For numbers and dates: one that also knows the others' null words, spellings and scale."""
        null_words = sorted(set(self.null_words).union(*(other.null_words for other in others)))
        spellings = sorted(set(self.spellings).union(*(other.spellings for other in others)))
        scale = self.scale or next((other.scale for other in others if other.scale), None)
        return replace(self, null_words=tuple(null_words), spellings=tuple(spellings), scale=scale)

    def read_cell(self, cell: object) -> float | str | None:
        """A number, 0 or 1, seconds since 1970, a category's key, a text or base64. ValueError says why not."""
        if self.type is ColumnType.TEXT:
            return (text := text_of(cell)) and _composed(text)
        is_number = isinstance(cell, _NUMBERS) and -LARGEST <= cell <= LARGEST and not isinstance(cell, bool)
        if is_number and self.type is ColumnType.NUMBER:
            return float(cell)  # type: ignore[arg-type]
        text = text_of(cell)
        if text is None:
            return None
        if self.type is ColumnType.CATEGORY:
            return self._key(text)
        if text.lower() in self._nulls:
            return None
        if self.type is ColumnType.IMAGE:
            return text
        if self.type is ColumnType.NUMBER:
            if text in self.spellings and BOUND.fullmatch(text):
                return parse_bound(text, self.decimal)
            return self._number(text, self.decimal if isinstance(cell, str | bytes) else ".")
        return self._boolean(text) if self.type is ColumnType.BOOLEAN else self._date(text)

    def read_numbers(self, cells: Cells) -> Floats:
        """For a number, boolean or datetime column; NaN where a cell is missing."""
        numbers = self._read_common(cells)
        if numbers is None:
            positions, values = self._read_each(self.read_cell, cells)
            return np.array([*values, None], np.float64)[positions]
        rest = np.flatnonzero(np.isnan(numbers))
        if len(rest) > getattr(cells, "null_count", 0):
            positions, values = self._read_each(self.read_cell, _take(cells, rest), rest)
            numbers[rest] = np.array([*values, None], np.float64)[positions]
        return numbers

    def read_distinct(self, cells: Cells) -> tuple[Ints, list[float | str]]:
        """Each row's position among the distinct values, -1 where it is missing; and those values."""
        if len(cells) > _FEW and self.type in SCALES:
            numbers, positions = np.unique(self.read_numbers(cells), return_inverse=True)
            known = numbers[~np.isnan(numbers)]
            return np.where(positions < len(known), positions, -1), known.tolist()
        if self.has_plain_keys(cells):
            positions, keys = self.read_keys(cells)
            return positions, keys.to_pylist()
        positions, values = self._read_each(self.read_cell, cells)
        distinct: dict[float | str, int] = {}
        merged = [-1 if value is None else distinct.setdefault(value, len(distinct)) for value in values]
        return np.array([*merged, -1], np.int64)[positions], list(distinct)

    def has_plain_keys(self, cells: Cells) -> bool:
        """Whether there are many cells, most of which will read as they are written, as ids and free text do."""
        is_plain = self.type in (ColumnType.CATEGORY, ColumnType.TEXT) and not (self.numeric_keys or self.spellings)
        return is_plain and len(cells) >= _MANY and isinstance(cells, ARROW) and is_text(cells)

    def read_keys(self, cells: Arrow) -> tuple[Ints, pa.Array]:
        """As `read_distinct`, given `has_plain_keys`. Only the cells that reading could change are read one by one."""
        positions, raw = encode(cells)
        if not (odd := pc.match_substring_regex(raw, _MAY_CHANGE)).true_count:
            return positions, raw
        read = pa.array(map(self.read_cell, raw.filter(odd).to_pylist()), raw.type)
        places, keys = encode(pc.replace_with_mask(raw, odd, read))
        return np.append(places, -1)[positions], keys

    def read_texts(self, cells: Sequence[Any]) -> list[str]:
        """`read_cell` for many cells of a text column, with "" where one is missing."""
        if not {str}.issuperset(map(type, cells)):
            return [str(self.read_cell(cell) or "") for cell in cells]
        texts = map(_composed, map(str.strip, cells))
        return [str(self.read_cell(text) or "") if text in BLANKS else text for text in texts]

    def read_pixels(self, cells: Cells) -> tuple[Ints, list[bytes | None]]:
        """For an image column: each row's position in a list, -1 or that of a None where it is missing."""
        return self._read_each(self._pixels, cells)

    def show(self, value: float | str | None) -> Label | None:
        """A value from `read_cell` as replies give it."""
        if isinstance(value, str):
            return _key_as_number(value) if self.numeric_keys else value
        if value is None or math.isnan(value):
            return None
        if self.type is ColumnType.BOOLEAN:
            return self.spellings[int(value)] if self.spellings else bool(value)
        if self.type is ColumnType.DATETIME:
            return show_date(value, self.has_time)
        return int(value) if abs(value) <= LARGEST_EXACT and value == int(value) else float(value)

    @cached_property
    def _nulls(self) -> frozenset[str]:
        return NULL_WORDS.union(self.null_words)

    @cached_property
    def _spelled(self) -> dict[str, str]:
        return {spelling.casefold(): spelling for spelling in self.spellings}

    def _key(self, text: str) -> str | None:
        if text[-1] == "0" and (whole := WHOLE.fullmatch(text)):
            return whole[1]
        if self.numeric_keys:
            if text.lower() in self._nulls:
                return None
            return text_of(float(text)) if FRACTION.fullmatch(text) else text
        text = _composed(text).replace("\u00a0", " ")
        return self._spelled.get(text.casefold(), text)

    def _pixels(self, cell: object) -> bytes | None:
        if (text := self.read_cell(cell)) is None:
            return None
        return images.pixels_of(str(text), self.most_pixels, self.shape)

    def _number(self, text: str, decimal: str) -> float:
        number = parse_number(text, decimal)
        if number is None:
            other_mark = parse_number(text, "," if decimal == "." else ".") is not None
            raise ValueError(f"The column's decimal mark is {decimal!r}." if other_mark else "It is not a number.")
        if abs(number) > LARGEST:
            raise ValueError(f"Numbers must lie within ±{LARGEST}.")
        if self.scale == "shares" and abs(number) > 1 and "%" in text:
            raise ValueError("Training had shares in this column, so write 12% as 0.12.")
        return number

    def _boolean(self, text: str) -> float:
        truth = TRUTH.get(text.lower().removesuffix(".0"))
        if truth is None:
            raise ValueError("It is not true or false, yes or no, 1 or 0.")
        return truth

    def _date(self, text: str) -> float:
        seconds = parse_date(text, self.date_order, self.date_format)
        if seconds is None:
            order = f" in the column's order ({'/'.join(self.date_order)})" if self.date_order else ""
            raise ValueError(f"It is not a date{order}. Write it as YYYY-MM-DD.")
        return seconds

    def _read_common(self, cells: Cells) -> Floats | None:
        """A whole column at once, with NaN for what `read_cell` must see; None where there is no short cut."""
        if len(cells) <= _FEW:
            return None
        if isinstance(cells, ARROW):
            numbers = self._read_arrow(plain(cells))
        elif self.type is ColumnType.NUMBER and _JSON_NUMBERS.issuperset(map(type, cells)):
            numbers = None
            with suppress(OverflowError):
                numbers = np.array(cells, np.float64)
        else:
            return None
        if numbers is not None:
            low, high = (EARLIEST, LATEST) if self.type is ColumnType.DATETIME else (-LARGEST, LARGEST)
            numbers[(numbers < low) | (numbers > high)] = np.nan
        return numbers

    def _read_arrow(self, cells: Arrow) -> Floats | None:
        if self.type is ColumnType.NUMBER and is_numeric(cells):
            return to_floats(cells)
        if self.type is ColumnType.DATETIME and pa.types.is_timestamp(cells.type):
            return to_seconds(cells)
        if not is_text(cells):
            return None
        if self.type is ColumnType.NUMBER:
            numbers = parse_numbers(cells, self.decimal)
            return np.where(np.abs(numbers) > 1, np.nan, numbers) if self.scale == "shares" else numbers
        if self.type is ColumnType.DATETIME and not self.date_format:
            return parse_dates(cells, self.date_order)
        return None

    def _read_each[T](self, read: Callable[[Any], T], cells: Cells, rows: Ints | None = None) -> tuple[Ints, list[T]]:
        """Reads each distinct cell. `rows` are the cells' row numbers, where they are not 0, 1, 2..."""
        try:
            positions, distinct = _distinct(cells)
        except (pa.ArrowException, OverflowError, ValueError) as error:
            message = f"Column {self.name!r} holds values that cannot be read as a {self.type} ({error})."
            raise Invalid.at("bad_cell", message, column=self.name) from error
        try:
            return positions, list(map(read, distinct))
        except ValueError:
            reasons = {n: reason for n, cell in enumerate(distinct) if (reason := refusal(read, cell))}
        bad = np.flatnonzero(np.isin(positions, list(reasons)))
        faults = []
        for place in bad[:MOST_FAULTS].tolist():
            row, position = place if rows is None else int(rows[place]), int(positions[place])
            message = f"Row {row} of column {self.name!r} holds {quote(distinct[position])}. {reasons[position]}"
            faults.append(Fault(message, self.name, row))
        more = f" The column has {len(bad):,} such cells." if len(bad) > 1 else ""
        raise Invalid("bad_cell", faults[0].message + more, faults)


def refusal(read: Callable[[Any], object], cell: object) -> str | None:
    """Why a cell cannot be read; None if it can."""
    try:
        read(cell)
    except ValueError as error:
        return str(error)
    return None


def _distinct(cells: Cells) -> tuple[Ints, Sequence[object]]:
    if isinstance(cells, ARROW) and len(cells) <= _FEW:
        return np.arange(len(cells)), plain(cells).to_pylist()
    if isinstance(cells, ARROW):
        positions, distinct = encode(cells)
        return positions, distinct.to_pylist()
    # Only texts are pooled: as keys, 1 and True are the same, and a list is none.
    if len(cells) > _FEW and _JSON_TEXTS.issuperset(map(type, cells)):
        places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
        return np.fromiter(map(places.__getitem__, cells), np.int64, len(cells)), list(places)
    return np.arange(len(cells)), cells


def _take(cells: Cells, rows: Ints) -> Cells:
    if isinstance(cells, ARROW):
        return plain(cells).take(pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows)]))
    return [cells[row] for row in rows.tolist()]


def _key_as_number(key: str) -> Label:
    if WHOLE.fullmatch(key) and len(key) <= 20 and -(2**63) <= int(key) < 2**63:
        return int(key)
    return float(key) if FRACTION.fullmatch(key) else key
