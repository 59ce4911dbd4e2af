"""How a table of tokens is read: which column holds them, and which sequences can be learnt from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from app.arrays import Floats, Ints
from app.errors import Fault, Invalid
from app.inference.sequences.grouping import IDS, Sequences
from app.inference.sequences.templates import Token
from app.inference.signature import Input, Signature
from app.inference.tasks import Tagging
from app.inference.values import Values
from app.learning.rows import Rows, row_hashes
from app.learning.screening import named_like_key
from app.notices import Notice
from app.tables.columns import ColumnType
from app.tables.table import Table

TOKEN_NAMES = ("token", "tokens", "word", "words", "form")
WORDY = (ColumnType.CATEGORY, ColumnType.TEXT)
# With fewer different sequences, repeats are natural, and keeping them together would leave little to split.
FEWEST_DISTINCT = 50


def token_column(table: Table, features: Sequence[str]) -> str | None:
    """The one that is called so, or else the first of words that is no id."""
    named = (name for name in features if name.lower() in TOKEN_NAMES)
    wordy = (name for name in features if table.column(name).type in WORDY and not named_like_key(name))
    return next(named, next(wordy, None))


def token_input(name: str) -> Input:
    """Whatever the dataset's typing made of the column, a tagger reads its exact text."""
    return Input(Token(name, ColumnType.TEXT))


def whole_sequences(table: Table, task: Tagging, y: Floats, notices: list[Notice]) -> Floats:
    """The labels, with none for a sequence that lacks any: without one token, the others would have new neighbours."""
    sequences = _sequences(table, task)
    tagged = np.bincount(sequences.of_row, ~np.isnan(y))
    partly = (tagged > 0) & (tagged < np.diff(sequences.bounds))
    left_out = partly[sequences.of_row]
    if not partly.any():
        return y
    row, name = int((left_out & np.isnan(y)).argmax()), task.target.name
    message = f"Sequences in which only some tokens have a tag: {partly.sum():,} (the first gap is in row {row})."
    if 2 * partly.sum() >= np.count_nonzero(tagged):
        advice = "Tag every token, with `O` for one outside any span."
        raise Invalid("partly_tagged", f"{message} {advice}", [Fault(message, name, row)])
    notices.append(Notice("partly_tagged", f"{message} They were left out.", (name,)))
    return np.where(left_out, np.nan, y)


def with_sequence_ids(table: Table, task: Tagging, rows: Rows, numbers: Ints) -> Rows:
    """As the first input, which only says which rows belong together."""
    first = _id_input(table, task)
    lengths, ids = first.read(table.cells[task.sequence])
    assert ids is not None
    texts = {IDS: ids[numbers]} | {position + 1: texts for position, texts in rows.values.texts.items()}
    values = Values(np.column_stack([lengths[numbers], rows.values.numbers]), texts)
    return replace(rows, signature=Signature((first, *rows.signature.inputs)), values=values)


def with_sequences_grouped(rows: Rows, notices: list[Notice]) -> Rows:
    """A sequence stays on one side of every split, and so do its copies."""
    assert isinstance(rows.task, Tagging)
    sequences = Sequences.of(rows.values.texts[IDS], rows.task.sequence)
    firsts = sequences.order[sequences.bounds[:-1]]
    _, kinds, sizes = np.unique(
        row_hashes(rows.task, rows.values, rows.y)[firsts], return_inverse=True, return_counts=True
    )
    copied = ((sizes > 1) & (sizes <= max(20, len(sequences) / 100)))[kinds] & (len(sizes) >= FEWEST_DISTINCT)
    groups = np.where(copied, kinds, len(sizes) + np.arange(len(sequences)))
    if repeats := len(sequences) - len(np.unique(groups)):
        message = f"Sequences that copy another: {repeats:,}. Copies stay on one side, so as not to flatter the scores."
        notices.append(Notice("copied_rows", message))
    return replace(rows, groups=groups[sequences.of_row])


def token_notices(task: Tagging, signature: Signature) -> Iterator[Notice]:
    if task.token and task.token.lower() not in TOKEN_NAMES and len(signature.positions(*WORDY)) > 2:
        message = f"The words are taken from {task.token!r}. To choose another column, list it first in `features`."
        yield Notice("token_column", message, (task.token,))


def require_undivided(rows: Rows, option: str, marks: Floats | Ints) -> None:
    """The column that decides the split must be the same throughout each sequence."""
    assert isinstance(rows.task, Tagging)
    sequences = Sequences.of(rows.values.texts[IDS], rows.task.sequence)
    differs = marks != marks[sequences.order[sequences.bounds[:-1]]][sequences.of_row]
    if differs.any():
        name = sequences.ids[sequences.of_row[differs.argmax()]]
        raise Invalid("bad_split", f"`{option}` would divide the sequence {name!r}. Give all its rows the same value.")


def _id_input(table: Table, task: Tagging) -> Input:
    numbered = table.column(task.sequence).type is ColumnType.NUMBER
    return Input(Token(task.sequence, ColumnType.TEXT, numeric_keys=numbered))


def _sequences(table: Table, task: Tagging) -> Sequences:
    _, ids = _id_input(table, task).read(table.cells[task.sequence])
    assert ids is not None
    return Sequences.of(ids, task.sequence)
