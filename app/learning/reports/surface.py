"""A model with one or two inputs, computed all over their range."""

import numpy as np

from app.arrays import Floats
from app.inference.predictors import Predictor
from app.inference.signature import Input
from app.inference.tasks import Classification
from app.inference.values import Values
from app.learning.reports.version_shapes import Surface, SurfaceAxis
from app.learning.rows import Rows, sample
from app.tables.columns import ColumnType

STEPS = {1: 300, 2: 100}
MARGIN = {1: 0.0, 2: 0.04}
MOST_ROWS = 600
MOST_LEVELS = 20
DISCRETE = (ColumnType.CATEGORY, ColumnType.BOOLEAN)


def surface_of(predictor: Predictor, rows: Rows) -> Surface | None:
    inputs, task = rows.signature.inputs, rows.task
    if len(inputs) not in STEPS or rows.values.texts or any(len(item.levels) > MOST_LEVELS for item in inputs):
        return None
    shown = rows.take(sample(np.flatnonzero(~np.isnan(rows.values.numbers).any(axis=1)), MOST_ROWS, seed=0))
    if not len(shown):
        return None
    axes = [_axis(item, points, len(inputs)) for item, points in zip(inputs, shown.values.numbers.T, strict=True)]
    grids = [np.round(a.grid) if item.column.type in DISCRETE else a.grid for item, a in zip(inputs, axes, strict=True)]
    outputs = predictor.predict(Values(np.column_stack([grid.ravel() for grid in np.meshgrid(*grids)])))
    classification = task if isinstance(task, Classification) else None
    return Surface(
        axes=axes,
        classes=list(classification.classes) if classification else None,
        predictions=classification.decide(outputs).tolist() if classification else outputs[:, 0].tolist(),
        probabilities=outputs.T.tolist() if classification and len(inputs) == 1 else None,
        actual=shown.y.tolist(),
    )


def _axis(item: Input, points: Floats, dimensions: int) -> SurfaceAxis:
    low, high = float(points.min()), float(points.max())
    margin = 0.49 if item.column.type in DISCRETE or low == high else MARGIN[dimensions] * (high - low)
    marks = np.arange(low, high + 1) if item.column.type in DISCRETE else np.linspace(low, high, 4).round()
    return SurfaceAxis(
        column=item.column.name,
        grid=np.linspace(low - margin, high + margin, STEPS[dimensions]).tolist(),
        ticks=None if item.column.type is ColumnType.NUMBER else {str(item.show(at)): at for at in marks.tolist()},
        points=points.tolist(),
    )
