"""Further matrix columns made from numbers: linear pieces, arithmetic on pairs, and target means by value."""

from collections.abc import Iterator
from itertools import combinations, pairwise

import numpy as np

from app.arrays import Floats, Ints
from app.inference.encoding import Encoding, Form, Output, Read
from app.learning.options import Preprocessing
from app.learning.preprocessing.categories import ENCODING_FOLDS, Encoded, numeric_targets, smoothed_means
from app.learning.preprocessing.numbers import number_outputs, scaled
from app.learning.rows import Rows, sample
from app.learning.splits import deal
from app.tables.columns import ColumnType

PAIRED_COLUMNS = 12
SCREENING_ROWS = 4000
SCREENING_BINS = 12
OPERATIONS = (Read.SUM, Read.DIFFERENCE, Read.PRODUCT, Read.RATIO)


def derived_outputs(rows: Rows, options: Preprocessing, seed: int) -> Iterator[Encoded]:
    scales = rows.signature.positions(ColumnType.NUMBER, ColumnType.DATETIME)
    for source in scales if options.ramps else ():
        yield from map(Encoded, _ramps(source, rows.values.numbers[:, source], options.ramps or 0))
    if options.arithmetic:
        for output in _best_pairs(
            rows.take(sample(np.arange(len(rows)), SCREENING_ROWS, seed)), scales, options.arithmetic
        ):
            yield Encoded(next(number_outputs(output, rows, options)))
    if options.value_means:
        parts = deal(rows, ENCODING_FOLDS, seed)
        for source in scales:
            yield from _value_means(source, rows, parts, options)


def _ramps(source: int, column: Floats, count: int) -> Iterator[Output]:
    """Each rises by 1 between two knots, and is centred. A penalty on their weights keeps a curve smooth."""
    present = np.sort(column[~np.isnan(column)])
    distinct = np.unique(present)
    if len(distinct) <= 2:
        return
    knots = distinct
    if len(distinct) > count + 1:
        # A value that fills most rows would take most knots, so half of them go by distinct value.
        shares = np.linspace(0, 1, count + 1)
        knots = np.unique(np.quantile(present, shares, method="nearest"))
        if len(knots) <= count // 2:
            knots = np.union1d(knots, np.quantile(distinct, shares[::2], method="nearest"))
    for low, high in pairwise(knots):
        centre = float(present.clip(low, high).mean())
        yield Output(source, fill=centre, low=low, high=high, shift=centre, scale=high - low)


def _value_means(source: int, rows: Rows, parts: Ints, options: Preprocessing) -> Iterator[Encoded]:
    column = rows.values.numbers[:, source]
    values, codes = np.unique(column, return_inverse=True)
    knots = values[~np.isnan(values)]
    if not 10 < len(knots) <= len(rows) / 8 or rows.task.width > 2:
        return
    [target] = numeric_targets(rows)
    means, crossed = smoothed_means(codes, len(knots) + 1, target, parts)
    table = np.concatenate([knots, means[:-1]])
    output = scaled(Output(source, form=Form.INTERPOLATE, table=table, fill=means[-1]), crossed, options)
    yield Encoded(output, (crossed - output.shift) / output.scale)


def _best_pairs(rows: Rows, sources: list[int], count: int) -> list[Output]:
    """Greedily, those that best explain what a sum of single columns' curves leaves over."""
    residual = np.array([target - target.mean() for target in numeric_targets(rows)])
    singles = [_binned(column) for column in rows.values.numbers.T]
    merit = {source: _explain(singles[source], residual)[0] for source in sources if singles[source].max() > 1}
    paired = sorted(sorted(merit, key=lambda source: -merit[source])[:PAIRED_COLUMNS])
    for bins in singles * 3:
        residual -= 0.7 * _explain(bins, residual)[1][:, bins]
    outputs = [Output(a, operation, b) for a, b in combinations(paired, 2) for operation in OPERATIONS]
    binned = [_binned(column) for column in Encoding.of(len(singles), outputs).transform(rows.values).T]
    shortlist = sorted(range(len(outputs)), key=lambda index: -_explain(binned[index], residual)[0])[: 4 * count]
    chosen = []
    for _ in range(min(count, len(shortlist))):
        best = max(shortlist, key=lambda index: _explain(binned[index], residual)[0])
        shortlist.remove(best)
        chosen.append(outputs[best])
        residual -= _explain(binned[best], residual)[1][:, binned[best]]
    return chosen


def _binned(column: Floats) -> Ints:
    ordered = np.sort(column)
    edges = np.unique(ordered[np.arange(1, SCREENING_BINS) * len(ordered) // SCREENING_BINS])
    return np.searchsorted(edges, column)


def _explain(bins: Ints, residual: Floats) -> tuple[float, Floats]:
    """The squared error that each bin's mean would remove, and those means."""
    sums = np.array([np.bincount(bins, row) for row in residual])
    means = sums / (np.bincount(bins) + 5)
    return float(np.vdot(sums, means)), means
