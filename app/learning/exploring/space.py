"""Rows as points: the features that distances are measured in, fitted on a sample and applied to every row."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from app.arrays import Floats, Ints
from app.inference.encoding import Encoding
from app.inference.features import Block, Features
from app.inference.scorers.base import Matrix
from app.inference.steps import Selection, Step
from app.inference.vectors import Vectors
from app.learning.catalogue.entry import Diet, wanting
from app.learning.exploring.checks import no_features
from app.learning.exploring.methods import NARROW
from app.learning.exploring.subject import Subject
from app.learning.exploring.words import text_options
from app.learning.options import Encode, Preprocessing, Reduce
from app.learning.preprocessing.numbers import CALENDAR
from app.learning.preprocessing.prepare import prepare
from app.learning.preprocessing.reduction import fit_reduction
from app.learning.rows import Rows
from app.notices import Notice
from app.tables.columns import ColumnType

USUAL = wanting(impute="median", scale="standard", encode="onehot")
MOST_CELLS = 2**25
BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Space:
    """`matrix` is of the `fitted` rows. `sources` has each of its columns' input, until a reduction mixes them."""

    rows: Rows
    fitted: Ints
    features: Features
    matrix: Matrix
    sources: Ints

    def matrix_of(self, rows: Ints) -> Matrix:
        if len(self.fitted) == len(self.rows):
            return self.matrix[rows]
        return self.features.transform(self.rows.values.take(rows))

    def for_every_row(self, of_fitted: NDArray[Any], extend: Callable[[Matrix], NDArray[Any]]) -> NDArray[Any]:
        whole = np.empty((len(self.rows), *of_fitted.shape[1:]), of_fitted.dtype)
        whole[self.fitted] = of_fitted
        rest = np.delete(np.arange(len(self.rows)), self.fitted)
        for start in range(0, len(rest), BLOCK_ROWS):
            block = rest[start : start + BLOCK_ROWS]
            whole[block] = extend(self.matrix_of(block))
        return whole

    def then(self, step: Step) -> Space:
        features = replace(self.features, steps=(*self.features.steps, step))
        return replace(self, features=features, matrix=step.apply(self.matrix))


class _Plain:
    """Makes a narrow matrix dense, with the two columns at least that a map needs."""

    def apply(self, matrix: Matrix) -> Floats:
        return dense(matrix) if matrix.shape[1] > 1 else np.pad(dense(matrix), ((0, 0), (0, 1)))

    def rename(self, names: list[str]) -> list[str]:
        return names


def space_of(subject: Subject, the_rest: str) -> Space:
    """`the_rest` tells the caller what becomes of rows outside the sample."""
    subject.screen()
    rows, plan = subject.rows, subject.plan
    options = _options_of(plan.preprocessing)
    most = min(subject.method.sample_rows, max(MOST_CELLS // _dense_width(rows, options), 1000))
    subject.fitted = subject.draw(len(rows), most, "rows", the_rest)
    fitted = rows.take(subject.fitted)
    diet = Diet(sparse=options.reduce is None or options.reduce.method == "svd")
    prepared = prepare(fitted, options.model_copy(update={"reduce": None}), diet, plan.seed)
    features, matrix = prepared.features, prepared.matrix
    if any(isinstance(block, Vectors) for block in features.blocks):
        features = replace(features, blocks=tuple(map(_as_one_column, features.blocks)))
        matrix = features.transform(fitted.values)
    sources = _sources(features, rows)
    space = Space(rows, subject.fitted, features, matrix, sources[sources >= 0])
    if not len(space.sources):
        raise no_features()
    if sources.min() < 0:
        space = space.then(Selection(np.flatnonzero(sources >= 0)))
    if reduce := options.reduce or _needed_reduction(subject, space.matrix):
        space = space.then(fit_reduction(space.matrix, fitted, reduce, plan.seed)[0])
    return space.then(_Plain()) if space.matrix.shape[1] <= NARROW else space


def _options_of(asked: Preprocessing) -> Preprocessing:
    return asked.over(USUAL).model_copy(update={"text": text_options(asked)})


def dense(matrix: Matrix) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())


def _dense_width(rows: Rows, options: Preprocessing) -> int:
    most_levels = (options.encode or Encode()).max_levels
    widths = (
        math.prod(item.column.shape) if item.column.type is ColumnType.IMAGE else min(len(item.levels), most_levels)
        for item in rows.signature.inputs
    )
    return sum(width or 1 for width in widths)


def _as_one_column(block: Block) -> Block:
    """An image or an embedded text weighs as much as a number does, not as much as its hundreds of parts would."""
    return replace(block, scale=block.scale * math.sqrt(block.width)) if isinstance(block, Vectors) else block


def _sources(features: Features, rows: Rows) -> Ints:
    """-1 for a text's length and a date's calendar parts: with no target to weigh them, they would drown the rest."""
    encoding, *blocks = features.blocks
    assert isinstance(encoding, Encoding)
    sources = [
        -1 if out.read in CALENDAR or out.source in rows.values.texts else out.source for out in encoding.columns()
    ]
    for block in blocks:
        sources += [block.source] * block.width  # type: ignore[attr-defined]
    return np.array(sources, np.int64)


def _needed_reduction(subject: Subject, matrix: Matrix) -> Reduce | None:
    method, width = subject.method, matrix.shape[1]
    is_sparse = issparse(matrix) and not method.sparse
    if width <= (NARROW if is_sparse else method.widest or width):
        return None
    kept = min(NARROW, matrix.shape[0])
    message = f"For {subject.plan.method}, the {width:,} features were reduced to their {kept} main directions."
    subject.notices.append(Notice("reduced", message))
    return Reduce(method="svd" if is_sparse else "pca", n_components=kept)
