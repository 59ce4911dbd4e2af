"""How a table of tokens is read: which column holds them, and which sequences can be learnt from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from app.arrays import Floats, Ints
from app.errors import Invalid
from app.inference.sequences.grouping import IDS, Sequences
from app.inference.sequences.templates import Token
from app.inference.signature import Input, Signature
from app.inference.tasks import Tagging
from app.inference.values import Values
from app.learning.checks import feature_names
from app.learning.labelled import labelled_rows, marked_parts, timeline_of
from app.learning.recipe import Recipe
from app.learning.rows import Rows, row_hashes, usable_labels
from app.learning.screening import named_like_key
from app.notices import Notice
from app.tables.columns import ColumnType
from app.tables.table import Table

TOKEN_NAMES = ("token", "tokens", "word", "words", "form")
WORDY = (ColumnType.CATEGORY, ColumnType.TEXT)
# With fewer different sequences, repeats are natural, and keeping them together would leave little to split.
FEWEST_DISTINCT = 50


def token_rows(table: Table, recipe: Recipe, task: Tagging, y: Floats, notices: list[Notice]) -> tuple[Rows, Ints]:
    """As `labelled_rows`, but in whole sequences, grouped by them, and with their ids as the first input."""
    token = _token_column(table, feature_names(recipe, table.cells.column_names))
    # Whatever the dataset's typing made of these two columns, a tagger reads their exact text.
    words = [Input(Token(token, ColumnType.TEXT))] if token else []
    numbered = table.column(task.sequence).type is ColumnType.NUMBER
    first = Signature((Input(Token(task.sequence, ColumnType.TEXT, numeric_keys=numbered)),))
    ids = first.read_columns({task.sequence: table.cells[task.sequence]}, len(table))
    y, left_out = usable_labels(task, ids, y)
    notices += left_out
    rows, numbers = labelled_rows(table, recipe, replace(task, token=token), y, notices, words)
    rows = _after(first, ids.take(numbers), rows)
    sequences = Sequences.of(rows.values.texts[IDS], task.sequence)
    if timeline := timeline_of(table, recipe, numbers):
        _require_undivided(sequences, "split.time", timeline.times)
    if recipe.split.column:
        _require_undivided(sequences, "split.column", marked_parts(table, recipe.split.column, numbers))
    notices += _token_notices(token, rows.signature)
    notices += _scattered_notices(sequences, task.sequence)
    return replace(rows, groups=_groups(rows, sequences, notices)), numbers


def _token_column(table: Table, features: Sequence[str]) -> str | None:
    """The one that is called so, or else the first of words that is no id."""
    named = (name for name in features if name.lower() in TOKEN_NAMES)
    wordy = (name for name in features if table.column(name).type in WORDY and not named_like_key(name))
    return next(named, next(wordy, None))


def _after(first: Signature, ids: Values, rows: Rows) -> Rows:
    texts = ids.texts | {position + 1: texts for position, texts in rows.values.texts.items()}
    values = Values(np.hstack([ids.numbers, rows.values.numbers]), texts)
    return replace(rows, signature=Signature((*first.inputs, *rows.signature.inputs)), values=values)


def _require_undivided(sequences: Sequences, option: str, marks: Floats | Ints) -> None:
    """The column that decides the split must be the same throughout each sequence."""
    differs = marks != marks[sequences.firsts][sequences.of_row]
    if differs.any():
        name = sequences.ids[sequences.of_row[differs.argmax()]]
        raise Invalid("bad_split", f"`{option}` would divide the sequence {name!r}. Give all its rows the same value.")


def _groups(rows: Rows, sequences: Sequences, notices: list[Notice]) -> Ints:
    """A sequence stays on one side of every split, and so do its copies."""
    hashes = row_hashes(rows.task, rows.values, rows.y)[sequences.firsts]
    _, kinds, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    copied = ((sizes > 1) & (sizes <= max(20, len(sequences) / 100)))[kinds] & (len(sizes) >= FEWEST_DISTINCT)
    groups = np.where(copied, kinds, len(sizes) + np.arange(len(sequences)))
    if repeats := len(sequences) - len(np.unique(groups)):
        message = f"Sequences that copy another: {repeats:,}. Copies stay on one side, so as not to flatter the scores."
        notices.append(Notice("copied_rows", message))
    return groups[sequences.of_row]


def _token_notices(token: str | None, signature: Signature) -> Iterator[Notice]:
    if token and token.lower() not in TOKEN_NAMES and len(signature.positions(*WORDY)) > 2:
        message = f"The words are taken from {token!r}. To choose another column, list it first in `features`."
        yield Notice("token_column", message, (token,))


def _scattered_notices(sequences: Sequences, column: str) -> Iterator[Notice]:
    """A log may well interleave its sequences, so the table cannot show whether an id was merely used again."""
    lasts = sequences.order[sequences.bounds[1:] - 1]
    if (scattered := lasts - sequences.firsts >= np.diff(sequences.bounds)).any():
        message = (
            f"Sequences with other rows between their own: {scattered.sum():,}, such as "
            f"{sequences.ids[scattered.argmax()]!r}. Each was read as one. If {column!r} starts again in each document "
            "or dataset, give every sequence an id of its own."
        )
        yield Notice("scattered_sequences", message, (column,))
