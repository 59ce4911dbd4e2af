"""Types for all columns of a table. What a column's own cells leave open, the caller or the other columns settle."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import repeat

import pyarrow as pa
import pyarrow.compute as pc

from app.errors import Invalid, unknown_column
from app.notices import Notice
from app.tables.cells import Arrow, holds, quote
from app.tables.columns import SCALES, Column, ColumnType
from app.tables.dates import order_of
from app.tables.numerals import cast_numbers
from app.tables.options import ReadOptions
from app.tables.threads import map_columns
from app.tables.type_rules import judge
from app.tables.verdicts import Verdict

INDEX_NAMES = ("Unnamed: 0", "__index_level_0__")
_TEXTS = (pa.string(), pa.large_string())
_ORDER_NAMES = {"dmy": "day", "mdy": "month", "ymd": "year"}


def type_columns(cells: pa.Table, options: ReadOptions) -> tuple[tuple[Column, ...], list[Notice]]:
    """`options.delimiter` should be the one that the file was read with, as it hints at the decimal mark."""
    names = cells.column_names
    for name in options.types:
        if name not in names:
            raise unknown_column(name, names)
    like = {column.name: column for column in options.like if column.name not in options.types}
    wanted = {name: column.type for name, column in like.items()} | dict(options.types)
    asked = map(wanted.get, names), repeat(options.date_format)
    verdicts = map_columns(judge, names, cells.columns, *asked, rows=cells.num_rows)
    proven = [verdict.readings[0] for verdict in verdicts if verdict.proven]
    # A column that is written as in its model says nothing new about the others.
    conventions = {_convention(c) for c in proven if c.name not in like or _convention(c) != _convention(like[c.name])}
    columns, remarks = [], dict[tuple[str, str], list[str]]()
    for verdict, raw in zip(verdicts, cells.columns, strict=True):
        model = like.get(verdict.readings[0].name)
        column = _inherit(_choose(verdict, options, conventions, model), verdict, model, conventions)
        column = replace(column, is_index=_is_index(column.name, raw))
        columns.append(column)
        for remark in (verdict.remarks | _remarks(column, verdict, options)).items():
            remarks.setdefault(remark, []).append(column.name)
    return tuple(columns), [Notice(code, message, tuple(names)) for (code, message), names in remarks.items()]


def conform(cells: pa.Table, expected: Sequence[Column], options: ReadOptions) -> tuple[pa.Table, list[Notice]]:
    """The cells, with numbers and dates that are written in another way than `expected` turned into values."""
    texts = {name for name, kind in zip(cells.column_names, cells.schema.types, strict=True) if kind in _TEXTS}
    spelled = {column: cells[column.name] for column in expected if column.name in texts and column.type in SCALES}
    doubted = {c.type for c, raw in spelled.items() if not _fits(c, raw, options) and _may_differ(c, raw)}
    if not doubted:
        return cells, []
    # One column puts the others of its type in doubt, and any column of numbers may show the decimal mark.
    written = tuple(column for column, raw in spelled.items() if column.type in doubted and _may_differ(column, raw))
    like = tuple(dict.fromkeys([*written, *(c for c in spelled if c.type is ColumnType.NUMBER and c.type in doubted)]))
    found, _ = type_columns(cells.select([column.name for column in like]), replace(options, types={}, like=like))
    changed, places = [], {name: place for place, name in enumerate(cells.column_names)}
    for model, column in zip(written, found, strict=False):
        if (_convention(column), column.date_format) != (_convention(model), model.date_format):
            known = replace(column, null_words=model.null_words, spellings=model.spellings, scale=model.scale)
            values = as_values(known, cells[column.name])
            cells = cells.set_column(places[column.name], column.name, values)
            changed.append(column.name)
    message = "Numbers or dates are written in another way than in training, and were read as this file has them."
    return cells, [Notice("other_spelling", message, tuple(changed))] if changed else []


def as_values(column: Column, cells: Arrow) -> pa.Array:
    """Cells as natively typed values, which every column of this type reads alike."""
    if column.type in (ColumnType.CATEGORY, ColumnType.TEXT, ColumnType.IMAGE):
        positions, distinct = column.read_distinct(cells)
        return pa.array(distinct, pa.large_string()).take(pa.array(positions, mask=positions < 0))
    numbers = pa.array(column.read_numbers(cells), from_pandas=True)
    if column.type is ColumnType.DATETIME:
        return pc.round(pc.multiply(numbers, 1e6)).cast(pa.int64()).cast(pa.timestamp("us"))
    return numbers.cast(pa.bool_()) if column.type is ColumnType.BOOLEAN else numbers


def _fits(column: Column, cells: Arrow, options: ReadOptions) -> bool:
    """A quick sign that the cells say nothing against the column's own decimal mark or date order."""
    if column.type is ColumnType.NUMBER:
        return "," not in (column.decimal, options.decimal) and cast_numbers(cells, ".") is not None
    if column.date_order not in ("dmy", "mdy") or column.date_format or options.date_format:
        return False
    try:
        column.read_numbers(cells)
    except Invalid:
        return False
    return True


def _may_differ(column: Column, cells: Arrow) -> bool:
    if column.type is ColumnType.DATETIME:
        return holds(cells, r"^(\D|\d\d?\D|\d{5})")
    return column.decimal == "," or holds(cells, r",|^\D*[1-9]\d{0,2}(\.\d{3})+\D*$")


def _convention(column: Column) -> str | None:
    return column.decimal if column.type is ColumnType.NUMBER else column.date_order


def _choose(verdict: Verdict, options: ReadOptions, proven: set[str | None], model: Column | None) -> Column:
    """The first witness that speaks for exactly one of the readings decides."""
    first = verdict.readings[0]
    if len(verdict.readings) == 1:
        return first
    witnesses = [{options.decimal, options.date_format and order_of(options.date_format)}, proven]
    witnesses += [{_convention(model)}] if model else []
    if first.type is ColumnType.NUMBER:
        # Semicolons are what spreadsheets write where the comma is the decimal mark.
        witnesses += [] if options.delimiter == ";" else [{"."}]
    elif "." in verdict.example[:3]:
        witnesses += [{"dmy"}]
    for witness in witnesses:
        chosen = [reading for reading in verdict.readings if _convention(reading) in witness]
        if len(chosen) == 1:
            return chosen[0]
    start = f"Column {first.name!r} holds {quote(verdict.example)}"
    if first.type is ColumnType.NUMBER:
        code, option = "ambiguous_number", "decimal"
        message = f"{start}, whose mark could stand before decimals or thousands. Set decimal to '.' or ','."
    else:
        code, option = "ambiguous_date", "date_format"
        message = f"{start}, and no date shows which part is the day. Set date_format, such as %d/%m/%Y or %m/%d/%Y."
    raise Invalid.at(code, message, column=first.name, field=option)


def _inherit(column: Column, verdict: Verdict, model: Column | None, proven: set[str | None]) -> Column:
    """Where its own cells have no say, a column is read like its model, or else like the rest of the file."""
    silent = not verdict.proven and len(verdict.readings) == 1
    if model is None:
        commas = silent and column.type is ColumnType.NUMBER and proven & {".", ","} == {","}
        return replace(column, decimal=",") if commas else column
    if column.type not in SCALES:
        return model
    return model.with_words_of(column) if silent and not column.date_format else column.with_words_of(model)


def _is_index(name: str, cells: Arrow) -> bool:
    return name in INDEX_NAMES and pc.count_distinct(cells).as_py() > len(cells) / 2


def _remarks(column: Column, verdict: Verdict, options: ReadOptions) -> dict[str, str]:
    remarks = {}
    if column.is_index:
        remarks["index_column"] = "The unnamed first column is taken as a row index, and is not used as a feature."
    if column.date_order and not options.date_format:
        first = _ORDER_NAMES[column.date_order]
        remarks["date_order"] = f"Dates were read with the {first} first. Set date_format to read them otherwise."
    if column.type is ColumnType.NUMBER and not options.decimal:
        if column.decimal == "," and (verdict.proven or verdict.example):
            remarks["decimal_comma"] = "The comma was read as the decimal mark. Set decimal to read it otherwise."
        elif "," in verdict.example:
            remarks["thousands_comma"] = "Commas were read as thousands separators. Set decimal to ',' if they are not."
    return remarks
