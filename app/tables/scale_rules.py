"""The rules for numbers and dates, which try each decimal mark or date order and allow a few stray cells."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.arrays import Floats
from app.errors import Invalid
from app.tables.cells import (
    LARGEST_EXACT,
    NULL_WORDS,
    Arrow,
    encode,
    holds,
    is_numeric,
    is_text,
    quote,
    to_bools,
)
from app.tables.columns import Column, ColumnType, refusal
from app.tables.dates import ORDERS, by_format, order_of, parse_dates
from app.tables.numerals import LARGEST, SYMBOLS, cast_numbers, parse_bound, parse_number, parse_numbers
from app.tables.verdicts import MOST_STRAYS, SAMPLE, Clues, Verdict

_INFINITY = re.compile(r"[-+]?(inf|infinity|∞)")


def plain_numbers(name: str, cells: Arrow) -> Verdict | None:
    """The verdict on the commonest columns, reached without counting cells; None if the rules must be asked."""
    if not (is_text(cells) or is_numeric(cells)):
        return None
    mark = "," if is_text(cells) and holds(cells[:SAMPLE], ",") else "."
    numbers = cast_numbers(cells, mark)
    if numbers is None or (np.abs(numbers) >= (LARGEST if pa.types.is_floating(cells.type) else LARGEST_EXACT)).any():
        return None
    column = Column(name, ColumnType.NUMBER, mark)
    if not is_text(cells):
        return Verdict((column,))
    if holds(cells, "^0[0-9]+$"):
        return None
    # A mark that may yet be a thousands separator is left to the rules.
    proven = holds(cells[:SAMPLE], rf"[{mark}](\d{{0,2}}|\d{{4,}})$|^-?0[{mark}]")
    return Verdict((column,), proven) if proven or not pc.any(pc.match_substring(cells, mark)).as_py() else None


def as_number(clues: Clues) -> Verdict | None:
    column = Column(clues.name, ColumnType.NUMBER)
    texts = clues.texts
    if not clues.wanted and clues.date_format and _all_dates(clues):
        return None
    if all(_fails_early(clues, replace(column, decimal=mark)) for mark in ".,"):
        return None
    marked = is_text(clues.cells) and holds(texts, "[.,]")
    fits = {mark: _fit(clues, replace(column, decimal=mark), _quick_numbers) for mark in (".," if marked else ".")}
    verdict = _best(clues, fits.values())
    if verdict is None or (not clues.wanted and _are_codes(texts)):
        return None
    if holds(texts[:SAMPLE], f"[{SYMBOLS}]"):
        _refuse_shares_beside_percents(verdict.readings[0], texts)
        verdict.remarks["number_signs"] = "Currency and percent signs were dropped: $5 and 5% are both read as 5."
    return verdict


def _refuse_shares_beside_percents(column: Column, texts: pa.Array) -> None:
    """A bare 5 beside 7% lacks only its sign, but 0.05 may be 5% as well as 0.05%."""
    signed = to_bools(pc.match_substring(texts, "%"))
    if signed.all() or not signed.any():
        return
    sizes = np.nan_to_num(np.abs(column.read_numbers(texts)))
    if 0 < sizes[~signed].max() < 1 < np.median(sizes[signed]):
        bare, percent = (quote(texts[int((sizes * side).argmax())].as_py()) for side in (~signed, signed))
        message = f"Column {column.name!r} has {bare} beside {percent}. Write all its cells as shares, or all with %."
        raise Invalid.at("ambiguous_percent", message, column=column.name)


def as_datetime(clues: Clues) -> Verdict | None:
    texts, pattern = clues.texts, clues.date_format
    column = Column(clues.name, ColumnType.DATETIME)
    if pattern and any(by_format(text, pattern) for text in texts[:20].to_pylist()):
        columns = [replace(column, date_format=pattern, date_order=order_of(pattern))]
    elif all(_fails_early(clues, replace(column, date_order=order)) for order in ORDERS):
        return None
    elif holds(texts, r"^(\w+,? )?\d\d?[-/.]\d\d?[-/.]\d\d"):
        year_may_lead = holds(texts, r"^\d\d-\d\d-\d\d(\D|$)")
        columns = [replace(column, date_order=order) for order in ORDERS[: 2 + year_may_lead]]
    else:
        columns = [column]
    if not clues.wanted and not columns[0].date_format and not holds(texts, r"\D"):
        return None
    verdict = _best(clues, [_fit(clues, each, _quick_dates) for each in columns])
    if verdict and holds(texts, r":\d\d|\dT\d"):
        return replace(verdict, readings=tuple(replace(reading, has_time=True) for reading in verdict.readings))
    return verdict


@dataclass(frozen=True)
class _Fit:
    column: Column
    values: Floats  # One for each of the texts.
    strays: dict[str, int]  # Cells that cannot be read, and how often each occurs.


def _quick_numbers(column: Column, texts: pa.Array) -> Floats:
    numbers = parse_numbers(texts, column.decimal)
    return np.where(np.abs(numbers) <= LARGEST, numbers, np.nan)


def _quick_dates(column: Column, texts: pa.Array) -> Floats:
    return np.full(len(texts), np.nan) if column.date_format else parse_dates(texts, column.date_order)


def _fails_early(clues: Clues, column: Column) -> bool:
    """Whether the top of a long column already rules out a reading."""
    first = set(clues.texts[: 2 * MOST_STRAYS].to_pylist()) if len(clues.texts) > SAMPLE else ()
    return sum(refusal(column.read_cell, text) is not None for text in first) > MOST_STRAYS


def _fit(clues: Clues, column: Column, quick: Callable[[Column, pa.Array], Floats]) -> _Fit | None:
    """How a reading fares on the cells; None if it fails on too many."""
    if _fails_early(clues, column):
        return None
    values = quick(column, clues.texts)
    rest = np.flatnonzero(np.isnan(values))
    positions, texts = encode(clues.texts.take(rest))
    counts, read = np.bincount(positions, clues.counts[rest]), np.full(len(texts), np.nan)
    strays: dict[str, int] = {}
    for position, text in enumerate(texts.to_pylist()):
        try:
            read[position] = column.read_cell(text)
        except ValueError:
            strays[text] = int(counts[position])
            if len(strays) > MOST_STRAYS:
                return None
    values[rest] = read[positions]
    return _Fit(column, values, strays)


def _best(clues: Clues, candidates: Iterable[_Fit | None]) -> Verdict | None:
    """The readings with the fewest strays, if those are few enough to be taken as missing."""
    tried = list(candidates)
    fits = [fit for fit in tried if fit]
    if not fits:
        return None
    best = min(fits, key=lambda fit: len(fit.strays))
    tolerated = clues.wanted and 2 * sum(best.strays.values()) < clues.counts.sum()
    if not (tolerated or _are_few(clues, best)):
        return None
    fits = [fit for fit in fits if fit.strays == best.strays]
    bounds = tuple(sorted(text for text in best.strays if _is_bound(text, best.column)))
    strays = {text: count for text, count in best.strays.items() if text not in bounds}
    null_words = tuple(sorted({text.lower() for text in strays}))
    remarks = _remarks(clues, best.column, strays, bounds)
    differing = np.flatnonzero(np.ptp([fit.values for fit in fits], axis=0) > 0)
    readings = tuple(replace(fit.column, null_words=null_words, spellings=bounds) for fit in fits)
    if len(differing):
        return Verdict(readings, example=clues.texts[int(differing[0])].as_py(), remarks=remarks)
    if len(readings) > 1:
        return Verdict((replace(readings[0], date_order=None),), remarks=remarks)
    return Verdict(readings, proven=len(tried) > 1, remarks=remarks)


def _is_bound(text: str, column: Column) -> bool:
    """As gaps, such cells would lose just the smallest and the largest values, and make the two alike."""
    return column.type is ColumnType.NUMBER and parse_bound(text, column.decimal) is not None


def _remarks(clues: Clues, column: Column, strays: dict[str, int], bounds: tuple[str, ...]) -> dict[str, str]:
    remarks = {}
    if strays:
        row = pc.index(pc.utf8_trim_whitespace(clues.cells.cast(pa.string())), next(iter(strays))).as_py()
        cells = ", ".join(map(quote, list(strays)[:5]))
        remarks["stray_cells"] = (
            f"{sum(strays.values()):,} of the cells in {clues.name!r} could not be read as a "
            f"{column.type} and count as missing: {cells}{f' (first in row {row})' if row >= 0 else ''}. "
            "Correct them, or set the column's type to category."
        )
    if bounds:
        remarks["bound_cells"] = f"Bounds were read as the number that they name: {', '.join(map(quote, bounds[:5]))}."
    return remarks


def _are_few(clues: Clues, fit: _Fit) -> bool:
    """Whether the strays are slips, rather than levels such as the `4+` after 1, 2 and 3."""
    values = int((~np.isnan(fit.values)).sum())
    strays = {text: count for text, count in fit.strays.items() if not _is_too_large(text)}
    if not values:
        return not (fit.strays if clues.wanted else len(fit.values))
    cells = sum(strays.values())
    return cells <= int(clues.counts.sum()) / 100 or values > 20 * len(strays) or (cells == 1 and values >= 4)


def _is_too_large(text: str) -> bool:
    return bool(_INFINITY.fullmatch(text.lower())) or abs(parse_number(text, ".") or 0) > LARGEST


def _are_codes(texts: pa.Array) -> bool:
    """Whether reading these as numbers would lose a leading zero or a digit."""
    long = texts.filter(pc.match_substring_regex(texts, r"^-?\d{16,}$")).to_pylist()
    inexact = any(len(text) > 20 or abs(int(text)) > LARGEST_EXACT for text in long)
    return holds(texts, r"^0\d+$") or (inexact and not holds(texts, r"\.\d*[1-9]|\de[-+]"))


def _all_dates(clues: Clues) -> bool:
    texts = [text for text in clues.texts[:SAMPLE].to_pylist() if text.lower() not in NULL_WORDS]
    return bool(texts) and all(len(text) >= 6 and by_format(text, clues.date_format or "") for text in texts)
