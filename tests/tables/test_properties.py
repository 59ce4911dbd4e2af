"""Generated tables through every format and form, and arbitrary input through the parsers."""

import csv
import gzip
import io
import json
from contextlib import suppress
from datetime import date

import numpy as np
import orjson
import pyarrow as pa
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from app.errors import FitserveError, Invalid
from app.tables.columns import Column, ColumnType, refusal
from app.tables.profile import profile
from app.tables.summary import summarize
from app.tables.table import from_cells
from tests.tables.support import as_arrow, as_ods, as_parquet, as_xls, as_xlsx, as_zip, read


def seeded(examples):
    return settings(max_examples=examples, derandomize=True, deadline=None, phases=[Phase.generate])


CELLS = {
    "count": st.integers(-(10**7), 10**7),
    "größe [cm]": st.integers(-(10**8), 10**8).map(lambda cents: cents / 100),
    "plan": st.sampled_from(["NA", "None", "a, b", "c;d", 'say "é"', "it's", "x|y"]),
    "code": st.sampled_from(["007", "07", "7"]),
    "left": st.booleans(),
    "day": st.dates(date(1970, 1, 1), date(2060, 1, 1)),
}
# This row leaves no doubt about a column's type, decimal mark or date order.
TELLING = dict(zip(CELLS, [1, 0.5, "gold", "007", True, date(2026, 3, 25)], strict=True))
TYPES = ["number", "number", "category", "category", "boolean", "datetime"]
ROWS = st.tuples(*(cells if name == "count" else st.none() | cells for name, cells in CELLS.items())).map(
    lambda cells: dict(zip(CELLS, cells, strict=True))
)
TABLES = st.lists(ROWS, max_size=30).flatmap(lambda rows: st.permutations([TELLING, *rows]))


def grid(rows):
    return [list(CELLS), *(list(row.values()) for row in rows)]


def as_csv(lines, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(lines)
    return text.getvalue()


def as_arff(rows):
    header, *lines = [["?" if cell is None else repr(str(cell)) for cell in row] for row in grid(rows)]
    return "\n".join(["@RELATION r", *(f"@attribute {name} string" for name in header), "@data", *map(",".join, lines)])


FORMATS = {
    "gzip": lambda rows: gzip.compress(as_csv(grid(rows)).encode()),
    "zip": lambda rows: as_zip({"t.tsv": as_csv(grid(rows), delimiter="\t")}),
    "parquet": lambda rows: as_parquet(pa.Table.from_pylist(rows)),
    "arrow stream": lambda rows: as_arrow(pa.Table.from_pylist(rows)),
    "arrow file": lambda rows: as_arrow(pa.Table.from_pylist(rows), pa.ipc.new_file),
    "json": lambda rows: json.dumps(rows, default=str, indent=1).encode(),
    "json lines": lambda rows: b"\n".join(map(orjson.dumps, rows)),
    "arff": lambda rows: as_arff(rows).encode(),
    "xlsx": lambda rows: as_xlsx(data=grid(rows)),
    "xls": lambda rows: as_xls(grid(rows)),
    "ods": lambda rows: as_ods(grid(rows)),
}


def assert_holds(table, rows):
    assert [column.type for column in table.columns] == TYPES
    assert table.rows() == orjson.loads(orjson.dumps(rows))


@pytest.mark.parametrize("format", FORMATS)
@seeded(8)
@given(rows=TABLES)
def test_every_format_gives_the_same_table(format, rows):
    assert_holds(read(FORMATS[format](rows)), rows)


@st.composite
def saved(draw, rows):
    def pick(*choices):
        return draw(st.sampled_from(choices))

    number, marks = pick("{}", "{:,}", "${:,}", "{} %"), pick(",.", ".,", " ,", "'.")
    day, case = pick("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%b %d, %Y"), pick(str.upper, str.lower, str)
    null, pad, trailing = pick("", "?", "NA", "-"), pick("", " "), pick([], [""])

    def spell(name, cell):
        if cell is None:
            return "" if name in ("plan", "code") else null
        if isinstance(cell, bool | str):
            return case(str(cell)) if isinstance(cell, bool) else cell
        return cell.strftime(day) if name == "day" else number.format(cell).translate(str.maketrans(",.", marks))

    body = [[pad + spell(*item) + pad for item in row.items()] + trailing for row in rows]
    title, footer = pick([], [["Sales report"], []]), pick([], [[], ["Total", "1", "", "", "", ""]])
    text = as_csv(
        [*title, [name + pad for name in CELLS] + pick([], trailing), *body, *footer],
        delimiter=pick(*",;\t|"),
        lineterminator=pick("\n", "\r\n", "\r"),
        quoting=pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
    )
    return text.encode(pick("utf-8", "utf-8-sig", "utf-16", "cp1252"))


@seeded(120)
@given(TABLES, st.data())
def test_every_form_gives_the_same_table(rows, data):
    assert_holds(read(data.draw(saved(rows))), rows)


PIECES = [
    "04/03/2026",
    " 1:30",
    " PM",
    *"0123456789.,-+e $€%()'/:TZ\u00a0\x1c٣",
    "00",
    "000",
    "2026",
    "-03-04",
    "T10:00",
    "Mar",
    "NA",
    "inf",
    "no",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=7).map("".join) | st.text(max_size=4) | st.none()
COLUMNS = [Column("c", kind) for kind in ColumnType] + [
    Column("c", ColumnType.NUMBER, decimal=","),
    Column("c", ColumnType.DATETIME, date_order="dmy"),
]


@seeded(200)
@given(
    st.sampled_from(COLUMNS),
    st.one_of(st.lists(cells, min_size=1, max_size=4) for cells in (TEXTS, st.floats(), st.integers(-(2**62), 2**62))),
)
def test_whole_columns_are_read_as_single_cells_are(column, cells):
    for form in (cells, cells * 30, pa.array(cells * 30)):
        if any(refusal(column.read_cell, cell) for cell in cells):
            with pytest.raises(Invalid):
                column.read_distinct(form)
        else:
            positions, distinct = column.read_distinct(form)
            assert [[*distinct, None][n] for n in positions[: len(cells)]] == list(map(column.read_cell, cells))


@seeded(200)
@given(st.lists(TEXTS, min_size=1, max_size=6), st.sampled_from([0, 150]))
def test_any_column_is_typed_so_that_it_can_be_read(cells, numbers):
    try:
        table = from_cells(pa.table({"c": pa.array(cells + list(map(str, range(numbers))), pa.string())}))
    except Invalid as error:
        assert error.code == "ambiguous_date"  # noqa: PT017
        return
    missing = sum(row["c"] is None for row in orjson.loads(orjson.dumps(table.rows())))
    assert summarize(table)[0].missing == profile(table).columns[0].missing == missing


@pytest.mark.parametrize("format", [name for name in FORMATS if name not in ("xls", "ods")])
def test_a_damaged_file_is_read_or_refused(format):
    content, random = FORMATS[format]([TELLING] * 3), np.random.default_rng(0)
    for _ in range(25):
        damaged = bytearray(content[: random.choice([len(content), random.integers(1, len(content))])])
        damaged[random.integers(len(damaged))] = random.integers(256)
        with suppress(FitserveError):
            table = read(bytes(damaged))
            assert len(table.rows()) == len(table)


@seeded(200)
@given(st.lists(st.sampled_from([*',,;\t\n\n\r" 1a#?', "Total", "a b", "2020", "sep=;"]), max_size=25).map("".join))
def test_any_text_is_read_or_refused_for_a_reason(text):
    try:
        table = read(text.encode())
    except FitserveError as error:
        assert "damaged" not in error.message  # noqa: PT017
    else:
        assert len(table.rows()) == len(table) > 0
