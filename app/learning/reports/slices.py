"""Scores by group of rows."""

import numpy as np

from app.arrays import Floats, Ints
from app.errors import Invalid
from app.learning.metrics import Metric, scores_of
from app.learning.outcomes import Outcomes, Tally
from app.learning.reports.bootstrap import intervals
from app.learning.reports.shapes import Group, Slice
from app.tables.columns import Cells, Column, ColumnType, Label

MOST_GROUPS = 50
MOST_NUMBERS = 24
RANGES = 5


def slice_of(outcomes: Outcomes, metric: Metric, column: Column, cells: Cells, scored: Ints) -> Slice:
    """`scored` are the rows among the cells that the outcomes are for."""
    if column.type is ColumnType.IMAGE:
        message = f"{column.name!r} holds images, which make no slices. Name another column."
        raise Invalid.at("not_for_images", message, column=column.name, field="slices")
    positions, distinct = column.read_distinct(cells)
    present, positions = np.unique(positions[scored], return_inverse=True)
    values = [distinct[at] if at >= 0 else None for at in present.tolist()]
    if column.type in (ColumnType.NUMBER, ColumnType.DATETIME) and len(values) > MOST_NUMBERS:
        positions, labels = _ranges(column, np.array(values, np.float64)[positions])
        listed = np.unique(positions).tolist()
    else:
        labels = list(map(column.show, values))
        listed = np.argsort(-np.bincount(positions), kind="stable")[:MOST_GROUPS].tolist()
        listed.sort(key=lambda at: (values[at] is None, values[at]))
    rest = ~np.isin(positions, listed)
    return Slice(
        column=column.name,
        groups=[_group(labels[at], outcomes.take(positions == at), metric) for at in listed],
        other=_group(None, outcomes.take(rest), metric) if rest.any() else None,
    )


def _ranges(column: Column, numbers: Floats) -> tuple[Ints, list[Label | None]]:
    """Ranges with about as many rows each, then one group for missing values."""
    tops = np.unique([part[-1] for part in np.array_split(np.sort(numbers[~np.isnan(numbers)]), RANGES)])
    positions = tops.searchsorted(numbers)
    ends = [(numbers[positions == at].min(), top) for at, top in enumerate(tops)]
    return positions, [*(f"{column.show(low)} to {column.show(high)}" for low, high in ends), None]


def _group(value: Label | None, outcomes: Outcomes, metric: Metric) -> Group:
    scores, actual, predicted = scores_of(Tally(outcomes)), None, None
    if outcomes.task.name == "regression":
        actual, predicted = outcomes.y.mean(), outcomes.outputs.mean()
    elif outcomes.positive is not None:
        actual, predicted = np.mean(outcomes.y == outcomes.positive), np.mean(outcomes.decisions == outcomes.positive)
    return Group(
        value=value,
        rows=len(outcomes.y),
        metrics=scores,
        interval=intervals(outcomes, [metric], scores)[metric.name],
        mean_actual=actual,
        mean_predicted=predicted,
    )
