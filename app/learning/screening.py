"""Looks for what would make a score mislead: ids, constants, copied rows, a disguised target, rare classes."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial import Polynomial

from app.arrays import Floats, Ints
from app.inference.composed import narrow
from app.inference.signature import Signature
from app.inference.tasks import Classification, Tagging
from app.learning.rows import Rows, sample
from app.notices import Notice
from app.tables.columns import ColumnType

KEY_WORDS = {"id", "uuid", "guid"}
COUNTER_WORDS = {"index", "idx", "row", "rowid", "rownum", "rownames", "no", "nr", "num", "number", "key", "serial"}
# What gets numbered. A price index or a Reynolds number, on the other hand, is a measurement.
RECORD_WORDS = {
    *("account", "application", "booking", "case", "claim", "client", "contract", "customer", "employee", "invoice"),
    *("line", "loan", "member", "order", "patient", "phone", "policy", "record", "reference", "sample", "student"),
    *("subject", "ticket", "transaction", "user"),
}
LEAK_SAMPLE = 4000
RARE_ROWS = 5
IMBALANCED_SHARE = 0.1


@dataclass(frozen=True)
class Findings:
    """Input positions. `entities` are ids that repeat, the one with most distinct values first."""

    constants: list[int]
    ids: list[int]
    entities: list[int]


def screen_columns(rows: Rows) -> Findings:
    constants, ids, entities = [], [], {}
    for position, item in enumerate(rows.signature.inputs):
        column = rows.values.numbers[:, position]
        present = column[~np.isnan(column)]
        texts = rows.values.texts.get(position)
        distinct = len(np.unique(present)) if texts is None else len(set(texts) - {""})
        if distinct + (len(present) < len(column)) <= 1:
            constants.append(position)
        elif item.column.type is ColumnType.CATEGORY or (item.column.type is ColumnType.NUMBER and _whole(present)):
            is_key, is_counter = named_like_key(item.column.name), _named_like_counter(item.column.name)
            if is_key and distinct >= 10 and distinct < len(present) <= distinct * max(distinct, 24):
                entities[position] = distinct
            if item.column.is_index or _is_id(rows, position, present, distinct, is_key or is_counter):
                ids.append(position)
    return Findings(constants, ids, sorted(entities, key=lambda position: -entities[position]))


def named_like_key(name: str) -> bool:
    words = words_in(name)
    return words[-1] in KEY_WORDS or words[0] in KEY_WORDS or (_named_like_counter(name) and words[0] in RECORD_WORDS)


def _named_like_counter(name: str) -> bool:
    words = words_in(name)
    return words[-1] in COUNTER_WORDS and set(words[-2:]) <= COUNTER_WORDS | RECORD_WORDS


def _whole(numbers: Floats) -> bool:
    return bool((numbers == np.round(numbers)).all())


def words_in(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)] or [""]


def _is_id(rows: Rows, position: int, present: Floats, distinct: int, named_so: bool) -> bool:
    """A measurement can be unique and sorted too, so a number must be named like an id, or count the rows."""
    item = rows.signature.inputs[position]
    if distinct < 0.95 * len(present) or len(present) < len(rows) / 2:
        return False
    if item.column.type is ColumnType.CATEGORY:
        return named_so or distinct >= 10
    counts_rows = len(present) == len(rows) and present[0] in (0, 1) and bool((np.diff(present) == 1).all())
    if named_so or (counts_rows and item.column.name.lower().endswith("id")):
        return True
    if not counts_rows or len(rows) < 30:
        return False
    if isinstance(rows.task, Classification):
        return True
    return _is_merely_sorted(rows.y)


def _is_merely_sorted(y: Floats) -> bool:
    """Sorting by the target makes a row number predict it, in ragged steps. A real relation takes smooth ones."""
    steps, places = np.diff(y), np.arange(len(y))
    if (steps.min() < 0 < steps.max()) or np.median(np.abs(np.diff(steps))) < 0.3 * np.median(np.abs(steps)):
        return False
    return bool((Polynomial.fit(places, y, 3)(places) - y).std() > 1e-3 * y.std())


def with_inputs(rows: Rows, inputs: tuple[int, ...]) -> Rows:
    signature = Signature(tuple(rows.signature.inputs[position] for position in inputs))
    return replace(rows, signature=signature, values=narrow(rows.values, inputs))


def copies(rows: Rows) -> Ints | None:
    """A group for each set of equal rows; None if there are none, or so few possible rows that repeats are natural."""
    _, groups, sizes = np.unique(rows.values.hashes(rows.y), return_inverse=True, return_counts=True)
    # A row that makes up a sizeable share of the table is a common case, not a copy.
    copied = ((sizes > 1) & (sizes <= max(20, len(rows) / 100)))[groups]
    if not copied.any():
        return None
    columns = (*rows.values.numbers.T, *rows.values.texts.values())
    possible = sum(math.log(len(set(c)) if c.dtype == object else len(np.unique(c))) for c in columns)
    if possible <= math.log(len(rows)) + math.log(10) * (len(columns) > 1):
        return None
    return np.where(copied, groups, len(sizes) + np.arange(len(rows)))


def disguised_targets(rows: Rows, seed: int) -> Iterator[Notice]:
    """Sorts by each column in turn: if neighbours nearly always share a label, the column gives the target away."""
    if len(rows) < 20 or len(rows.signature.inputs) == 1:
        return
    rows = rows.take(np.random.default_rng(seed).permutation(sample(np.arange(len(rows)), LEAK_SAMPLE, seed)))
    classifying = isinstance(rows.task, Classification)
    y = rows.y if classifying else np.searchsorted(np.sort(rows.y), rows.y) / len(rows)

    def unlikeness(labels: Floats) -> Floats:
        return (np.diff(labels) != 0).astype(np.float64) if classifying else np.diff(labels) ** 2

    chance = unlikeness(y).mean()
    for position in rows.signature.positions(ColumnType.NUMBER, ColumnType.CATEGORY, ColumnType.BOOLEAN):
        column = np.nan_to_num(rows.values.numbers[:, position], nan=np.inf)
        order = np.argsort(column, kind="stable")
        steps, tied = unlikeness(y[order]), column[order][1:] == column[order][:-1]
        if rows.groups is not None:  # Rows of one group share their values and label anyway.
            apart = np.diff(rows.groups[order]) != 0
            steps, tied = steps[apart], tied[apart]
        if tied.sum() > 0.8 * len(tied):
            steps = steps[tied]
        elif rows.signature.inputs[position].column.type is ColumnType.CATEGORY:
            continue
        elif classifying:
            steps = np.sort(steps)[: 1 - rows.task.width]  # Even a perfect column changes class this often.
        if len(steps) and steps.mean() < (0.02 if classifying else 0.003 + 6 / len(rows) ** 2) * chance:
            name = rows.signature.names[position]
            message = (
                f"{name!r} predicts the target almost perfectly on its own. If it will not be known at the time "
                "of prediction, the scores are too good: add it to `ignore`."
            )
            yield Notice("disguised_target", message, (name,))


def class_notices(task: Classification, y: Floats, train_y: Floats) -> Iterator[Notice]:
    counts = np.bincount(y.astype(np.int64), minlength=len(task.classes))
    target = (task.target.name,)
    rare = [f"{label!r} ({count})" for label, count in zip(task.classes, counts, strict=True) if count < RARE_ROWS]
    if rare:
        message = f"Some classes have too few rows to learn or score reliably: {', '.join(rare[:20])}."
        yield Notice("rare_classes", message, target)
    if len(unfitted := np.setdiff1d(y, train_y)):
        labels = ", ".join(repr(task.classes[int(at)]) for at in unfitted[:20])
        message = f"The split leaves some classes in the test rows alone, so the version never predicts them: {labels}."
        yield Notice("classes_not_fitted", f"{message} `refit` adds a version that learns them.", target)
    if not isinstance(task, Tagging) and counts.min() < IMBALANCED_SHARE * counts.max():
        message = (
            f"The classes are imbalanced: always answering {task.classes[counts.argmax()]!r} is right "
            f"{counts.max() / len(y):.1%} of the time. Judge by `pr_auc`, `f1` or `balanced_accuracy`, not `accuracy`."
        )
        yield Notice("imbalanced_classes", message, target)
