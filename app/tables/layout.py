"""Where the table lies in a grid of cells: titles above it, its header, and blank rows, totals and notes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from statistics import median_high

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.arrays import Bools
from app.errors import Invalid
from app.notices import Notice
from app.tables.cells import NULL_WORDS, Arrow, is_text, quote, text_of, to_bools
from app.tables.columns import TRUTH
from app.tables.dates import parse_date
from app.tables.numerals import parse_number
from app.tables.subtotals import TOTAL_WORDS, find_sums

type Row = Sequence[str]

HEAD_ROWS = 60  # How many rows are looked at to find the header.
_MOST_COMPARED = 60  # And how many columns.
TOTAL = re.compile(rf"({TOTAL_WORDS})[: ]*", re.IGNORECASE)
_UNIT = re.compile(
    r"[(\[].*[)\]]|.{0,6}[°%µ²³^$€£].{0,6}|\w{1,5}/\w{1,5}|[kcmnMGh]?(m|g|s|l|L|W|Wh|V|A|Pa|Hz|N|J|B|bar|mol)"
    r"|(?i:(in|ft|mi|lb|oz|sec|min|h|hr|hour|day|week|month|year|yr)s?|deg ?[cf]?|[cfk]|usd|eur|gbp|chf|ppm|rpm|psi)"
)
_UNNAMED = "Unnamed: "
_MADE_UP = re.compile(r"column_([0-9]{1,9})")


@dataclass(frozen=True)
class Layout:
    names: list[str]  # Blank where the header has none.
    start: int  # The first row after the header.
    notices: list[Notice]


def find_layout(head: Sequence[Row], header_row: int | None, expected: Sequence[str]) -> Layout:
    """`head` is the top of the grid, as trimmed text. `expected` are names that the header should have."""
    if not any(map(any, head)):
        raise Invalid("empty_file", "The file is empty. Send a table with a header and at least one row.")
    if header_row:
        if header_row > len(head) or not any(head[header_row - 1]):
            message = f"Row {header_row} is blank or past the end, so it cannot be the header. Rows count from 1."
            raise Invalid.at("bad_option", message, field="header_row")
        return Layout(list(head[header_row - 1]), header_row, [])
    hits = [len(set(expected).intersection(row)) if header_row is None else 0 for row in head]
    named = max(hits) > len(expected) / 2
    top = hits.index(max(hits)) if named else _find_top(head)
    notices = []
    if any(map(any, head[:top])):
        message = f"The table starts in row {top + 1}; what is above was taken as a title. Set header_row otherwise."
        notices.append(Notice("title_rows", message))
    made_up = bool(expected) and all(map(_MADE_UP.fullmatch, expected))
    if named or (header_row is None and not made_up and _is_header(head[top], head[top + 1 :])):
        below = head[top + 1 :]
        units = bool(below) and (_is_rule(below[0]) or _are_units(below))
        if units:
            message = f"Row {top + 2} holds units, descriptions or a rule, and was left out. Set header_row to keep it."
            notices.append(Notice("units_row", message))
        return Layout(list(head[top]), top + 1 + units, notices)
    width = len(head[top]) if made_up else min(len(head[top]), max(map(extent, head[top:])))
    names = [f"column_{position}" for position in range(1, width + 1)]
    if made_up and len(expected) == len(names):  # The model's own columns, without the target.
        names = sorted(expected, key=lambda name: (len(name), name))
    names += [""] * (len(head[top]) - width)
    if header_row is None:
        message = "The file has no header, so columns are named by position. If its first row is one, set header_row."
        notices.append(Notice("no_header", message))
    return Layout(names, top, notices)


def tidy(cells: pa.Table, layout: Layout, keep_blank_rows: bool) -> tuple[pa.Table, list[Notice]]:
    """The rows under the header, named, without what is no part of the table."""
    named = [
        (name or f"{_UNNAMED}{position}", column)
        for position, (name, column) in enumerate(zip_longest(layout.names, cells.columns))
        if name or _filled(column).any()
    ]
    cells = pa.table([column for _, column in named], names=[name for name, _ in named])
    notices = list(layout.notices)
    if cells.num_columns < 2:  # With one column, a blank row is a missing value.
        return cells, notices
    if repeats := _repeated_headers(cells):
        notices.append(Notice("repeated_header", f"Rows that repeat the header were left out: {len(repeats):,}."))
        cells = cells.take(np.delete(np.arange(cells.num_rows), repeats))
    filled = _filled_rows(cells)
    end = _find_end(cells, filled)
    if left_out := [_first_text(_row(cells, row)) for row in (np.flatnonzero(filled[end:]) + end).tolist()]:
        message = f"Totals or notes under the table were left out: {', '.join(map(quote, left_out))}."
        notices.append(Notice("footer_rows", message))
        used = [not name.startswith(_UNNAMED) or _filled(cells[n][:end]).any() for n, (name, _) in enumerate(named)]
        cells = cells.select([position for position, is_used in enumerate(used) if is_used])
    cells, filled = (cells, filled) if keep_blank_rows and not left_out else (cells[:end], filled[:end])
    _refuse_second_table(cells, filled, layout.start)
    kept = filled | keep_blank_rows
    if blank := int((~kept).sum()):
        notices.append(Notice("blank_rows", f"Rows with no value at all were left out: {blank:,}."))
    if len(sums := find_sums(cells)):
        first = quote(_first_text(_row(cells, int(sums[0]))))
        notices.append(Notice("subtotal_rows", f"Rows that add up others were left out: {len(sums):,}, from {first}."))
        kept[sums] = False
    return cells if kept.all() else cells.filter(kept), notices


def extent(row: Row) -> int:
    """The position of the last cell that holds something."""
    return next((position for position in range(len(row), 0, -1) if row[position - 1]), 0)


def _find_top(head: Sequence[Row]) -> int:
    """The first row of the table. Titles are narrower than it, or set apart from its header by a blank row."""
    rows = [number for number, row in enumerate(head) if any(row) and not row[0].startswith("# ")]
    rows = rows or [number for number, row in enumerate(head) if any(row)]
    width = median_high(extent(head[number]) for number in rows[len(rows) // 2 :])
    top = next(number for number in rows if extent(head[number]) >= width)
    if _labels(head[top], head[top + 1 :]) <= 0:
        while top - 1 in rows and sum(map(bool, head[top - 1])) > 1:
            top -= 1
    for number in rows[1:10]:
        set_apart = number > top and not any(head[number - 1]) and extent(head[number]) >= width
        if set_apart and _labels(head[top], head[top + 1 : number]) <= 0 < _labels(head[number], head[number + 1 :]):
            return top if any(map(_is_value, head[number])) else number
    return top


def _is_header(row: Row, below: Sequence[Row]) -> bool:
    labels = _labels(row, below)
    if labels > 0 or not any(map(any, below)):
        return labels > 0 or not all(_is_value(cell) for cell in row if cell)
    if labels < 0:
        return _counts_columns(row, below)
    repeated = sum(bool(cell) and cell in column for cell, column in _columns(row, below))
    return repeated < len(row) / 2 or row in below


def _labels(row: Row, below: Sequence[Row]) -> int:
    """Above 0 if words in the row head columns of numbers or dates; below 0 if the row only continues them."""
    words = values = 0
    for cell, column in _columns(row, below):
        known = [text for text in column if not _is_null(text)]
        if not _is_null(cell) and sum(map(_is_value, known)) > 0.7 * len(known):
            # "y" and "t" are names far more often than they are values.
            is_value = _is_value(cell) and (len(cell) > 1 or not cell.isalpha())
            words, values = words + (not is_value), values + is_value
    return words or -values


def _is_rule(row: Row) -> bool:
    """The dashes that SQL shells and Markdown draw under a header, or that stand for "no unit"."""
    return any(("-" if len(row) > 1 else "---") in cell for cell in row) and not "".join(row).strip("-+:")


def _are_units(rows: Sequence[Row]) -> bool:
    """Whether the first row is a second header: it has no value, and units or descriptions above those of the rest."""
    if len(rows) < 2 or len(rows[0]) < 2 or any(map(_is_value, filter(lambda cell: len(cell) > 1, rows[0]))):
        return False
    words = []
    for cell, column in _columns(rows[0], rows[1:]):
        known = [text for text in column if not _is_null(text)]
        if not _is_null(cell) and known and all(map(_is_value, known)):
            words.append(cell)
    if any(word.isdigit() or word in TRUTH for word in words):
        return False
    units = sum(bool(_UNIT.fullmatch(word)) for word in words)
    alone = len(words) == sum(not _is_null(cell) for cell in rows[0])
    return (2 * units >= len(words) and units >= 2 - alone) or len(set(words)) == len(words) >= 3


def _counts_columns(row: Row, below: Sequence[Row]) -> bool:
    """Whether numbers in the row are names: 0, 1, 2 as pandas writes them, or years over other values."""
    if [cell for cell in row if cell] == [str(number) for number in range(max(3, sum(map(bool, row))))]:
        return True
    headed = [(cell, column) for cell, column in _columns(row, below) if _is_value(cell)]
    years = all(_is_year(cell) and not all(map(_is_year, filter(None, column))) for cell, column in headed)
    return len(headed) > 1 and years and len({(b[0] > a[0]) - (b[0] < a[0]) for a, b in pairwise(headed)}) == 1


def _columns(row: Row, below: Sequence[Row]) -> list[tuple[str, list[str]]]:
    return [(cell, [r[n] for r in below[:20] if n < len(r)]) for n, cell in enumerate(row[:_MOST_COMPARED])]


def _is_null(text: str) -> bool:
    return text_of(text) is None or text.lower() in NULL_WORDS


def _is_year(text: str) -> bool:
    return bool(re.match(r"(19|20)\d\d($|-)", text))


def _is_value(text: str) -> bool:
    if not any(map(str.isdigit, text)):
        return text.lower() in TRUTH
    is_number = any(parse_number(text, mark) is not None for mark in ".,")
    return is_number or any(parse_date(text, order) is not None for order in ("dmy", "mdy"))


def _filled(column: Arrow) -> Bools:
    return to_bools(pc.match_substring_regex(column, r"\S") if is_text(column) else column.is_valid())


def _filled_rows(cells: pa.Table) -> Bools:
    filled = np.zeros(cells.num_rows, np.bool_)
    for column in cells.itercolumns():
        filled |= _filled(column)
        if filled.all():
            break
    return filled


def _repeated_headers(cells: pa.Table) -> list[int]:
    """Files that were joined end to end leave their headers among the rows, perhaps after a byte order mark."""
    rows = None
    for name, column in zip(cells.column_names, cells.columns, strict=True):
        if name.startswith(_UNNAMED):
            continue
        if not is_text(column) or (rows is not None and not len(rows)):
            return []
        texts = column if rows is None else column.take(rows)
        same = np.flatnonzero(to_bools(pc.equal(pc.utf8_trim(texts, ' "\ufeff'), name)))
        rows = same if rows is None else rows[same]
    return [] if rows is None or len(rows) == cells.num_rows else rows.tolist()


def _refuse_second_table(cells: pa.Table, filled: Bools, start: int) -> None:
    """Its header follows a blank row, and perhaps a title, and has different words where the first has values."""
    gaps = np.flatnonzero(filled[:-1] & ~filled[1:])[:10].tolist()
    narrow = cells.select(range(min(cells.num_columns, _MOST_COMPARED))) if gaps else cells
    for gap in gaps:
        above = [_row(narrow, row) for row in range(max(gap - 5, 0), gap + 1)]
        for row in (np.flatnonzero(filled[gap + 1 : gap + HEAD_ROWS])[:2] + gap + 1).tolist():
            words = [text for text in _row(narrow, row) if not _is_null(text)]
            named = len(set(words)) == len(words) > 1 and not any(len(word) > 1 and _is_value(word) for word in words)
            follows = row + 1 < len(filled) and any(map(_is_value, _row(narrow, row + 1)))
            if named and follows and _labels(_row(narrow, row), above) >= min(2, len(words) - 1):
                message = (
                    f"A second table seems to start near row {start + row + 1}, with the header {quote(words[0])}, "
                    f"{quote(words[1])}. Send one table at a time; or, if it is all one, delete the blank row above."
                )
                raise Invalid("second_table", message)


def _find_end(cells: pa.Table, filled: Bools) -> int:
    """The row after the table's last. Notes are lone cells after a blank row; a total is so labelled, once."""
    rows = np.flatnonzero(filled)[-HEAD_ROWS:].tolist()
    names, notes = cells.column_names, 0
    for count, row in enumerate(reversed(rows[1:]), 1):
        first, *others = texts = _row(cells, row)
        aside = not any(text and not name.startswith(_UNNAMED) for name, text in zip(names, texts, strict=True))
        if not aside and (any(others) or _is_value(first)):
            break
        if not filled[row - 1] and (aside or " " in first):
            notes = count
    rows = rows[: len(rows) - notes]
    while len(rows) > 1 and _is_total(cells, rows[-1]):
        rows.pop()
    return rows[-1] + 1 if rows else 0


def _is_total(cells: pa.Table, row: int) -> bool:
    texts = _row(cells, row)
    label = _first_text(texts)
    if not TOTAL.fullmatch(label) or sum(not (_is_null(t) or _is_value(t)) for t in texts) > 1:
        return False
    return bool(pc.sum(pc.equal(pc.utf8_trim_whitespace(cells[texts.index(label)]), label)).as_py() == 1)


def _row(cells: pa.Table, row: int) -> list[str]:
    return [text_of(column[row].as_py()) or "" for column in cells.itercolumns()]


def _first_text(texts: Row) -> str:
    return next(filter(None, texts), "")
