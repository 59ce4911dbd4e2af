import gzip
import json
import pickle

import openpyxl
import pyarrow as pa
import pytest

from app.limits import Limits
from tests.tables.support import as_arrow, as_parquet, as_xlsx, as_zip, codes, read, refusal, written

CLEAN = "city,pay,left / Köln,1200.5,yes / Gent,900,no"
ROWS = [{"city": "Köln", "pay": 1200.5, "left": "yes"}, {"city": "Gent", "pay": 900, "left": "no"}]
GRID = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]
FORMS = {
    "title": (f"Pay report / Exported,2026-01-01 /  / {CLEAN}", ["title_rows"]),
    "padded title": (f"Pay report,, / ,, / {CLEAN}", ["title_rows"]),
    "comment": (f"# by city, pay, and left / {CLEAN}", ["title_rows"]),
    "totals": (f"{CLEAN} / Total,2100.5,", ["footer_rows"]),
    "totals and notes": (f"{CLEAN} /  / Grand Total,2100.5, / Source: the books", ["footer_rows"]),
    "blank rows": ("city,pay,left /  / Köln,1200.5,yes / ,, /    / Gent,900,no / ,,", ["blank_rows"]),
    "trailing separators": ("city,pay,left / Köln,1200.5,yes, / Gent,900,no,", []),
    "trailing in the header": ("city,pay,left, / Köln,1200.5,yes / Gent,900,no", []),
    "empty columns": (",city,pay,left,, / ,Köln,1200.5,yes,, / ,Gent,900,no,,", []),
    "no units": ("city,pay,left / ,-, / Köln,1200.5,yes / Gent,900,no", ["units_row"]),
    "units": ("city,pay,left / ,EUR, / Köln,1200.5,yes / Gent,900,no", ["units_row"]),
    "joined files": ("city,pay,left / Köln,1200.5,yes / \ufeffcity,pay,left / Gent,900,no", ["repeated_header"]),
    "Markdown": (
        "``` / | city | pay | left | / |---|--:|---| / | Köln | 1200.5 | yes | / | Gent | 900 | no | / ```",
        ["delimiter", "units_row"],
    ),
    "short totals": (f"{CLEAN} / Total,2100.5", ["footer_rows"]),
    "stray cell": (as_xlsx(data=[*GRID, *[[]] * 500, [*[None] * 25, "x"]]), ["footer_rows"]),
    "padding": (' city , pay, left / Köln , "1,200.5", yes / Gent, 900 , no ', []),
    "declared separator": ("sep=; / city;pay;left / Köln;1200.5;yes / Gent;900;no", ["delimiter"]),
    "decimal commas": ("city;pay;left / Köln;1200,5;yes / Gent;900;no", ["delimiter", "decimal_comma"]),
    "quoted decimal commas": ('city,pay,left / Köln,"1.200,5",yes / Gent,900,no', ["decimal_comma"]),
    "windows-1252": (CLEAN.replace(" / ", "\r\n").encode("cp1252"), ["encoding"]),
    "zip from a Mac": (as_zip({"a.csv": CLEAN.replace(" / ", "\r"), "__MACOSX/._a.csv": "x"}), []),
    "wrapped records": (json.dumps({"count": 2, "rows": ROWS}), []),
    "JSON columns": (json.dumps({name: [row[name] for row in ROWS] for name in ROWS[0]}), []),
    "JSON split": (json.dumps({"columns": GRID[0], "index": [0, 1], "data": GRID[1:]}), []),
    "zipped workbook": (as_zip({"a.xlsx": as_xlsx(data=GRID)}), []),
    "report workbook": (
        as_xlsx(about=[["Read me"]], data=[[], [None, "Pay"], *([None, *row] for row in [*GRID, ["Total", 2100.5]])]),
        ["sheet_chosen", "title_rows", "footer_rows"],
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_gives_the_clean_result_and_says_what_was_done(form):
    content, notices = FORMS[form]
    table = read(content)

    assert table.rows() == ROWS
    assert codes(table) == notices


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("region,cover / NA,None / EU,Full", ["region", "cover"], 2),
        ("5.1,a / 4.9,b", ["column_1", "column_2"], 2),
        ("1,2, / 3,4,5 / 6,7,8", ["column_1", "column_2", "column_3"], 3),
        ("ham,see you / spam,win now / ham,ok", ["column_1", "column_2"], 3),
        ("country,2019,2020 / NL,5.5,6 / BE,4,3", ["country", "2019", "2020"], 2),
        ("0,1,2 / 5.5,6,7", ["0", "1", "2"], 1),
        ("0,1,label / 5.5,6,1", ["0", "1", "label"], 1),
        ("name,age,pay / Bob,tbd,tbd / Al,30,900 / Jo,41,700", ["name", "age", "pay"], 3),
        ("site,temp,wind / code,°C,km/h / a,20,7 / b,21,9", ["site", "temp", "wind"], 2),
        ("size,n / m,1 / l,2 / s,3", ["size", "n"], 3),
        ("a,b / x\0y,1", ["a", "b"], 1),
        ("id,y / a,yes / b,no", ["id", "y"], 2),
        ("na,x / 1,a / 2,b", ["na", "x"], 2),
        ("kind,n / Total,1 / Part,2 / Total,3", ["kind", "n"], 3),
        ("Exported,today /  / a,b / 1,2", ["a", "b"], 1),
        ("a,b / 1,2 /  / 3,x / 5,6", ["a", "b"], 3),
        ("a b,a_b,size [cm] / 1,2,3", ["a b", "a_b", "size [cm]"], 1),
        ('note / "one, two" / "" / three', ["note"], 3),
        ('n,text / 1,"two / lines" / 2,5" disk', ["n", "text"], 2),
    ],
)
def test_the_header_is_found_and_no_row_is_lost(content, names, rows):
    table = read(content)

    assert (table.cells.column_names, len(table)) == (names, rows)


@pytest.mark.parametrize(
    ("short", "whole"),
    [
        ("a,b,note / 1,2,x / 3,4 / 5,6,y", "a,b,note / 1,2,x / 3,4, / 5,6,y"),
        ("a,b,c / 1,2 / 3,4,5 / 6 / 7,8", "a,b,c / 1,2, / 3,4,5 / 6,, / 7,8,"),
    ],
)
def test_empty_cells_at_the_end_of_a_row_may_be_left_out(short, whole):
    assert read(short).rows() == read(whole).rows()
    assert codes(read(short)) == ["short_rows"]


def test_cells_split_by_spaces_are_pointed_out():
    assert codes(read("a b / 1 2 / 3 4")) == ["one_column"]


def test_true_numbers_keep_their_value_beside_typed_in_decimal_commas():
    assert read(as_xlsx(data=[["n"], [1.234], ["2,5"], [3]])).rows() == [{"n": 1.234}, {"n": 2.5}, {"n": 3}]


def test_what_a_sparse_arff_row_leaves_out_is_zero_or_the_first_label():
    head = "@relation r / @attribute n numeric / @attribute kind {'a, b', c} / @data"

    assert read(f"{head} / {{0 5}} / {{1 c}} / {{}} / {{0 ?, 1 'a, b'}}").rows() == [
        {"n": 5, "kind": "a, b"},
        {"n": 0, "kind": "c"},
        {"n": 0, "kind": "a, b"},
        {"n": None, "kind": "a, b"},
    ]


def test_a_cell_in_the_far_corner_is_named_before_the_sheet_is_loaded():
    book = openpyxl.Workbook()
    for row in GRID:
        book.active.append(row)
    book.active["XFD1048576"].number_format = "0.00"
    assert read(written(book.save)).rows() == ROWS

    book.active["XFD1048576"] = "x"
    assert "row 1,048,576 and column 16,384" in refusal(written(book.save)).message


def test_what_was_decided_can_be_overridden():
    assert read("1,2 / 3,4", header_row=1).rows() == [{"1": 3, "2": 4}]
    assert read("a,b / c,d", header_row=0).rows()[0] == {"column_1": "a", "column_2": "b"}
    assert read("x,y / a,b / c,d", header_row=2).rows() == [{"a": "c", "b": "d"}]
    assert read("a  b / 1   2", delimiter=" ").rows() == [{"a": 1, "b": 2}]
    assert read("名,n\n猫,1".encode("shift_jis"), encoding="shift_jis").rows() == [{"名": "猫", "n": 1}]
    assert read(as_xlsx(large=GRID, small=[["code"], ["007"]]), sheet="small").rows() == [{"code": "007"}]


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        ("age,pay / 30,900 / 41,700,5", "ragged_row", "Line 3"),
        ("age,pay / 30,900,1 / 41,700,0", "ragged_row", "Line 2"),
        ('a,b,c / 1,"x / y",3 / 4,5', "ragged_row", "Line 4"),
        ("a,b,c / 1,2,3 / 4,6 / 7,8,9", "ragged_row", "Line 3"),  # Any of the three could be the one left out.
        ("a,b,note / 1,2,x / 3,4 / 5,y / 7,8", "ragged_row", "Line 4"),
        ("a,b,c / x,y,z / one,two / lines,z / x,y,z", "ragged_row", "Line 3"),
        ("a,b,note / 1,20,x / 3,4", "ragged_row", "Line 3"),  # Cut off.
        ("kind,n,m / a,1,2 / END / ", "ragged_row", "Line 3"),
        ("size, cm,n / 1,2 / 3,4", "ragged_row", "Line 2"),
        ('// export / [{"a": 1}]', "unreadable_file", "no comments"),
        ('[ /* first */ {"a": 1}]', "unreadable_file", "no comments"),
        ("@relation r / @attribute a real / @data / {1 2}", "unreadable_file", "Line 4"),
        ('a,b / 1,"open / 2,x / 3,y', "unreadable_file", "line 2"),
        ('a,b / 1,"open / 2,x / 3,"y" / 4,z', "unreadable_file", "line 2"),
        ("x,y,y / 1,0,0", "duplicate_column", "2 and 3"),
        ('[{"y": 1, "y": 0}]', "duplicate_column", "1 and 2"),
        ('{"a": 1} / {"a": ', "unreadable_file", "line 2"),
        ("[[1, 2], [3, 4]]", "unreadable_file", "records"),
        ("@relation r / @attribute a real / @data / 1,2", "unreadable_file", "Line 4"),
        ("", "empty_file", "empty"),
        ("a,b", "no_rows", "no rows"),
        ("<!DOCTYPE html><html>", "unreadable_file", "not CSV"),
        (pickle.dumps(ROWS), "unreadable_file", "not CSV"),
        (gzip.compress(CLEAN.encode())[:-9], "unreadable_file", "cut short"),
        (as_parquet(pa.Table.from_pylist(ROWS))[:-9], "unreadable_file", "cut short"),
        (as_zip({"train.csv": CLEAN, "test.csv": CLEAN}), "unreadable_file", "train.csv"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_file_that_cannot_be_read_rightly_is_refused(content, code, words):
    error = refusal(content)

    assert error.code == code
    assert words in error.message


LONG = pa.table({"n": range(4)})
WIDE = pa.table({name: [1] for name in "abcd"})


@pytest.mark.parametrize(
    ("limit", "content"),
    [
        ("max_rows", "n / 1 / 2 / 3 / 4"),
        ("max_rows", json.dumps(LONG.to_pylist())),
        ("max_rows", as_parquet(LONG)),
        ("max_rows", as_arrow(LONG)),
        ("max_rows", as_xlsx(data=[["n"], [1], [2], [3], [4]])),
        ("max_columns", "a,b,c,d / 1,2,3,4"),
        ("max_columns", as_parquet(WIDE)),
        ("max_cell_chars", "a,b / 1,long"),
        ("max_json_depth", '[{"a": [[1]]}]'),
        ("max_json_depth", "[" * 100_000),
        ("max_unpacked_mb", gzip.compress(b"1\n" * 2**21)),
        ("max_unpacked_mb", as_zip({"a.csv": b"1\n" * 2**21})),
        ("max_unpacked_mb", as_parquet(pa.table({"a": pa.repeat("x" * 1000, 20_000)}))),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_limit_names_its_setting(limit, content):
    assert f"FITSERVE_{limit.upper()}" in refusal(content, Limits(**{limit: 3})).message


SALES = ["East,pens,10.5,3", "East,ink,20,4", "West,pens,7,1", "West,ink,8.25,2", "North,pens,9,5"]


@pytest.mark.parametrize(
    "sums",
    [
        {1: "East Total,,30.5,7", 3: "West Total,,15.25,3", 4: "North Total,,9,5 / Grand Total,,54.75,15"},
        {1: ",Subtotal,$30.50,7", 3: ",Subtotal,$15.25,3"},
        {3: "Total of the coasts,,45.75,10"},
        {4: ",,54.75,15"},
    ],
)
@pytest.mark.parametrize("as_sheet", [False, True])
def test_rows_that_add_up_others_are_left_out(sums, as_sheet):
    lines = ["region,item,sales,orders", *(f"{row} / {sums[n]}" if n in sums else row for n, row in enumerate(SALES))]
    text = " / ".join(lines)

    table = read(as_xlsx(data=[line.split(",") for line in text.split(" / ")]) if as_sheet else text)

    assert table.rows() == read(" / ".join([lines[0], *SALES])).rows()
    assert "subtotal_rows" in codes(table)


@pytest.mark.parametrize(
    "text",
    [
        "plan,calls / Basic,1 / Basic,2 / Total Care,3 / Basic,1 / Total Care,4 / Total Care,2",
        "plan,fee / Basic,9 / Total Care,9 / Basic,5",
        "name,x,y / a,0,0 / b,0,0 / c,1,1 / ,1,1",
    ],
)
def test_rows_that_only_look_like_sums_stay(text):
    assert len(read(text)) == text.count(" / ")


@pytest.mark.parametrize("title", ["", "Costs,,, / "])
def test_a_second_table_is_refused_by_its_header(title):
    error = refusal(f"region,item,sales,orders / {' / '.join(SALES)} / ,,, / {title}team,lead,cost,heads / A,Jo,5,2")

    assert error.code == "second_table"
    assert "'team', 'lead'" in str(error)
