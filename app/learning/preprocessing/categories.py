"""Matrix columns for categories."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from app.arrays import Floats, Ints
from app.inference.encoding import Form, Output
from app.inference.tasks import Classification
from app.learning.options import Encode, Preprocessing
from app.learning.preprocessing.numbers import scaled
from app.learning.rows import Rows
from app.learning.splits import deal

# Histogram boosting keeps a category in one byte.
NATIVE_LEVELS = 250
MOST_ENCODED_CLASSES = 8
ENCODING_FOLDS = 5


@dataclass(frozen=True)
class Encoded:
    """`in_training` replaces the column on the training rows, which must not see their own labels."""

    output: Output
    in_training: Floats | None = None
    is_native: bool = False


def category_outputs(source: int, rows: Rows, options: Preprocessing, seed: int) -> Iterator[Encoded]:
    encode = options.encode or Encode()
    levels = len(rows.signature.inputs[source].levels)
    column = rows.values.numbers[:, source]
    # After the levels come a code for unseen values and one for missing ones.
    codes = np.where(np.isnan(column), levels + 1, np.where(column < 0, levels, column)).astype(np.int64)
    counts = np.bincount(codes, minlength=levels + 2)
    commonest = np.argsort(-counts[:levels], kind="stable")[: np.count_nonzero(counts[:levels])]
    if encode.method == "target" or (encode.method == "mixed" and len(commonest) > encode.max_levels):
        yield from _target_means(source, codes, levels, rows, options, seed)
    elif encode.method == "native":
        table = _ranks(commonest[:NATIVE_LEVELS], levels, np.nan)
        yield Encoded(Output(source, form=Form.LOOKUP, table=table[:-1]), is_native=True)
    elif encode.method == "ordinal":
        names = rows.signature.inputs[source].levels
        table = _ranks(np.array(sorted(commonest, key=names.__getitem__), np.int64), levels, len(commonest))
        yield Encoded(_lookup(source, table, codes, options))
    else:
        own = commonest[int(encode.drop_first) : encode.max_levels]
        yield from (Encoded(Output(source, form=Form.EQUALS, table=[code])) for code in own)
        if counts[-1]:
            yield Encoded(Output(source, form=Form.MISSING))


def _ranks(ordered: Ints, levels: int, unknown: float) -> Floats:
    table = np.full(levels + 2, unknown, np.float64)
    table[ordered] = np.arange(len(ordered))
    return table


def _lookup(source: int, table: Floats, codes: Ints, options: Preprocessing) -> Output:
    return scaled(Output(source, form=Form.LOOKUP, table=table[:-1], fill=table[-1]), table[codes], options)


def _target_means(
    source: int, codes: Ints, levels: int, rows: Rows, options: Preprocessing, seed: int
) -> Iterator[Encoded]:
    parts = deal(rows, ENCODING_FOLDS, seed)
    for target in numeric_targets(rows):
        table, crossed = smoothed_means(codes, levels + 2, target, parts)
        output = _lookup(source, table, codes, options)
        yield Encoded(output, (crossed - output.shift) / output.scale)


def numeric_targets(rows: Rows) -> list[Floats]:
    """The target itself, or indicators of its commonest classes."""
    if not isinstance(rows.task, Classification):
        return [rows.y]
    commonest = np.argsort(-np.bincount(rows.y.astype(np.int64)), kind="stable")
    return [
        (rows.y == label).astype(np.float64) for label in commonest[: min(rows.task.width - 1, MOST_ENCODED_CLASSES)]
    ]


def smoothed_means(codes: Ints, size: int, target: Floats, parts: Ints) -> tuple[Floats, Floats]:
    """Each code's mean target, shrunk toward the overall mean; and each row's, from the other parts alone."""
    prior = target.mean()
    cells = parts * size + codes
    counts = np.bincount(cells, minlength=ENCODING_FOLDS * size).reshape(-1, size)
    sums = np.bincount(cells, target - prior, ENCODING_FOLDS * size).reshape(-1, size)
    count, total = counts.sum(axis=0), sums.sum(axis=0)
    # The prior weighs as much as the noise within a level over the true spread between levels.
    seen = count > 0
    explained = (total[seen] ** 2 / count[seen]).sum()
    within = max(len(target) * target.var() - explained, 0) / max(len(target) - int(seen.sum()), 1)
    between = (explained - seen.sum() * within) / len(target)
    strength = np.clip(within / between, 1, 50) if between > 0 else 50
    crossed = (total - sums) / (count - counts + strength)
    return prior + total / (count + strength), prior + crossed[parts, codes]
