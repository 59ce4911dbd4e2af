"""Training rows to fitted features, and to the matrix that an estimator learns from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np

from app.arrays import Floats, Ints
from app.errors import Invalid
from app.inference.encoding import Encoding, Form, Output, Read
from app.inference.features import Block, Features, side_by_side
from app.inference.predictors import Finish
from app.inference.scorers.base import Matrix
from app.inference.steps import Products, Projection, Step
from app.learning.catalogue.entry import Diet
from app.learning.options import Preprocessing, Text
from app.learning.preprocessing.categories import Encoded, category_outputs
from app.learning.preprocessing.derived import derived_outputs
from app.learning.preprocessing.numbers import date_outputs, fences, number_outputs, shift_and_scale
from app.learning.preprocessing.reduction import fit_reduction
from app.learning.preprocessing.selection import fit_selection
from app.learning.preprocessing.targets import fit_target, for_estimator, row_weights
from app.learning.preprocessing.texts import fit_ngrams
from app.learning.preprocessing.vectors import fit_vectors
from app.learning.results import FitDetails
from app.learning.rows import Rows
from app.tables.columns import ColumnType

SHOWN_COMPONENTS = 10
SHOWN_LOADINGS = 200
CONTINUOUS = (Form.SAME, Form.INTERPOLATE)


@dataclass(frozen=True)
class Prepared:
    """`native` lists the columns that hold category codes."""

    features: Features
    finish: Finish | None
    matrix: Matrix
    y: Floats | Ints
    weights: Floats | None
    native: list[int]
    details: FitDetails


def prepare(rows: Rows, options: Preprocessing, diet: Diet, seed: int) -> Prepared:
    if len(kept := kept_rows(rows, options)) < len(rows):
        rows = rows.take(kept)
    finish = fit_target(rows, bool(options.log_target), diet.standard_target)
    y = for_estimator(rows, finish)
    if options.log_target:
        rows = replace(rows, y=y.astype(np.float64))
    encoded = list(_outputs(rows, options, seed)) or [Encoded(Output(0, form=Form.MISSING))]
    encoded += derived_outputs(rows, options, seed)
    blocks, matrices = zip(_encode(encoded, rows, options), *_texts(rows, options, diet), strict=True)
    features, matrix, details = Features(blocks), side_by_side(matrices), FitDetails()
    if options.select:
        features, matrix = _then(features, matrix, fit_selection(matrix, rows, options.select, seed, features))
    if options.reduce:
        step, explained = fit_reduction(matrix, rows, options.reduce, seed)
        loadings = _loadings(step, features.names(rows.signature)) if isinstance(step, Projection) else {}
        details = FitDetails(explained_variance=tuple(explained.tolist()), components=loadings)
        features, matrix = _then(features, matrix, step)
    native = [column for column, item in enumerate(encoded) if item.is_native]
    return Prepared(features, finish, matrix, y, row_weights(rows, options), native, details)


def kept_rows(rows: Rows, options: Preprocessing) -> Ints:
    numbers = rows.values.numbers
    dropped = np.zeros(len(rows), bool) if rows.weights is None else rows.weights == 0
    if options.impute and options.impute.method == "drop_rows":
        dropped |= np.isnan(numbers).any(axis=1)
    if options.outliers and options.outliers.method == "drop_rows":
        for source in rows.signature.positions(ColumnType.NUMBER):
            column = numbers[:, source]
            low, high = fences(column[~np.isnan(column)], options.outliers.factor)
            dropped |= (column < low) | (column > high)
    if dropped.all():
        raise Invalid("no_rows_left", "`drop_rows` or weights of zero leave no row to fit on. Impute or clip instead.")
    return np.flatnonzero(~dropped)


def _outputs(rows: Rows, options: Preprocessing, seed: int) -> Iterator[Encoded]:
    for source, item in enumerate(rows.signature.inputs):
        if item.column.type is ColumnType.CATEGORY:
            yield from category_outputs(source, rows, options, seed)
        elif item.column.type is ColumnType.DATETIME:
            yield from map(Encoded, date_outputs(source, rows, options))
        elif item.column.type is ColumnType.IMAGE:
            if np.isnan(rows.values.numbers[:, source]).any():
                yield Encoded(Output(source, form=Form.MISSING))
        else:
            logged = item.column.type is ColumnType.TEXT or item.column.name in (options.log or ())
            yield from map(Encoded, number_outputs(Output(source, Read.LOG if logged else Read.VALUE), rows, options))


def _encode(encoded: list[Encoded], rows: Rows, options: Preprocessing) -> tuple[Block, Matrix]:
    encoding = Encoding.of(len(rows.signature.inputs), [item.output for item in encoded])
    matrix = encoding.transform(rows.values)
    for column, item in enumerate(encoded):
        if item.in_training is not None:
            matrix[:, column] = item.in_training
    if options.polynomial_degree in (None, 1):
        return encoding, matrix
    numbers = set(rows.signature.positions(ColumnType.NUMBER))
    raised = [c for c, item in enumerate(encoded) if item.output.form in CONTINUOUS and item.output.source in numbers]
    return _then(Features((encoding,)), matrix, _fit_products(matrix, raised, options))


def _fit_products(matrix: Floats, raised: list[int], options: Preprocessing) -> Products:
    """Every column as it is, then the powers and interactions of the raised ones. Degree 0 leaves a constant."""
    degree = options.polynomial_degree or 0
    if degree == 0:
        return Products(np.full((1, 1), -1), np.zeros(1), np.ones(1))
    plain = [(column,) for column in range(matrix.shape[1])]
    higher = [term for power in range(2, degree + 1) for term in combinations_with_replacement(raised, power)]
    terms = np.array([term + (-1,) * (degree - len(term)) for term in (*plain, *higher)])
    products = Products(terms, np.zeros(len(terms)), np.ones(len(terms)))
    for column, product in enumerate(products.apply(matrix).T[len(plain) :], len(plain)):
        products.shift[column], products.scale[column] = shift_and_scale(product, options)
    return products


def _texts(rows: Rows, options: Preprocessing, diet: Diet) -> Iterator[tuple[Block, Matrix]]:
    sparse = options.reduce.method == "svd" if options.reduce else diet.sparse
    text = options.text or Text()
    for source in rows.values.texts if options.polynomial_degree != 0 else ():
        vectored = text.method == "embedding" or rows.signature.columns[source].type is ColumnType.IMAGE
        fitted = fit_vectors(source, rows, options, diet) if vectored else fit_ngrams(source, rows, text, sparse)
        if fitted:
            yield fitted


def _then(features: Features, matrix: Matrix, step: Step) -> tuple[Features, Matrix]:
    return replace(features, steps=(*features.steps, step)), step.apply(matrix)


def _loadings(projection: Projection, names: list[str]) -> dict[str, tuple[float, ...]]:
    weights = projection.weights[:, :SHOWN_COMPONENTS]
    heaviest = np.sort(np.argsort(-np.abs(weights).max(axis=1), kind="stable")[:SHOWN_LOADINGS])
    return {names[column]: tuple(weights[column].tolist()) for column in heaviest}
