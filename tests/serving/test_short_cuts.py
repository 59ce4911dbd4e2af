"""Each short cut gives what the general way gives."""

import struct
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.errors import Invalid
from app.inference.framed_texts import unframe
from app.inference.signature import Input, Signature
from app.tables.columns import Column, ColumnType


def framed(cells):
    return b"".join(struct.pack("<I", len(cell)) + cell for cell in cells)


@given(st.lists(st.text()))
def test_framed_texts_come_back(texts):
    assert unframe(framed(text.encode() for text in texts), len(texts)).to_pylist() == texts


def test_long_framed_text_comes_back():
    assert unframe(framed([b"a" * 70_000, b""]), 2).to_pylist() == ["a" * 70_000, ""]


@pytest.mark.parametrize(
    ("blob", "count"),
    [
        (framed([b"ab", b"c"])[:-1], 2),
        (framed([b"ab", b"c"]) + b"d", 2),
        (framed([b"ab", b"c"]), 1),
        (framed([b"ab", b"c"]), 10**12),
        (b"\xff\xff\xff\xffab", 1),
        (framed([b"\xc3", b"\xa9"]), 2),
    ],
)
def test_badly_framed_texts_are_refused(blob, count):
    assert unframe(blob, count) is None


@pytest.mark.parametrize("rows", [1, 16, 17, 3000])
def test_arrow_and_lists_read_alike_with_more_cells_than_are_remembered(rows):
    levels = tuple(f"town {number}" for number in range(300))
    signature = Signature(
        (
            Input(Column("day", ColumnType.DATETIME)),
            Input(Column("town", ColumnType.CATEGORY), levels),
            Input(Column("size", ColumnType.NUMBER)),
        )
    )
    columns = {
        "day": [str(date(1970, 1, 1) + timedelta(row)) for row in range(rows)],
        "town": [f"town {row}" for row in range(rows)],
        "size": [row / 2 if row % 3 else None for row in range(rows)],
    }
    expected = [[86_400 * row, row if row < 300 else -1, row / 2 if row % 3 else np.nan] for row in range(rows)]
    for cells in (columns, {name: pa.array(cells) for name, cells in columns.items()}, columns):
        np.testing.assert_array_equal(signature.read_columns(cells, rows).numbers, expected)


def test_bad_cell_in_few_arrow_rows_is_placed():
    signature = Signature((Input(Column("size", ColumnType.NUMBER)),))
    with pytest.raises(Invalid, match="Row 1 of column 'size'"):
        signature.read_columns({"size": pa.array([1.0, np.inf])}, 2)
