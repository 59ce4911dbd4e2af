"""Rows with fewer fields than the header.

Some programs leave out the empty cells at a row's end. But a row is also short when a field is lost from its middle,
when a line break splits it, or when the file is cut off, and filling those up would misread them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.tables.cells import BLANKS, NULL_WORDS, Arrow, to_bools

_SAMPLE = 1000


@dataclass(frozen=True, slots=True)
class ShortRow:
    row: int
    fields: int
    line: int
    is_cut: bool  # The file ends in it, without a line end.


def first_doubtful(cells: pa.Table, short: Sequence[ShortRow], width: int) -> ShortRow | None:
    """The first row that may lack something other than its last cells. `width` is that of a whole row."""
    first, rows = short[0], np.array([each.row for each in short])
    whole = np.setdiff1d(np.arange(cells.num_rows), rows, assume_unique=True)[:_SAMPLE]
    halves = list(pairwise(short))[::2]
    all_split = 2 * len(halves) == len(short) and all(
        b.row == a.row + 1 and a.fields + b.fields == width + 1 for a, b in halves
    )
    if all_split or not cells[width - 1].drop_null():
        return first
    kinds = [set(_kinds(column.take(whole)).tolist()) - {0} for column in cells.columns[:width]]
    for column, known in zip(cells.columns, kinds, strict=False):
        if len(known) == 1 and (odd := _kinds(column.take(rows)) == -min(known)).any():
            return short[int(odd.argmax())]
    # One such row is no habit of a program, so its last cell must show that it has not moved from the next column.
    if len(short) == 1 and (
        first.is_cut or first.fields == 1 or not _differ(kinds[first.fields - 1], kinds[first.fields])
    ):
        return first
    return None


def _kinds(texts: Arrow) -> np.ndarray:
    """1 for what starts like a number or a date, -1 for a word, 0 for a missing value."""
    nulls = pa.array([*BLANKS, *NULL_WORDS, None])
    known = ~to_bools(pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(texts)), nulls))
    return known * np.where(to_bools(pc.match_substring_regex(texts, r"^[^\pL]*\d")), 1, -1)


def _differ(kinds: set[int], others: set[int]) -> bool:
    return bool(kinds and others) and kinds.isdisjoint(others)
