"""Rows that add up other rows. A label makes one a suspect, and only the arithmetic convicts it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.arrays import Bools, Floats, Ints
from app.tables.cells import Arrow, is_text, text_of, to_bools
from app.tables.numerals import parse_numbers

TOTAL_WORDS = r"(grand |sub-?|sous-)?totals?|sum|(zwischen)?summe|gesamt|totaal|totale|[合小][計计]"
LABEL = rf"(?i)(^|\s)({TOTAL_WORDS})([:\s]|$)"
SHEET_ROWS = 1_048_576  # A longer table never was a spreadsheet.
LABEL_COLUMNS = 3
MOST_COLUMNS = 60
FIRST_SUSPECTS = 5
LAST_ROWS = 20
MOST_GROUPS = 100  # That one higher total may span, unless it spans all.
ROUNDING = 1e-3
LEAST_PROVEN = 0.9  # Of the suspects. Among small counts, many a row is the sum of those above it by chance.


def find_sums(cells: pa.Table) -> Ints:
    """Subtotals such as `East Total` and `Sum of March`, and a last row that has nothing but the columns' sums."""
    suspects = np.flatnonzero(_suspected(cells)) if 2 < cells.num_rows <= SHEET_ROWS else np.empty(0, np.int64)
    # Trying the first few spares a long table whose word "total" means something else.
    for tried in (suspects[:FIRST_SUSPECTS], suspects):
        sums = _proven(cells[: tried[-1] + 1], tried) if len(tried) else tried
        if not len(sums) or len(sums) < LEAST_PROVEN * len(tried):
            return sums[:0]
    return sums


def _suspected(cells: pa.Table) -> Bools:
    suspected = np.zeros(cells.num_rows, np.bool_)
    for column in filter(is_text, cells.columns[:LABEL_COLUMNS]):
        suspected |= to_bools(pc.match_substring_regex(column, LABEL))
    suspected[-1] |= text_of(cells[0][-1].as_py()) is None and _towers(cells[-LAST_ROWS:])
    return suspected


def _towers(cells: pa.Table) -> bool:
    """Whether the last row has several numbers, each larger than any above it."""
    sizes = np.nan_to_num(np.abs(_matrix(cells)))
    stated = sizes[-1] > 0
    return bool(stated.sum() > 1 and (sizes[-1] > sizes[:-1].max(axis=0))[stated].all())


def _proven(cells: pa.Table, suspects: Ints) -> Ints:
    """Those in which most numbers are the sums of the rows since an earlier suspect, or since the top."""
    numbers = _matrix(cells)
    claims, numbers[suspects] = numbers[suspects], 0
    running = np.vstack([np.zeros(numbers.shape[1]), np.nan_to_num(numbers).cumsum(axis=0)[suspects]])
    proven = []
    for place, claim in enumerate(claims):
        sums = running[place + 1] - running[[0, *range(max(place - MOST_GROUPS, 0), place + 1)]]
        stated = np.abs(claim) > 0
        right = (np.abs(sums - claim) <= ROUNDING * np.abs(claim))[:, stated].sum(axis=1).max()
        proven.append(2 * right > stated.sum())
    # A first group of one row equals its subtotal, as any row might equal the one above it.
    return suspects[proven] if len(suspects) > 1 or suspects[0] > 1 else suspects[:0]


def _matrix(cells: pa.Table) -> Floats:
    return np.column_stack([_numbers(column) for column in cells.columns[:MOST_COLUMNS]])


def _numbers(column: Arrow) -> Floats:
    """By the decimal mark that reads more of the cells; NaN for the others."""
    texts = column if is_text(column) else pa.array(map(text_of, column.to_pylist()), pa.string())
    readings = [np.where(np.isfinite(read := parse_numbers(texts, mark)), read, np.nan) for mark in ".,"]
    return min(readings, key=lambda numbers: np.isnan(numbers).sum())
