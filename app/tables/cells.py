"""Cells as they arrive: JSON values, raw text, or Arrow arrays of any type."""

import math
import reprlib
from collections.abc import Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.arrays import Bools, Floats, Ints
from app.tables.images import bytes_as_text

type Arrow = pa.Array | pa.ChunkedArray
type Cells = Sequence[object] | pa.Array | pa.ChunkedArray

ARROW = (pa.Array, pa.ChunkedArray)
BLANKS = ("", "?")
NULL_WORDS = frozenset(
    {"na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "none", "nil", "\\n", "-", "--", "\u2013", "\u2014", ".", ".."}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
LARGEST_EXACT = 2**53


def text_of(cell: object) -> str | None:
    """A cell as it would stand in a clean CSV file; None if it is blank."""
    if isinstance(cell, str):
        text = cell.strip()
        return None if text in BLANKS else text
    if cell is None:
        return None
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, float):
        whole = cell.is_integer() and abs(cell) < 2**64
        return None if math.isnan(cell) else str(int(cell) if whole else float(cell))
    if isinstance(cell, Decimal):
        return text_of(int(cell) if cell == cell.to_integral_value() else float(cell))
    if isinstance(cell, date | time):
        return cell.isoformat().removesuffix("T00:00:00")
    if isinstance(cell, int | timedelta | UUID):
        return str(cell)
    if isinstance(cell, bytes):
        return text_of(bytes_as_text(cell))
    if isinstance(cell, np.generic):
        return text_of(cell.item())
    raise ValueError("A cell holds one value, not a list or an object.")


def quote(cell: object) -> str:
    """A cell for a message: short, and on one line."""
    shown = reprlib.repr(cell) if isinstance(cell, list | dict) else repr(cell)  # However deeply it is nested.
    return shown if len(shown) <= 60 else f"{shown[:57]}..."


def is_text(cells: Arrow) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def is_numeric(cells: Arrow) -> bool:
    return bool(pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type))


def plain(cells: Arrow) -> Arrow:
    """The same values in a type that every Arrow function takes. Times become UTC, to the microsecond."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return plain(cells.cast(kind.value_type))
    if pa.types.is_string_view(kind) or pa.types.is_null(kind):
        return cells.cast(pa.string())
    if pa.types.is_float16(kind):
        return cells.cast(pa.float64())
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return cells.cast(pa.timestamp("us"), safe=False)
    return cells


def encode(cells: Arrow) -> tuple[Ints, pa.Array]:
    """Each row's position among the distinct cells, -1 for a null; and those cells."""
    encoded = plain(cells).dictionary_encode()
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    return _to_numpy(encoded.indices.cast(pa.int64()), np.int64, -1), encoded.dictionary


def to_floats(cells: Arrow) -> Floats:
    """A writable copy of numbers, with NaN for nulls."""
    return _to_numpy(cells.cast(pa.float64(), safe=False), np.float64, np.nan)


def to_bools(mask: Arrow) -> Bools:
    """Nulls are false."""
    return _to_numpy(mask.cast(pa.uint8()), np.uint8, 0).view(np.bool_)


def holds(texts: Arrow, pattern: str) -> bool:
    """Whether any cell matches a regular expression."""
    parts = (texts[:100], texts[100:]) if len(texts) > 100 else (texts,)  # A match is mostly near the top.
    return any(pc.any(pc.match_substring_regex(part, pattern)).as_py() for part in parts)


def keep(cells: Arrow, mask: Arrow) -> Arrow:
    """The cells, with null wherever the mask is not true."""
    return cells if pc.all(mask).as_py() else pc.if_else(mask, cells, pa.nulls(1, cells.type)[0])


def _to_numpy(cells: Arrow, dtype: type[np.generic], null: float) -> np.ndarray:
    # Through the buffers, since Arrow's own conversion imports pandas.
    array = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    if not len(array):
        return np.empty(0, dtype)
    valid, data = array.buffers()
    rows = slice(array.offset, array.offset + len(array))
    values = np.frombuffer(data, dtype, rows.stop)[rows].copy()
    if array.null_count:
        values[np.unpackbits(np.frombuffer(valid, np.uint8), bitorder="little")[rows] == 0] = null
    return values
