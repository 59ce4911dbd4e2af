"""The labels and weights that an estimator is fitted on, and the way back from its outputs."""

import numpy as np

from app.arrays import Floats, Ints
from app.errors import Invalid
from app.inference.predictors import Finish, TargetUnits, Widening
from app.inference.tasks import Classification
from app.learning.options import Preprocessing
from app.learning.rows import Rows


def fit_target(rows: Rows, log: bool, standardise: bool) -> Finish | None:
    if isinstance(rows.task, Classification):
        seen = np.unique(rows.y).astype(np.int64)
        return Widening(seen, rows.task.width) if len(seen) < rows.task.width else None
    if log and rows.y.min() < 0:
        raise Invalid("negative_target", "`log_target` needs a target with no negative values.")
    units = TargetUnits(log_offset=float(rows.y.min() == 0) if log else None)
    if standardise:
        y = for_estimator(rows, units)
        return TargetUnits(float(y.mean()), float(y.std()) or 1.0, units.log_offset)
    return units if log else None


def for_estimator(rows: Rows, finish: Finish | None) -> Floats | Ints:
    """A class that the fit has not seen takes a neighbour's place; that can happen only in rows that it watches."""
    if isinstance(finish, TargetUnits):
        y = rows.y if finish.log_offset is None else np.log(np.maximum(rows.y + finish.log_offset, 1e-9))
        return (y - finish.shift) / finish.scale
    if isinstance(finish, Widening):
        return np.searchsorted(finish.seen[:-1], rows.y)
    return rows.y.astype(np.int64) if isinstance(rows.task, Classification) else rows.y


def row_weights(rows: Rows, options: Preprocessing) -> Floats | None:
    if options.class_weight is None or not isinstance(rows.task, Classification):
        return rows.weights
    labels = rows.y.astype(np.int64)
    if options.class_weight == "balanced":
        counts = np.bincount(labels)
        by_class = len(labels) / (np.count_nonzero(counts) * np.maximum(counts, 1))
    else:
        by_class = np.ones(rows.task.width)
        for label, weight in options.class_weight.items():
            by_class[class_position(rows.task, label, "class_weight")] = weight
    return by_class[labels] * (1 if rows.weights is None else rows.weights)


def class_position(task: Classification, label: object, option: str) -> int:
    if (position := task.position_of(label)) is None:
        classes = ", ".join(map(repr, task.classes[:20]))
        raise Invalid("unknown_label", f"`{option}` names {label!r}, but the target's classes are {classes}.")
    return position
