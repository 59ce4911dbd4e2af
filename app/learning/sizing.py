"""Refuses a candidate that would take too much memory or too many fits, from a dataset's summary alone."""

import math
from collections.abc import Sequence
from typing import cast

from app.errors import Invalid
from app.learning.candidates import Candidate
from app.learning.catalogue.entry import Shape
from app.learning.options import DENSE_TERMS, Encode
from app.limits import MB, Limits
from app.tables.columns import ColumnType
from app.tables.summary import ColumnSummary

# A fit holds its matrix, the library's copy, and about as much again while it works.
MATRIX_COPIES = 3
MOST_FITS = 5000
EMBEDDING_WIDTH = 384  # The default model's.
DATE_COLUMNS = 10


def check_size(
    candidate: Candidate, features: Sequence[ColumnSummary], rows: int, outputs: int, limits: Limits
) -> None:
    if (fits := _fits(candidate, outputs)) > MOST_FITS:
        message = f"The ensemble needs {fits:,} fits, and {MOST_FITS:,} is the most. Use fewer members, or nest less."
        raise Invalid("too_large_to_fit", message)
    _check_memory(candidate, features, rows, outputs, 1, limits)


def _copies(candidate: Candidate, outputs: int) -> int:
    """How many fits of each member an ensemble keeps."""
    by_classes = {"one_vs_rest": outputs, "one_vs_one": math.comb(outputs, 2)}
    return by_classes.get(candidate.algorithm, cast(int, candidate.params.get("n_estimators", 1)))


def _fits(candidate: Candidate, outputs: int) -> int:
    if not candidate.members:
        return 1
    rounds = _copies(candidate, outputs) + cast(int, candidate.params.get("cv", 0))
    rounds += cast(int, candidate.params.get("max_iter", 0))
    inner = 2 if candidate.algorithm.startswith("one_vs") else outputs
    return rounds * sum(_fits(member, inner) for member in candidate.members)


def _check_memory(
    candidate: Candidate, features: Sequence[ColumnSummary], rows: int, outputs: int, copies: int, limits: Limits
) -> None:
    for member in candidate.members:
        inner = 2 if candidate.algorithm.startswith("one_vs") else outputs
        kept = copies * _copies(candidate, outputs)
        _check_memory(member, features, _member_rows(candidate, rows, outputs), inner, kept, limits)
    if candidate.members:
        return
    entry, name = candidate.entry, candidate.algorithm
    if entry.max_rows and rows > entry.max_rows:
        message = (
            f"{name} takes up to {entry.max_rows:,} training rows, since its cost grows steeply, and this has "
            f"{rows:,}. Use fewer rows, `lightgbm`, or a linear model with `reduce` set to `nystroem`."
        )
        raise Invalid("too_large_to_fit", message)
    width = _matrix_width(candidate, features)
    matrix_mb = 8 * MATRIX_COPIES * (width + outputs) * max(rows, 100) // MB
    groups = next((column.distinct for column in features if column.name == candidate.params.get("group")), 1)
    shape = Shape(rows, width, outputs, groups)
    model_mb = 0 if matrix_mb > limits.max_fit_memory_mb else entry.memory(candidate.params, shape)
    needed_mb = matrix_mb + int(copies * model_mb / MB)
    if needed_mb > limits.max_fit_memory_mb:
        smaller = "Lower `polynomial_degree` or `encode.max_levels`, or name fewer `features`"
        if needed_mb > 2 * matrix_mb:
            smaller = f"Make the model smaller (by {', '.join(entry.simpler) or 'fewer rows'}), or use `lightgbm`"
        message = (
            f"{name} on {rows:,} rows of {width:,} features would take about {needed_mb:,} MB. {smaller}. "
            f"{limits.describe('max_fit_memory_mb')}"
        )
        raise Invalid("too_large_to_fit", message)


def _member_rows(candidate: Candidate, rows: int, outputs: int) -> int:
    if candidate.algorithm == "one_vs_one":
        return 2 * rows // outputs
    asked = cast(float, candidate.params.get("max_samples", 1.0))
    return min(rows, asked if isinstance(asked, int) else int(asked * rows))


def _matrix_width(candidate: Candidate, features: Sequence[ColumnSummary]) -> int:
    options = candidate.preprocessing
    encode = options.encode or Encode()
    terms = 0 if candidate.entry.diet.sparse else (options.text and options.text.max_terms) or DENSE_TERMS
    terms = EMBEDDING_WIDTH if options.text and options.text.method == "embedding" else terms

    def width(column: ColumnSummary) -> int:
        if column.shape:
            return math.prod(column.shape)
        if column.type is ColumnType.CATEGORY:
            fits = encode.method == "onehot" or (encode.method == "mixed" and column.distinct <= encode.max_levels)
            return min(column.distinct, encode.max_levels) if fits else 1
        return {ColumnType.TEXT: 1 + terms, ColumnType.DATETIME: DATE_COLUMNS}.get(column.type, 1)

    numbers = sum(column.type is ColumnType.NUMBER for column in features)
    terms_raised = numbers * (1 + (options.ramps or 0))
    powers = math.comb(terms_raised + max(options.polynomial_degree or 1, 1), terms_raised) - 1 - numbers
    reduced = options.reduce.n_components if options.reduce and options.reduce.n_components else 0
    return max(sum(map(width, features)) + powers, int(reduced))
