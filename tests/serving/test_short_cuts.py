"""Each short cut gives what the general way gives."""

import asyncio
import json
import socket
import struct
from datetime import date, timedelta

import numpy as np
import orjson
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.cli.connections import PairedWrites
from app.errors import Invalid
from app.inference.framed_texts import unframe
from app.inference.records import FEWEST_BYTES, with_records
from app.inference.signature import Input, Signature
from app.limits import Limits
from app.tables.columns import Column, ColumnType
from app.tables.options import ReadOptions
from app.tables.reading import read_cells
from tests.support.customers import unlabelled

PADDING = b" " * FEWEST_BYTES
CELLS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()


def framed(cells):
    return b"".join(struct.pack("<I", len(cell)) + cell for cell in cells)


@settings(derandomize=True, deadline=None)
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


@settings(derandomize=True, deadline=None)
@given(st.data(), st.lists(st.text(max_size=3), unique=True, max_size=4), st.booleans())
def test_records_are_what_the_general_parser_gives(data, names, escaped):
    rows = [{name: data.draw(CELLS) for name in order} for order in (names, names, data.draw(st.permutations(names)))]
    body = json.dumps({"rows": rows, "model": data.draw(CELLS)}, ensure_ascii=escaped).encode() + PADDING

    if fields := with_records(body, ("model", "version")):
        found = fields | {"rows": list(fields["rows"])}
        assert json.dumps(found, sort_keys=True) == json.dumps(orjson.loads(body), sort_keys=True)


def test_records_take_keys_in_any_order_and_the_last_of_a_repeated_one():
    body = b'{"model": "m", "rows": [{"a": 1, "b": "x"}, {"a": 1, "b": 1}, {"b": null, "a": 0, "a": 2.5}]}' + PADDING

    rows = with_records(body, ("model",))["rows"]

    assert (list(rows[:1]), rows[2]) == ([{"a": 1, "b": "x"}], {"a": 2.5, "b": None})


@pytest.mark.parametrize(
    "rest",
    [
        b"{}]}",
        b'{"a": 1, "b": 2}]}',
        b'{"a": [1]}]}',
        b'{"a": 1e999}]}',
        b'{"a": NaN}]}',
        b'{"a": "\xff"}]}',
        b'{"a": 18446744073709551617}]}',
        b'{"a": 1}], "modle": "m"}',
        b'{"a": 1}]} and more',
    ],
)
def test_unusual_rows_are_left_to_the_general_parser(rest):
    assert with_records(b'{"rows": [{"a": 1}, {"a": 1}, ' + rest + PADDING, ("model",)) is None


def test_many_json_rows_are_answered_and_refused_as_few_are(served):
    rows = [row | {"id": number} for number, row in enumerate(unlabelled(300))]

    def post(rows):
        return served.post("/predict", json={"model": "tier", "rows": rows, "id_column": "id"}).json()

    many, few = post(rows), post(rows[:5])
    assert (many["probabilities"][:5], many["ids"]) == (few["probabilities"], list(range(300)))
    rows[3]["age"] = "old"
    assert post(rows)["detail"] == post(rows[:5])["detail"]


@pytest.mark.parametrize(
    ("file", "numbers", "days", "notices"),
    [
        ("a;b;c;d\n1.234;2.5;02/01/1970;13/01/1970", [1.234, 2.5], [1, 12], []),
        ("a;b;c;d\n1.234;2,5;02/01/1970;13/01/1970", [1234, 2.5], [1, 12], [("a", "b")]),
        ("a;b;c;d\n1.234;2.5;02/01/1970;01/13/1970", [1.234, 2.5], [31, 12], [("c", "d")]),
    ],
)
def test_cells_that_fit_their_column_are_doubted_only_if_a_neighbour_does_not(file, numbers, days, notices):
    columns = [Column(name, ColumnType.NUMBER) for name in "ab"]
    columns += [Column(name, ColumnType.DATETIME, date_order="dmy") for name in "cd"]

    cells, told = read_cells(file.encode(), ReadOptions(delimiter=";"), Limits(), columns)

    assert [column.read_numbers(cells[column.name])[0] for column in columns] == numbers + [86_400 * n for n in days]
    assert [notice.columns for notice in told] == notices


def test_head_of_a_reply_goes_with_its_body_or_else_without_delay():
    async def packets(ours, theirs):
        transport, _ = await asyncio.get_running_loop().create_connection(asyncio.Protocol, sock=ours)
        paired = PairedWrites(transport)
        paired.write(b"HTTP/1")
        with pytest.raises(BlockingIOError):
            theirs.recv(99)
        paired.write(b" body")
        found = [theirs.recv(99)]
        paired.write(b"HTTP/2")
        await asyncio.sleep(0)
        found.append(theirs.recv(99))
        paired.write(b"HTTP/3")
        paired.close()
        return [*found, theirs.recv(99)]

    ours, theirs = socket.socketpair()
    with theirs:
        theirs.setblocking(False)
        assert asyncio.run(packets(ours, theirs)) == [b"HTTP/1 body", b"HTTP/2", b"HTTP/3"]
