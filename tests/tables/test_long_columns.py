"""Long columns take short cuts, on several threads, and must come out as short ones do."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from app.tables.columns import Column, ColumnType
from app.tables.summary import summarize
from tests.tables.support import codes, read

ROWS = 21_000
START = datetime(2026, 3, 13, tzinfo=UTC)


def test_the_last_rows_count_though_the_first_all_differ():
    lines = [
        f"c{n};{n},5;{n},25;{START + timedelta(minutes=n):%d.%m.%Y %H:%M};0{n};{n}.5;note number {n}"
        for n in range(ROWS)
    ]
    last = " c0;0,5;tbd;13.03.2026;?;0.5;note number 0"

    table = read("\n".join(["id;pay;fee;at;code;key;note", *lines, last, last]).encode(), types={"key": "category"})

    assert [(each.type, each.distinct, each.missing) for each in summarize(table)] == [
        ("category", ROWS, 0),
        ("number", ROWS, 0),
        ("number", ROWS, 2),
        ("datetime", ROWS, 0),
        ("category", ROWS, 2),
        ("category", ROWS, 0),
        ("text", ROWS, 0),
    ]
    assert summarize(table)[1].max == ROWS - 0.5
    assert table.column("key").numeric_keys
    assert table.notices[codes(table).index("stray_cells")].message.startswith("2 of the cells in 'fee'")


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.none() | st.text() | st.text("e1.0? \t\xa0\u0301\u212b\u2003й", max_size=4), min_size=1),
    st.sampled_from([ColumnType.CATEGORY, ColumnType.TEXT]),
)
def test_many_keys_or_texts_read_as_each_does_alone(cells, kind):
    column = Column("c", kind)
    expected = list(map(column.read_cell, cells))

    positions, keys = column.read_keys(pa.array(cells, pa.string()))

    assert [keys[at].as_py() if at >= 0 else None for at in positions] == expected
    assert len(keys) == len(set(expected) - {None})
    for texts in (cells, [cell or "" for cell in cells]) if kind is ColumnType.TEXT else ():
        assert column.read_texts(texts) == [text or "" for text in expected]
