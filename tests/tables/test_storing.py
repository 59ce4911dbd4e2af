import csv
import io

import pyarrow as pa
import pytest

from app.errors import Damaged, Invalid
from app.tables.summary import summarize
from app.tables.table import ROW_GROUP, from_cells, load, save, stack
from app.tables.writing import to_bytes, write_batches
from tests.tables.support import as_parquet, read, written


def stored(table):
    return io.BytesIO(written(lambda file: save(table, file)))


def test_a_table_comes_back_with_its_raw_cells_and_typing():
    table = read("a.b;day;left / 1,5;25/03/2026;Yes / n/a;04/03/2026;no")

    assert load(stored(table)) == table
    assert load(stored(table), ["left", "a.b"]).rows() == [{"left": "Yes", "a.b": 1.5}, {"left": "no", "a.b": None}]


def test_rows_are_found_across_the_parts_of_a_file():
    file = stored(from_cells(pa.table({"n": range(ROW_GROUP + 5)})))

    assert load(file, offset=ROW_GROUP - 1, limit=2).rows() == [{"n": ROW_GROUP - 1}, {"n": ROW_GROUP}]
    assert load(file, offset=ROW_GROUP + 4, limit=9).rows() == [{"n": ROW_GROUP + 4}]
    assert load(file, limit=0).rows() == []


def test_a_changed_byte_is_noticed():
    content = stored(read("word,n / sunshine,1")).getvalue()

    with pytest.raises(Damaged):
        load(io.BytesIO(content.replace(b"sunshine", b"moonbeam")))


def test_tables_typed_differently_stack_by_value():
    tables = [
        read("day;pay;code;note / 25/03/2026;1,5;7; / 04/03/2026;1.000;8;"),
        read("pay,day,code,note / 1.234,03/25/2026,007,late / 2.5,04/03/2026,7,"),
    ]

    assert [list(row.values()) for row in stack(tables).rows()] == [
        ["2026-03-25", 1.5, "7", None],
        ["2026-03-04", 1000, "8", None],
        ["2026-03-25", 1.234, "007", "late"],
        ["2026-04-03", 2.5, "7", None],
    ]


def test_text_stacks_with_native_values():
    tables = [read("n,ok / 1.5,yes"), read(as_parquet(pa.table({"n": [2], "ok": [False]})))]

    assert stack(tables).rows() == [{"n": 1.5, "ok": "yes"}, {"n": 2, "ok": "no"}]


def test_tables_with_different_columns_do_not_stack():
    with pytest.raises(Invalid, match="'b', 'c'"):
        stack([read("a,b / 1,2"), read("a,c / 1,2")])


def test_a_dataset_with_another_decimal_mark_is_scored_by_its_own():
    trained = read("pay,n / 1.5,1").columns
    cells = read("pay;n / 1,5;1 / 1,234;2").cells_for(trained)

    assert trained[0].read_numbers(cells["pay"]).tolist() == [1.5, 1.234]


@pytest.mark.parametrize("padded", ["id-0", " id-0"])
def test_very_many_categories_are_counted_exactly(padded):
    (summary,) = summarize(from_cells(pa.table({"id": [f"id-{n}" for n in range(60_000)] + [padded, None]})))

    assert (summary.distinct, summary.missing, summary.top[0].value, summary.top[0].count) == (60_000, 1, "id-0", 2)


def test_text_in_a_csv_download_is_no_formula():
    texts = ["=cmd()", "@x", " +1+1", "-1", "two\nlines", "a=b"]
    content = to_bytes(pa.table({"=name": pa.array(texts).dictionary_encode(), "n": [-1] * 6}), "csv")

    names, numbers = zip(*csv.reader(io.StringIO(content.decode())), strict=True)
    assert names == ("'=name", "'=cmd()", "'@x", "' +1+1", "-1", "two\nlines", "a=b")
    assert set(numbers[1:]) == {"-1"}


@pytest.mark.parametrize("format", ["csv", "parquet", "arrow"])
def test_batches_make_one_file(format):
    batches = [pa.table({"n": [n], "label": ["a"]}) for n in (1, 2)]

    content = written(lambda file: write_batches(batches, file, format))

    assert read(content).rows() == [{"n": 1, "label": "a"}, {"n": 2, "label": "a"}]
