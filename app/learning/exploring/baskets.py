"""How a table holds its baskets: a row for each, a row for each item, or a column for each place in a basket."""

import numpy as np

from app.arrays import Ints
from app.learning.exploring.checks import no_features
from app.learning.exploring.subject import Subject
from app.learning.rows import Rows
from app.learning.screening import named_like_key, with_inputs, words_in
from app.learning.splits import group_numbers
from app.notices import Notice
from app.tables.columns import Column, ColumnType

BASKET_WORDS = {"basket", "bill", "cart", "invoice", "order", "receipt", "transaction"}
MOST_REPEATING = 0.05


def baskets_of(subject: Subject) -> Ints:
    """Each row's basket. The column that says so is taken out of the subject's rows."""
    names, asked = subject.rows.signature.names, subject.params.basket
    name = asked or _basket_column(subject)
    if name is None:
        return np.arange(len(subject.table))
    if not (others := tuple(at for at, other in enumerate(names) if other != name)):
        raise no_features()
    if not asked:
        message = f"Rows with the same {name!r} were taken as one basket. To count each row alone, `ignore` it."
        subject.notices.append(Notice("grouped_by_id", message, (name,)))
    subject.rows = with_inputs(subject.rows, others)
    return _codes(subject, name)


def _basket_column(subject: Subject) -> str | None:
    """A repeating id of orders or the like; or any repeating id, if there is one other column alone."""
    columns = subject.rows.signature.columns
    names = [column.name for column in columns if _names_baskets(column, len(columns))]
    if not names and len(columns) == 2:
        names = [column.name for column in columns if named_like_key(column.name)]
        names *= len(names) == 1
    counts = {name: int(_codes(subject, name).max()) + 1 for name in names if len(columns) > 1}
    name = max(counts, key=counts.__getitem__, default=None)
    # A number with few values, such as an `order` of 1 to 5, is a rank.
    fewest = 2 if len(columns) == 2 else len(subject.table) ** 0.5
    return name if name is not None and fewest <= counts[name] < len(subject.table) else None


def _names_baskets(column: Column, width: int) -> bool:
    words = words_in(column.name)
    is_bare_key = len(words) == 1 and (width == 2 or column.type is ColumnType.NUMBER)
    return not BASKET_WORDS.isdisjoint(words) and (is_bare_key or named_like_key(column.name))


def _codes(subject: Subject, name: str) -> Ints:
    numbers = group_numbers(subject.table.column(name), subject.table.cells[name])
    return np.unique(numbers, return_inverse=True)[1]


def are_places(rows: Rows) -> bool:
    """Whether the columns are `item 1`, `item 2` and so on: named alike, and filled from the left to varied lengths.

    Answers to `q1` and `q2` are named alike too, but a row can have the same one twice.
    """
    inputs, codes = rows.signature.inputs, rows.values.numbers
    if len(inputs) < 2 or any(item.column.type is not ColumnType.CATEGORY for item in inputs):
        return False
    gaps, stems = np.isnan(codes), {tuple(words_in(item.column.name)) for item in inputs}
    if len(stems) > 1 or not gaps.any() or (gaps[:, :-1] > gaps[:, 1:]).any():
        return False
    places: dict[str, int] = {}
    shared = [np.array([places.setdefault(level, len(places)) for level in item.levels] + [np.nan]) for item in inputs]
    values = np.column_stack([own[np.fmax(codes[:, at], -1).astype(np.int64)] for at, own in enumerate(shared)])
    repeating = (np.diff(np.sort(values, axis=1), axis=1) == 0).any(axis=1)
    return len(places) < sum(len(item.levels) for item in inputs) and bool(repeating.mean() < MOST_REPEATING)
