"""A column typed in training reads later cells by the same rules."""

import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from app.errors import Invalid
from app.limits import Limits
from app.tables.columns import Column, ColumnType
from app.tables.options import ReadOptions
from app.tables.reading import read_cells
from tests.tables.support import read

NUMBER, CATEGORY, BOOLEAN, DATETIME, *_ = (Column("c", kind) for kind in ColumnType)


def scored(training, file, **options):
    """The values that a model trained on one file gets from another."""
    columns = read(training).columns
    cells, _ = read_cells(file.replace(" / ", "\n").encode(), ReadOptions(**options), Limits(), columns)
    return [[c.show(c.read_cell(cell)) for cell in cells[c.name].to_pylist()] for c in columns]


def test_one_category_in_every_spelling():
    assert CATEGORY.read_distinct([1, 1.0, "1", "1.0", Decimal("1.00"), "01", True, None])[0].tolist() == (
        [0, 0, 0, 0, 0, 1, 2, -1]
    )


def test_a_label_in_another_case_is_the_trained_one():
    assert read("plan,n / Gold,1 / basic,2").columns[0].read_cell(" GOLD") == "Gold"


def test_false_in_every_spelling():
    assert BOOLEAN.read_numbers(["false", "no", "0", 0, False, "YES"]).tolist() == [0, 0, 0, 0, 0, 1]


@pytest.mark.parametrize("padding", [0, 50])
@pytest.mark.parametrize(
    ("column", "cell"),
    [
        *((NUMBER, cell) for cell in (float("inf"), "Infinity", 1e39, 10**400, True, [1], "abc", "1,5")),
        (BOOLEAN, "maybe"),
        (CATEGORY, {"a": 1}),
        (DATETIME, "2026-02-30"),
        (DATETIME, "04/03/2026"),
        (DATETIME, 5),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_bad_cell_is_placed(column, cell, padding):
    with pytest.raises(Invalid) as caught:
        column.read_distinct([None] * padding + [cell])

    assert (caught.value.code, caught.value.faults[0].row, caught.value.faults[0].column) == ("bad_cell", padding, "c")


def test_a_date_is_one_instant_in_every_unit():
    moment = datetime(2026, 3, 4, 12, 0, 0, 250_000, UTC)
    kinds = [pa.timestamp("ms"), pa.timestamp("ns"), pa.timestamp("us", "Asia/Tokyo")]

    for cells in (["2026-03-04 12:00:00.25"], [moment], *(pa.array([moment], kind) for kind in kinds)):
        assert DATETIME.read_numbers(cells).tolist() == [moment.timestamp()]


def test_arrow_arrays_of_any_shape_are_read():
    texts = pa.array(["x", "1", None, "2"] * 20)

    for cells in (texts[1:4], texts.dictionary_encode()[1:4], pa.chunked_array([texts[1:2], texts[2:4]])):
        np.testing.assert_array_equal(NUMBER.read_numbers(cells), [1, np.nan, 2])
    assert CATEGORY.read_distinct(pa.nulls(2))[0].tolist() == [-1, -1]
    assert CATEGORY.read_distinct(pa.chunked_array([], pa.string()))[1] == []
    with pytest.raises(Invalid):
        NUMBER.read_numbers(pa.array([[1]]))


def test_training_settles_what_a_later_file_leaves_open():
    assert scored("d,n / 25/03/2026,1", "d,n / 04/03/2026,1") == [["2026-03-04"], [1]]
    assert scored("a;b / 1,5;2", "a;b / 1,234;1.000") == [[1.234], [1000]]


def test_a_later_file_that_proves_another_spelling_is_read_by_it():
    assert scored("a,b / 1.5,2", "a;b / 1,5;1,234") == [[1.5], [1.234]]
    assert scored("a;b / 1,5;2,5", "a,b / 1.5,1.234") == [[1.5], [1.234]]
    assert scored("d / 25/03/2026", "d / 03/25/2026 / 03/04/2026") == [["2026-03-25", "2026-03-04"]]
    assert scored("d / 2026-03-25", "d / 04/03/2026", date_format="%d/%m/%Y") == [["2026-03-04"]]


def test_the_training_file_is_read_as_it_was_in_training():
    file = b"a;b\n1.5;1.234\n"
    columns = read(file, decimal=",").columns
    cells, _ = read_cells(file, ReadOptions(), Limits(), columns)

    assert [column.read_numbers(cells[column.name]).tolist() for column in columns] == [[1.5], [1234]]


def test_a_later_file_gets_no_new_null_words():
    with pytest.raises(Invalid, match="Row 2 of column 'a' holds 'abc'"):
        scored("a,b / 1.5,2", "a;b / 1,5;1 / 2,5;1 / abc;1")


def test_a_row_of_empty_cells_is_scored_in_its_place():
    assert scored("a,b / 1,2", "a,b / , /  / 3,4 / ,") == [[None, 3, None], [None, 4, None]]
    assert scored("a,b / 1,2", "a,b / , / 3,4, / ,") == [[None, 3, None], [None, 4, None]]
    assert scored("a / 1", 'a / "" / 3') == [[None, 3]]


def test_a_header_is_found_by_the_trained_names():
    assert scored("x,y / a,b / c,d", "My export,today / y,x / y,x") == [["x"], ["y"]]


def test_a_file_without_a_header_is_scored_with_or_without_its_target():
    features = read("a,1,2 / b,3,4").columns[1:]

    for file in (b"a,5,6\n", b"5,6\n"):
        cells, _ = read_cells(file, ReadOptions(), Limits(), features)
        assert cells.select(["column_2", "column_3"]).to_pylist() == [{"column_2": "5", "column_3": "6"}]


def test_reading_cells_does_not_import_pandas():
    script = """
import sys, pyarrow.csv, io
from app.tables.columns import *
cells = pyarrow.csv.read_csv(io.BytesIO(b"a,b\\n" + b"1,$2\\n,NA\\n" * 30))
for name in "ab":
    for kind in (ColumnType.NUMBER, ColumnType.CATEGORY):
        Column(name, kind).read_distinct(cells[name])
print("pandas" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
