"""Histograms of the training rows, and how far later counts have moved from them."""

from dataclasses import dataclass, replace

import numpy as np

from app.arrays import Bools, Floats
from app.inference.histograms import BINS, EDGES, MISSING, Histograms, summary
from app.inference.predictors import Predictor
from app.inference.sequences.grouping import IDS
from app.inference.signature import Input
from app.inference.tasks import AnyTask, Classification, Tagging
from app.learning.outcomes import ratio
from app.learning.rows import Rows, sample
from app.tables.cells import text_of
from app.tables.columns import ColumnType

INPUT_ROWS, PREDICTED_ROWS = 20_000, 1000
MOST_CELLS = 2_000_000
QUANTILES = (0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.98)
HEAVY_SHARE = 0.05
# Levels are ranked by their training counts, so those of rare ones are too high by luck.
LEVEL_ROWS = 10

MEASURES = {ColumnType.TEXT: "length ", ColumnType.IMAGE: "brightness "}

LEAST_ROWS = 100
THRESHOLD = 0.1
FALSE_ALARMS = 0.001
MIXES = np.linspace(0, 1, 11)[:, None]


def training_histograms(train: Rows, test: Rows, out_of_fold: Floats, predictor: Predictor) -> Histograms:
    signature, width = train.signature, train.task.width
    most = min(INPUT_ROWS, max(PREDICTED_ROWS, MOST_CELLS // len(signature.inputs)))
    numbers = train.values.numbers[sample(np.arange(len(train)), most, 0)]
    fitted, tested = _some_outputs(train, predictor), _some_outputs(test, predictor)
    held_out = np.vstack(
        [tested, out_of_fold[sample(np.arange(len(out_of_fold)), max(PREDICTED_ROWS - len(tested), 0), 0)]]
    )
    categorical = np.array([*(item.column.type is ColumnType.CATEGORY for item in signature.inputs), False])
    edges = np.full((len(categorical), EDGES), np.inf)
    for position, column in enumerate([*numbers.T, np.vstack([fitted, held_out])[:, -1]]):
        found = (_level_edges if categorical[position] else _number_edges)(column[~np.isnan(column)])
        edges[position, : len(found)] = found
    if isinstance(train.task, Tagging):
        edges[IDS] = np.inf  # New sequences have new ids.
    if width > 2:
        edges[-1] = np.where(np.arange(1, EDGES + 1) < width, np.arange(1, EDGES + 1), np.inf)
    empty = Histograms(edges, categorical, np.empty(0), np.empty(0))
    empty.count(np.ascontiguousarray(numbers), np.zeros((len(numbers), 1)), 1.0, sums := np.zeros(empty.sums_shape))
    sums[-2] = _counts(edges[-1], fitted)
    return replace(empty, fitted=sums[:-1], held_out=_counts(edges[-1], held_out))


def _some_outputs(rows: Rows, predictor: Predictor) -> Floats:
    values = rows.values.take(rows.sample(PREDICTED_ROWS, 0))
    return np.ascontiguousarray(predictor.predict(values)) if len(rows) else np.empty((0, rows.task.width))


def _counts(edges: Floats, outputs: Floats) -> Floats:
    places = edges.searchsorted([summary(outputs, row) for row in range(len(outputs))], "right")
    return np.bincount(places, minlength=BINS).astype(np.float64)


def _level_edges(codes: Floats) -> Floats:
    common = int(np.count_nonzero(np.bincount(codes[codes >= 0].astype(np.int64)) >= LEVEL_ROWS))
    return np.arange(1.0, min(common, EDGES) + 1)


def _number_edges(values: Floats) -> Floats:
    """A value that many rows share gets a bin of its own."""
    if not len(values):
        return values
    ordered = np.sort(values)
    edges = np.unique(ordered[(np.array(QUANTILES) * len(ordered)).astype(np.int64)])
    copies = ordered.searchsorted(edges, "right") - ordered.searchsorted(edges)
    return np.union1d(edges, np.nextafter(edges[copies > max(1, HEAVY_SHARE * len(ordered))], np.inf))


@dataclass(frozen=True)
class Verdicts:
    """An item for each input, and a last for the prediction. A score is NaN where it cannot be told."""

    rows: int
    enough_rows: bool
    scores: Floats
    drifted: Bools
    expected: Floats
    observed: Floats


def judge(histograms: Histograms, sums: Floats) -> Verdicts:
    """A column has drifted if its change is both large, and too large for chance among so many columns."""
    (total, squares), fitted, held_out = sums[-1, :2], histograms.fitted, histograms.held_out
    effective = total**2 / squares if total else 0.0  # Sampled rows say less than the rows that they stand for.
    observed, enough = sums[:-1] / (total or 1), round(effective) >= LEAST_ROWS
    scores, chances = np.full(len(fitted), np.nan), np.ones(len(fitted))
    expected = fitted.copy()
    if held_out.any():
        # A model is surer of rows that it was fitted on, and traffic may hold any share of those.
        mixes = (1 - MIXES) * held_out / held_out.sum() + MIXES * fitted[-1] / fitted[-1].sum()
        mixes /= (1 - MIXES) ** 2 / held_out.sum() + MIXES**2 / fitted[-1].sum()
        expected[-1] = mixes[_compare(mixes, observed[-1:] * effective)[0].argmin() if enough else 0]
    if enough:
        scores, chances = _compare(expected, observed * effective)
        scores[-1] = scores[-1] if held_out.any() else np.nan
    drifted = (scores >= THRESHOLD) & (chances < FALSE_ALARMS / len(fitted))
    return Verdicts(round(total), enough, scores, drifted, _shares(expected), observed)


def _compare(before: Floats, after: Floats) -> tuple[Floats, Floats]:
    """For each row of counts: the stability index less what chance gives, and the G-test's p-value."""
    from scipy.special import chdtrc  # Slow to import, and no prediction needs it.

    both = before + after
    used, pooled = both > 0, _shares(both)
    freedom = np.maximum(used.sum(axis=1) - 1, 1)
    evidence = sum(side * np.log(np.where(side > 0, ratio(_shares(side), pooled), 1)) for side in (before, after))
    # Each side gets half a row a bin in the pooled shares, so that an empty one has a finite logarithm.
    old, new = (_shares(side + pooled * freedom[:, None] / 2) + ~used for side in (before, after))
    index = ((new - old) * np.log(new / old)).sum(axis=1)
    chance = freedom * (1 / before.sum(axis=1) + 1 / after.sum(axis=1))
    return np.maximum(index - chance, 0), chdtrc(freedom, 2 * np.maximum(np.sum(evidence, axis=1), 0))


def _shares(counts: Floats) -> Floats:
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def bin_labels(histograms: Histograms, inputs: tuple[Input, ...], task: AnyTask) -> list[dict[int, str]]:
    """What each bin holds, in the user's own values."""
    *of_inputs, of_output = [row[np.isfinite(row)] for row in histograms.edges]
    labels = [
        _input_labels(item, edges) | {MISSING: "(missing)"} for item, edges in zip(inputs, of_inputs, strict=True)
    ]
    if isinstance(task, Classification) and task.width > 2:
        return [
            *labels,
            _named([str(text_of(label)) for label in task.classes], len(of_output) + (len(task.classes) <= MISSING)),
        ]
    prefix = f"P({text_of(task.classes[-1])}) " if isinstance(task, Classification) else ""
    return [*labels, _ranges(of_output, [f"{edge:.6g}" for edge in of_output], prefix)]


def _input_labels(item: Input, edges: Floats) -> dict[int, str]:
    column = item.column
    if column.type is ColumnType.CATEGORY:
        return _named(list(item.levels), len(edges))
    if column.type is ColumnType.BOOLEAN:
        return {int(edges.searchsorted(value, "right")): str(text_of(column.show(value))) for value in (0.0, 1.0)}
    if column.type is ColumnType.DATETIME:
        return _ranges(edges, [str(column.show(round(edge))) for edge in edges.tolist()], "")
    return _ranges(edges, [f"{edge:.6g}" for edge in edges], MEASURES.get(column.type, ""))


def _named(names: list[str], count: int) -> dict[int, str]:
    return dict(enumerate([*names[:count], "(other)"]))


def _ranges(edges: Floats, shown: list[str], prefix: str) -> dict[int, str]:
    labels, low = [], ""
    for place, text in enumerate(shown):
        closes = place and edges[place] == np.nextafter(edges[place - 1], np.inf)
        labels.append(shown[place - 1] if closes else f"{low}, < {text}" if low else f"< {text}")
        low = f"> {shown[place - 1]}" if closes else f"≥ {text}"
    return {place: prefix + label for place, label in enumerate([*labels, low or "any"])}
