"""Whether a version overfits or underfits, judged by its squared error, of values or of probabilities."""

from collections.abc import Sequence

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from app.arrays import Floats
from app.inference.predictors import Predictor
from app.inference.tasks import OF_ROWS, Classification, Tagging, Task, TaskName
from app.learning.metrics import METRICS, Metric
from app.learning.outcomes import Outcomes, Tally
from app.learning.reports.bootstrap import intervals
from app.learning.reports.shapes import Finding
from app.learning.reports.version_shapes import Assumption
from app.learning.results import Card
from app.learning.rows import Rows
from app.learning.splits import deal
from app.notices import readable

SQUARED_ERROR: dict[TaskName, Metric] = {
    "classification": METRICS["classification"]["brier"],
    "regression": METRICS["regression"]["mse"],
    "sequence": METRICS["sequence"]["brier"],
}
# Shares of the baseline's error.
SMALL, LARGE = 0.05, 0.15
NOTABLE_RATIO = 1.5
NOTABLE_PATTERN = 0.1
FEWEST_ROWS = 30
# A forest's cost grows with its outputs, so it is given only the classes with most error.
MOST_CLASSES = 30

SIMPLER = {
    "decision_tree": "a lower max_depth, a higher min_samples_leaf or ccp_alpha",
    "random_forest": "a higher min_samples_leaf (a forest always fits its own rows closely, and may still be the best)",
    "extra_trees": "a higher min_samples_leaf (a forest always fits its own rows closely, and may still be the best)",
    "lightgbm": "fewer num_leaves, a lower learning_rate or a higher min_child_samples",
    "hist_gradient_boosting": "fewer max_leaf_nodes or a lower learning_rate",
    "linear_regression": "ridge or lasso, fewer columns or a lower polynomial_degree",
    "ridge": "a higher alpha, fewer columns or a lower polynomial_degree",
    "logistic_regression": "a lower C or fewer columns",
    "svm": "a lower C or gamma",
    "knn": "more n_neighbors",
    "crf": "a higher c1 or c2 (a CRF always fits its own words closely, and may still be the best)",
    "hmm": "a higher alpha, or crf",
    "mlp": "a higher alpha or smaller layers",
}
MORE_FLEXIBLE = "Try a more flexible model: polynomial_degree, a weaker penalty, deeper trees, or the algorithm auto."


def diagnose(
    card: Card, held: Outcomes | None, baseline_output: Floats, pattern: float, assumptions: Sequence[Assumption]
) -> Finding:
    """`held` are predictions for rows that their fit never saw; `pattern` is from `pattern_left`."""
    error, broken = SQUARED_ERROR[card.task], {check.name: check for check in assumptions if check.holds is False}
    train = card.metrics.train.get(error.name)
    if held is None or train is None:
        message = "No rows were held out, so nothing shows how the model does on new ones."
        return Finding(code="not_validated", message=message, advice="Train with cross-validation or a test split.")
    score = error.measure(Tally(held))
    baseline = error(held.task, held.y, np.broadcast_to(baseline_output, held.outputs.shape))
    lowest, _ = intervals(held, [error], {error.name: score})[error.name] or (score, score)
    figures = f"Its {error.name} is {readable(train)} in training and {readable(score)} on new rows"
    figures += f" (baseline: {readable(baseline)})."
    if ("linearity" in broken or pattern > NOTABLE_PATTERN) and train > SMALL**2 * baseline:
        message = f"The model underfits: its errors follow a pattern that a more flexible model could learn. {figures}"
        return Finding(code="underfits", message=message, advice=MORE_FLEXIBLE)
    if train < lowest and score - train > (SMALL if score > NOTABLE_RATIO * train else LARGE) * baseline:
        simpler = SIMPLER.get(card.algorithm, "a simpler or more strongly penalised model")
        message = f"The model overfits: it does much better on the rows that it learned from. {figures}"
        return Finding(code="overfits", message=message, advice=f"Try more rows, or {simpler}.")
    if train > (1 - SMALL) * baseline:
        message = f"The model underfits: even on its training rows it is little better than the baseline. {figures}"
        return Finding(code="underfits", message=message, advice=f"{MORE_FLEXIBLE} If none helps, add better columns.")
    if odd := broken.get("leverage") or broken.get("outliers"):
        message = f"The model neither clearly overfits nor underfits, but odd rows sway it. {figures}"
        return Finding(code=odd.name, message=message, advice=odd.message)
    message = f"The model shows no clear sign of overfitting or underfitting. {figures}"
    has_curve = card.task in OF_ROWS and card.signature  # The card of one of several targets has no signature.
    advice = "A learning curve shows whether more rows would help." if has_curve else None
    return Finding(code="fits_well", message=message, advice=advice)


def pattern_left(predictor: Predictor, rows: Rows) -> float:
    """The share of the training error that a small forest can predict from the inputs; 0 if it may be chance."""
    parts = deal(rows, 2, 0)
    if isinstance(rows.task, Tagging) or min(np.count_nonzero(parts), np.count_nonzero(parts == 0)) < FEWEST_ROWS // 2:
        return 0.0
    errors = ideal_outputs(rows.task, rows.y) - predictor.predict(rows.values)
    errors = errors[:, np.sort(np.argsort(-(errors**2).sum(axis=0))[:MOST_CLASSES])]
    inputs = rows.values.numbers
    forest = ExtraTreesRegressor(20, min_samples_leaf=3, max_features=min(inputs.shape[1], 20), random_state=0)
    foreseen = cross_val_predict(forest, inputs, errors.squeeze(), cv=PredefinedSplit(parts)).reshape(errors.shape)
    before, after = (errors**2).sum(axis=1), ((errors - foreseen) ** 2).sum(axis=1)
    gains = before - after
    return float(gains.sum() / before.sum()) if gains.mean() > 3 * gains.std() / np.sqrt(len(gains)) else 0.0


def ideal_outputs(task: Task, y: Floats) -> Floats:
    return (y[:, None] == np.arange(task.width)).astype(np.float64) if isinstance(task, Classification) else y[:, None]
