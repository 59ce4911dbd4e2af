"""How a version's output moves with one column: partial dependence, and accumulated local effects (ALE)."""

from collections.abc import Sequence

import numpy as np

from app.arrays import Floats
from app.errors import Invalid
from app.inference.tasks import Classification
from app.inference.values import Values
from app.learning.explaining.explainer import Explainer, class_named
from app.learning.explaining.shapes import Effect, EffectCurve, Effects
from app.learning.rows import sample

POINTS = 20
DEPENDENCE_ROWS, LOCAL_ROWS = 300, 2000
DEFAULT_COLUMNS = 12
MOST_CLASSES = 10


def effects_of(explainer: Explainer, columns: Sequence[str], label: str | None) -> Effects:
    """Without names, for the most influential columns; texts have no curve."""
    task, texts = explainer.bundle.task, explainer.fitted.values.texts
    positions = [explainer.position(name, "column") for name in dict.fromkeys(columns)]
    for name in (explainer.names[position] for position in positions if position in texts):
        message = f"{name!r} is a text or an image, which has no curve. POST /explain shows what its parts do."
        raise Invalid.at("text_has_no_effect_curve", message, column=name, field="column")
    plain = [position for position in range(len(explainer.names)) if position not in texts]
    outputs = _outputs(explainer, label)
    return Effects(
        target=task.target.name,
        scale="probability" if isinstance(task, Classification) else "target",
        effects=[_effect(explainer, at, outputs) for at in positions or explainer.leading(DEFAULT_COLUMNS, plain)],
    )


def _outputs(explainer: Explainer, label: str | None) -> list[int]:
    task = explainer.bundle.task
    if label is not None:
        return [class_named(task, label, "label")]
    if not isinstance(task, Classification):
        return [0]
    if task.positive is not None:
        return [task.positive]
    return sorted(np.argsort(-np.bincount(explainer.fitted.y.astype(np.int64)), kind="stable")[:MOST_CLASSES].tolist())


def _effect(explainer: Explainer, position: int, outputs: list[int]) -> Effect:
    task, domain, values = explainer.bundle.task, explainer.domains[position], explainer.fitted.values
    grid, rows = domain.grid(POINTS), values.take(sample(np.arange(len(values)), DEPENDENCE_ROWS, 0))
    dependence = [explainer.predict(_set(rows, position, value)).mean(axis=0) for value in grid]
    local = _local_effects(explainer, position, grid) if domain.ordered and len(grid) > 1 else None
    curves = [
        EffectCurve(
            label=task.classes[output] if isinstance(task, Classification) else None,
            partial_dependence=[float(means[output]) for means in dependence],
            ale=None if local is None else local[:, output].tolist(),
        )
        for output in outputs
    ]
    return Effect(
        column=explainer.names[position], values=list(map(explainer.inputs[position].show, grid)), curves=curves
    )


def _local_effects(explainer: Explainer, position: int, grid: Floats) -> Floats:
    """Rows move only across their own stretch of the grid, so columns that go together are not pulled apart."""
    values = explainer.fitted.values
    rows = values.take(sample(np.flatnonzero(~np.isnan(values.numbers[:, position])), LOCAL_ROWS, 0))
    column = rows.numbers[:, position]
    ends = grid.searchsorted(column).clip(1, len(grid) - 1)
    rises = explainer.predict(_set(rows, position, grid[ends])) - explainer.predict(
        _set(rows, position, grid[ends - 1])
    )
    totals = np.zeros((len(grid), rises.shape[1]))
    np.add.at(totals, ends, rises)
    curves = (totals / np.bincount(ends, minlength=len(grid)).clip(1)[:, None]).cumsum(axis=0)
    centred: Floats = curves - [np.interp(column, grid, curve).mean() for curve in curves.T]
    return centred


def _set(values: Values, position: int, column: Floats | float) -> Values:
    numbers = values.numbers.copy()
    numbers[:, position] = column
    return Values(numbers, values.texts)
