"""Permutation importance: how much worse a version scores on its test rows when one column is shuffled."""

import numpy as np
import orjson

from app.learning.explaining.explainer import Explainer, shuffled
from app.learning.explaining.shapes import ColumnImportance, Importance
from app.learning.metrics import defined, metric_named
from app.learning.rows import Rows, sample
from app.notices import Notice

PREDICTIONS = 150_000
LEAST_ROWS = 100
LEAST_REPEATS, MOST_REPEATS = 3, 10
ON_TRAINING_ROWS = Notice(
    "no_test_rows", "The version has no test rows, so this is measured on training rows and rewards overfitting."
)


def importance_of(explainer: Explainer, held_out: Rows, metric_name: str | None) -> Importance:
    """Without a name, by the metric that the version was chosen by."""
    explainer.require_narrow()
    task, columns = explainer.bundle.task, len(explainer.names)
    chosen_by = orjson.loads(explainer.bundle.provenance.recipe_json).get("metric")
    metric, rows = metric_named(metric_name or chosen_by, task.name), held_out if len(held_out) else explainer.fitted
    rows = rows.take(sample(np.arange(len(rows)), max(PREDICTIONS // (LEAST_REPEATS * columns), LEAST_ROWS), 0))
    repeats = min(max(PREDICTIONS // (len(rows) * columns), LEAST_REPEATS), MOST_REPEATS)
    rng = np.random.default_rng(0)
    orders = [rng.permutation(len(rows)) for _ in range(repeats)]
    score = metric(task, rows.y, explainer.predict(rows.values))

    def losses(position: int) -> ColumnImportance:
        scores = np.array([metric(task, rows.y, explainer.predict(shuffled(rows.values, position, o))) for o in orders])
        lost = score - scores if metric.higher_is_better else scores - score
        name = explainer.names[position]
        return ColumnImportance(column=name, importance=defined(lost.mean()), std=defined(lost.std(ddof=1)))

    return Importance(
        metric=metric.name,
        score=defined(score),
        scored_on="test" if len(held_out) else "train",
        rows=len(rows),
        repeats=repeats,
        importance=sorted(map(losses, range(columns)), key=lambda item: -(item.importance or 0)),
        notices=[] if len(held_out) else [ON_TRAINING_ROWS],
    )
