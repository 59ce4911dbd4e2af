"""Which assumptions a linear version makes, and the rows to check them on."""

from collections.abc import Iterator

import numpy as np

from app.arrays import Floats
from app.inference.scorers import Linear, Link
from app.learning.reports import assumptions
from app.learning.reports.anatomy import Anatomy
from app.learning.reports.assumptions import Fit, Measurements
from app.learning.reports.version_shapes import Assumption
from app.learning.rows import Rows
from app.tables.columns import ColumnType

MOST_COLUMNS = 300
# A row that the model is all but sure of would otherwise outweigh all the others.
LEAST_VARIANCE = 1e-4


def linear_checks(algorithm: str, anatomy: Anatomy, scorer: Linear, rows: Rows) -> Iterator[Assumption]:
    inputs, terms = _measurements(rows), anatomy.features.transform(rows.values)
    if isinstance(terms, np.ndarray) and terms.shape[1] <= MOST_COLUMNS:
        yield from _of_errors(anatomy, scorer, terms, rows.y, inputs)
    yield assumptions.collinearity(inputs)
    yield assumptions.leverage(inputs)
    if algorithm == "lda":
        yield assumptions.equal_covariances(inputs, rows.y)


def _of_errors(anatomy: Anatomy, scorer: Linear, terms: Floats, y: Floats, inputs: Measurements) -> list[Assumption]:
    sums, units = terms @ scorer.weights[:, 0] + scorer.bias[0], anatomy.units
    if scorer.link is Link.IDENTITY and len(scorer.bias) == 1:
        fitted = sums * units.scale + units.shift
        residuals = (y if units.log_offset is None else np.log(y + units.log_offset)) - fitted
        return assumptions.error_checks(Fit(terms, fitted, residuals, np.ones(len(y))), inputs)
    if scorer.link not in (Link.LOGISTIC, Link.EXP):
        return []
    mean = anatomy.finished(scorer.score(terms))[:, -1]
    spread = np.sqrt(np.maximum(mean if scorer.link is Link.EXP else mean * (1 - mean), LEAST_VARIANCE))
    return [assumptions.linearity(Fit(terms, sums, (y - mean) / spread, spread), inputs)]


def _measurements(rows: Rows) -> Measurements:
    numbers, positions = rows.values.numbers, rows.signature.positions(ColumnType.NUMBER)
    varying = [at for at in positions if np.fmin.reduce(numbers[:, at]) < np.fmax.reduce(numbers[:, at])][:MOST_COLUMNS]
    values = numbers[:, varying]
    filled = np.where(np.isnan(values), np.nanmean(values, axis=0), values)
    return Measurements([rows.signature.names[at] for at in varying], filled)
