"""Which type a column has: one table of rules, each judging all of the column's distinct cells."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.arrays import Floats, Ints
from app.errors import Invalid
from app.tables.cells import (
    BLANKS,
    LARGEST_EXACT,
    NULL_WORDS,
    Arrow,
    encode,
    holds,
    is_numeric,
    is_text,
    quote,
    text_of,
    to_bools,
    to_floats,
)
from app.tables.columns import BOOLEAN_PAIRS, FRACTION, TRUTH, WHOLE, Column, ColumnType, refusal
from app.tables.dates import ORDERS, by_format, order_of, parse_dates
from app.tables.images import holds_image
from app.tables.numerals import LARGEST, SYMBOLS, cast_numbers, parse_number, parse_numbers

MOST_STRAYS = 100  # Distinct cells of another kind that a column of numbers or dates may have.
MOST_SPELLINGS = 200
SAMPLE = 1000
_WORDY = r"\S\s+\S+\s+\S|[\p{Han}\p{Hiragana}\p{Thai}]{8}"
_INFINITY = re.compile(r"[-+]?(inf|infinity|∞)")


@dataclass(frozen=True)
class Evidence:
    """A column's cells, and what the caller has said about it."""

    name: str
    cells: Arrow
    wanted: ColumnType | None
    date_format: str | None
    texts: pa.Array  # The cells that are not blank, in order of appearance; each once, unless few repeat.
    counts: Ints


@dataclass(frozen=True)
class Verdict:
    """The readings that fit a column: several, if its cells leave the decimal mark or the date order open."""

    readings: tuple[Column, ...]
    proven: bool = False  # The cells rule out every other decimal mark or date order.
    example: str = ""  # A cell on which the readings differ.
    remarks: dict[str, str] = field(default_factory=dict)  # Notices, by code.


def judge(name: str, cells: Arrow, wanted: ColumnType | None, date_format: str | None) -> Verdict:
    may_be_plain = wanted in (None, ColumnType.NUMBER) and not date_format
    if may_be_plain and (plain := _plain_numbers(name, cells)):
        return plain
    evidence = Evidence(name, cells, wanted, date_format, *_tally(cells))
    rules = [RULES[evidence.wanted]] if evidence.wanted else RULES.values()
    verdict = next(filter(None, (rule(evidence) for rule in rules)), None)
    if verdict is None:
        column = Column(evidence.name, evidence.wanted or ColumnType.CATEGORY)
        column.read_distinct(evidence.cells)  # Names the cells that do not fit the type that was asked for.
        return Verdict((column,))
    return verdict


def _tally(cells: Arrow) -> tuple[pa.Array, Ints]:
    top = cells[: 10 * SAMPLE]
    if is_text(cells) and len(cells) > len(top) and pc.count_distinct(top).as_py() > 0.9 * len(top):
        # Ids, times and free text: pooling them would cost more than it saves.
        texts, counts = cells.cast(pa.large_string()), np.ones(len(cells), np.int64)
        texts = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    else:
        positions, texts = encode(cells)
        counts = np.bincount(positions + 1, minlength=len(texts) + 1)[1:]
    if not is_text(texts):
        texts = pa.array(map(text_of, texts.to_pylist()), pa.string())
    texts = pc.utf8_trim_whitespace(texts)
    filled = ~to_bools(pc.is_in(texts, pa.array([*BLANKS, None], texts.type)))
    return (texts, counts) if filled.all() else (texts.filter(filled), counts[filled])


def _as_image(evidence: Evidence) -> Verdict | None:
    """Later, each is opened, and a broken one is named."""
    first = [text for text in evidence.texts[:3].to_pylist() if text.lower() not in NULL_WORDS]
    if evidence.wanted or (first and all(map(holds_image, first))):
        return Verdict((Column(evidence.name, ColumnType.IMAGE),))
    return None


def _as_boolean(evidence: Evidence) -> Verdict | None:
    if len(evidence.texts) > 50:
        return None
    spelled = [text for text in _commonest(evidence) if text.lower() not in NULL_WORDS]
    words = {text.lower() for text in spelled}
    strays = words - TRUTH.keys()
    pairs = [pair for pair in BOOLEAN_PAIRS[:-1] if words.intersection(pair)]
    # A lone letter or "on" is as likely a grade, a sex or a state.
    certain = words & {"true", "false", "yes", "no"} or any(words == set(pair) for pair in pairs)
    if not pairs or strays or not (evidence.wanted or certain):
        return None
    pair = next(pair for text in spelled for pair in pairs if text.lower() in pair)
    own = next(text for text in spelled if text.lower() in pair)
    styled = str.upper if own.isupper() else str.title if own.istitle() else str.lower
    spellings = tuple(next((text for text in spelled if text.lower() == word), styled(word)) for word in pair)
    return Verdict((Column(evidence.name, ColumnType.BOOLEAN, spellings=() if "true" in pair else spellings),))


def _as_number(evidence: Evidence) -> Verdict | None:
    column = Column(evidence.name, ColumnType.NUMBER)
    texts = evidence.texts
    if not evidence.wanted and evidence.date_format and _all_dates(evidence):
        return None
    if all(_fails_early(evidence, replace(column, decimal=mark)) for mark in ".,"):
        return None
    marked = is_text(evidence.cells) and holds(texts, "[.,]")
    fits = {mark: _fit(evidence, replace(column, decimal=mark), _quick_numbers) for mark in (".," if marked else ".")}
    verdict = _best(evidence, fits.values())
    if verdict is None or (not evidence.wanted and _are_codes(texts)):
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


def _as_datetime(evidence: Evidence) -> Verdict | None:
    texts, pattern = evidence.texts, evidence.date_format
    column = Column(evidence.name, ColumnType.DATETIME)
    if pattern and any(by_format(text, pattern) for text in texts[:20].to_pylist()):
        columns = [replace(column, date_format=pattern, date_order=order_of(pattern))]
    elif all(_fails_early(evidence, replace(column, date_order=order)) for order in ORDERS):
        return None
    elif holds(texts, r"^(\w+,? )?\d\d?[-/.]\d\d?[-/.]\d\d"):
        year_may_lead = holds(texts, r"^\d\d-\d\d-\d\d(\D|$)")
        columns = [replace(column, date_order=order) for order in ORDERS[: 2 + year_may_lead]]
    else:
        columns = [column]
    if not evidence.wanted and not columns[0].date_format and not holds(texts, r"\D"):
        return None
    verdict = _best(evidence, [_fit(evidence, each, _quick_dates) for each in columns])
    if verdict and holds(texts, r":\d\d|\dT\d"):
        return replace(verdict, readings=tuple(replace(reading, has_time=True) for reading in verdict.readings))
    return verdict


def _as_text(evidence: Evidence) -> Verdict | None:
    """Free text is mostly distinct, and has several words or is long in a script without spaces."""
    texts = evidence.texts
    varied = len(texts) > min(evidence.counts.sum() / 2, 1000) and len(texts) >= 10
    spread = texts.take(np.arange(0, len(texts), len(texts) // SAMPLE + 1))
    if evidence.wanted or (varied and to_bools(pc.match_substring_regex(spread, _WORDY)).mean() >= 0.5):
        return Verdict((Column(evidence.name, ColumnType.TEXT),))
    return None


def _as_category(evidence: Evidence) -> Verdict | None:
    column = Column(evidence.name, ColumnType.CATEGORY)
    if _are_numeric_keys(evidence.texts):
        return Verdict((replace(column, numeric_keys=True),))
    remarks = {}
    if not evidence.wanted and len(evidence.texts) > MOST_STRAYS:
        numeric = ~np.isnan(parse_numbers(evidence.texts[:SAMPLE], "."))
        if 0.9 < numeric.mean() < 1:
            example = quote(evidence.texts[int(numeric.argmin())].as_py())
            remarks["mostly_numbers"] = f"Read as categories, since many cells, such as {example}, are not numbers."
    if len(evidence.texts) > MOST_SPELLINGS:
        return Verdict((column,), remarks=remarks)
    variants: dict[str, list[str]] = {}
    for key in dict.fromkeys(str(column.read_cell(text)) for text in _commonest(evidence)):
        variants.setdefault(key.casefold(), []).append(key)
    # Case alone tells apart short codes (a and A, Aa and AA), but not words.
    clash = next((keys for keys in variants.values() if len(keys) > 1 and _is_word(keys[0])), None)
    merge = clash and not evidence.wanted
    if clash and merge:
        remarks["case_merged"] = (
            f"Labels that differ only in case, such as {quote(clash[0])} and {quote(clash[1])}, were merged. "
            "Set the column's type to category to keep them apart."
        )
    spellings = tuple(sorted(keys[0] for keys in variants.values() if merge or len(keys) == 1))
    return Verdict((replace(column, spellings=spellings),), remarks=remarks)


RULES: dict[ColumnType, Callable[[Evidence], Verdict | None]] = {
    ColumnType.IMAGE: _as_image,
    ColumnType.BOOLEAN: _as_boolean,
    ColumnType.NUMBER: _as_number,
    ColumnType.DATETIME: _as_datetime,
    ColumnType.TEXT: _as_text,
    ColumnType.CATEGORY: _as_category,
}


def _plain_numbers(name: str, cells: Arrow) -> Verdict | None:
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


def _fails_early(evidence: Evidence, column: Column) -> bool:
    """Whether the top of a long column already rules out a reading."""
    first = set(evidence.texts[: 2 * MOST_STRAYS].to_pylist()) if len(evidence.texts) > SAMPLE else ()
    return sum(refusal(column.read_cell, text) is not None for text in first) > MOST_STRAYS


def _fit(evidence: Evidence, column: Column, quick: Callable[[Column, pa.Array], Floats]) -> _Fit | None:
    """How a reading fares on the cells; None if it fails on too many."""
    if _fails_early(evidence, column):
        return None
    values = quick(column, evidence.texts)
    rest = np.flatnonzero(np.isnan(values))
    positions, texts = encode(evidence.texts.take(rest))
    counts, read = np.bincount(positions, evidence.counts[rest]), np.full(len(texts), np.nan)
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


def _best(evidence: Evidence, candidates: Iterable[_Fit | None]) -> Verdict | None:
    """The readings with the fewest strays, if those are few enough to be taken as missing."""
    tried = list(candidates)
    fits = [fit for fit in tried if fit]
    if not fits:
        return None
    best = min(fits, key=lambda fit: len(fit.strays))
    tolerated = evidence.wanted and 2 * sum(best.strays.values()) < evidence.counts.sum()
    if not (tolerated or _are_few(evidence, best)):
        return None
    fits = [fit for fit in fits if fit.strays == best.strays]
    null_words = tuple(sorted({text.lower() for text in best.strays}))
    remarks = {}
    if best.strays:
        row = pc.index(pc.utf8_trim_whitespace(evidence.cells.cast(pa.string())), next(iter(best.strays))).as_py()
        cells = ", ".join(map(quote, list(best.strays)[:5]))
        remarks["stray_cells"] = (
            f"{sum(best.strays.values()):,} of the cells in {evidence.name!r} could not be read as a "
            f"{best.column.type} and count as missing: {cells}{f' (first in row {row})' if row >= 0 else ''}. "
            "Correct them, or set the column's type to category."
        )
    differing = np.flatnonzero(np.ptp([fit.values for fit in fits], axis=0) > 0)
    readings = tuple(replace(fit.column, null_words=null_words) for fit in fits)
    if len(differing):
        return Verdict(readings, example=evidence.texts[int(differing[0])].as_py(), remarks=remarks)
    if len(readings) > 1:
        return Verdict((replace(readings[0], date_order=None),), remarks=remarks)
    return Verdict(readings, proven=len(tried) > 1, remarks=remarks)


def _are_few(evidence: Evidence, fit: _Fit) -> bool:
    """Whether the strays are slips, rather than levels such as the `4+` after 1, 2 and 3."""
    values = int((~np.isnan(fit.values)).sum())
    strays = {text: count for text, count in fit.strays.items() if not _is_too_large(text)}
    if not values:
        return not (fit.strays if evidence.wanted else len(fit.values))
    cells = sum(strays.values())
    return cells <= int(evidence.counts.sum()) / 100 or values > 20 * len(strays) or (cells == 1 and values >= 4)


def _is_too_large(text: str) -> bool:
    return bool(_INFINITY.fullmatch(text.lower())) or abs(parse_number(text, ".") or 0) > LARGEST


def _are_codes(texts: pa.Array) -> bool:
    """Whether reading these as numbers would lose a leading zero or a digit."""
    long = texts.filter(pc.match_substring_regex(texts, r"^-?\d{16,}$")).to_pylist()
    inexact = any(len(text) > 20 or abs(int(text)) > LARGEST_EXACT for text in long)
    return holds(texts, r"^0\d+$") or (inexact and not holds(texts, r"\.\d*[1-9]|\de[-+]"))


def _are_numeric_keys(texts: pa.Array) -> bool:
    """Whether all are plain numbers, no two of them equal but spelled apart, as are versions 1.1 and 1.10."""
    if len(texts) > SAMPLE and not holds(texts[:SAMPLE], r"^-?[\d.]+$"):
        return False
    plain = pc.match_substring_regex(texts, f"^({WHOLE.pattern}|{FRACTION.pattern})$")
    others = pc.unique(texts.filter(pc.invert(plain)))
    if len(others) > len(NULL_WORDS) or not pc.any(plain).as_py():
        return False
    if {*pc.utf8_lower(others).to_pylist()} - NULL_WORDS:
        return False
    fractions = pc.unique(texts.filter(pc.and_(plain, pc.match_substring_regex(texts, r"\.\d*[1-9]"))))
    return len(np.unique(to_floats(fractions))) == len(fractions)


def _all_dates(evidence: Evidence) -> bool:
    texts = [text for text in evidence.texts[:SAMPLE].to_pylist() if text.lower() not in NULL_WORDS]
    return bool(texts) and all(len(text) >= 6 and by_format(text, evidence.date_format or "") for text in texts)


def _commonest(evidence: Evidence) -> list[str]:
    texts: list[str] = evidence.texts.take(np.argsort(-evidence.counts, kind="stable")).to_pylist()
    return texts


def _is_word(text: str) -> bool:
    return sum(map(str.isalpha, text)) >= 3
