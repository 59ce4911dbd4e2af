"""Which type a column has: one table of rules, each judging all of the column's distinct cells."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.arrays import Ints
from app.tables.cells import (
    BLANKS,
    NULL_WORDS,
    Arrow,
    encode,
    holds,
    is_text,
    quote,
    text_of,
    to_bools,
    to_floats,
)
from app.tables.columns import BOOLEAN_PAIRS, FRACTION, TRUTH, WHOLE, Column, ColumnType
from app.tables.images import holds_image
from app.tables.numerals import parse_numbers
from app.tables.scale_rules import as_datetime, as_number, plain_numbers
from app.tables.verdicts import MOST_STRAYS, SAMPLE, Clues, Verdict

MOST_SPELLINGS = 200
_WORDY = r"\S\s+\S+\s+\S|[\p{Han}\p{Hiragana}\p{Thai}]{8}"


def judge(name: str, cells: Arrow, wanted: ColumnType | None, date_format: str | None) -> Verdict:
    may_be_plain = wanted in (None, ColumnType.NUMBER) and not date_format
    if may_be_plain and (plain := plain_numbers(name, cells)):
        return plain
    clues = Clues(name, cells, wanted, date_format, *_tally(cells))
    rules = [RULES[clues.wanted]] if clues.wanted else RULES.values()
    verdict = next(filter(None, (rule(clues) for rule in rules)), None)
    if verdict is None:
        column = Column(clues.name, clues.wanted or ColumnType.CATEGORY)
        column.read_distinct(clues.cells)  # Names the cells that do not fit the type that was asked for.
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


def _as_image(clues: Clues) -> Verdict | None:
    """Later, each is opened, and a broken one is named."""
    first = [text for text in clues.texts[:3].to_pylist() if text.lower() not in NULL_WORDS]
    if clues.wanted or (first and all(map(holds_image, first))):
        return Verdict((Column(clues.name, ColumnType.IMAGE),))
    return None


def _as_boolean(clues: Clues) -> Verdict | None:
    if len(clues.texts) > 50:
        return None
    spelled = [text for text in _commonest(clues) if text.lower() not in NULL_WORDS]
    words = {text.lower() for text in spelled}
    strays = words - TRUTH.keys()
    pairs = [pair for pair in BOOLEAN_PAIRS[:-1] if words.intersection(pair)]
    # A lone letter or "on" is as likely a grade, a sex or a state.
    certain = words & {"true", "false", "yes", "no"} or any(words == set(pair) for pair in pairs)
    if not pairs or strays or not (clues.wanted or certain):
        return None
    pair = next(pair for text in spelled for pair in pairs if text.lower() in pair)
    own = next(text for text in spelled if text.lower() in pair)
    styled = str.upper if own.isupper() else str.title if own.istitle() else str.lower
    spellings = tuple(next((text for text in spelled if text.lower() == word), styled(word)) for word in pair)
    return Verdict((Column(clues.name, ColumnType.BOOLEAN, spellings=() if "true" in pair else spellings),))


def _as_text(clues: Clues) -> Verdict | None:
    """Free text is mostly distinct, and has several words or is long in a script without spaces."""
    texts = clues.texts
    varied = len(texts) > min(clues.counts.sum() / 2, 1000) and len(texts) >= 10
    spread = texts.take(np.arange(0, len(texts), len(texts) // SAMPLE + 1))
    if clues.wanted or (varied and to_bools(pc.match_substring_regex(spread, _WORDY)).mean() >= 0.5):
        return Verdict((Column(clues.name, ColumnType.TEXT),))
    return None


def _as_category(clues: Clues) -> Verdict | None:
    column = Column(clues.name, ColumnType.CATEGORY)
    if _are_numeric_keys(clues.texts):
        return Verdict((replace(column, numeric_keys=True),))
    remarks = {}
    if not clues.wanted and len(clues.texts) > MOST_STRAYS:
        numeric = ~np.isnan(parse_numbers(clues.texts[:SAMPLE], "."))
        if 0.9 < numeric.mean() < 1:
            example = quote(clues.texts[int(numeric.argmin())].as_py())
            remarks["mostly_numbers"] = f"Read as categories, since many cells, such as {example}, are not numbers."
    if len(clues.texts) > MOST_SPELLINGS:
        return Verdict((column,), remarks=remarks)
    variants: dict[str, list[str]] = {}
    for key in dict.fromkeys(str(column.read_cell(text)) for text in _commonest(clues)):
        variants.setdefault(key.casefold(), []).append(key)
    # Case alone tells apart short codes (a and A, Aa and AA), but not words.
    clash = next((keys for keys in variants.values() if len(keys) > 1 and _is_word(keys[0])), None)
    merge = clash and not clues.wanted
    if clash and merge:
        remarks["case_merged"] = (
            f"Labels that differ only in case, such as {quote(clash[0])} and {quote(clash[1])}, were merged. "
            "Set the column's type to category to keep them apart."
        )
    spellings = tuple(sorted(keys[0] for keys in variants.values() if merge or len(keys) == 1))
    return Verdict((replace(column, spellings=spellings),), remarks=remarks)


RULES: dict[ColumnType, Callable[[Clues], Verdict | None]] = {
    ColumnType.IMAGE: _as_image,
    ColumnType.BOOLEAN: _as_boolean,
    ColumnType.NUMBER: as_number,
    ColumnType.DATETIME: as_datetime,
    ColumnType.TEXT: _as_text,
    ColumnType.CATEGORY: _as_category,
}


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


def _commonest(clues: Clues) -> list[str]:
    texts: list[str] = clues.texts.take(np.argsort(-clues.counts, kind="stable")).to_pylist()
    return texts


def _is_word(text: str) -> bool:
    return sum(map(str.isalpha, text)) >= 3
