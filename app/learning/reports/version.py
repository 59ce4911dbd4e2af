"""A version's report, made from what training stored."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
import orjson
from pydantic import JsonValue

from app.inference.bayesian import GroupedLines, TreeOfTables
from app.inference.bundle import Bundle
from app.inference.scorers import Linear, Trees
from app.learning.candidates import PREPROCESSING
from app.learning.explaining.coverage import measured_coverage
from app.learning.metrics import metric_named
from app.learning.outcomes import Outcomes
from app.learning.progress import Trial
from app.learning.reports.anatomy import anatomy_of
from app.learning.reports.bayesian import network_of, pooling_of
from app.learning.reports.coefficients import coefficients_of
from app.learning.reports.diagnosis import diagnose, pattern_left
from app.learning.reports.linear_checks import linear_checks
from app.learning.reports.scorecard import scorecard_of
from app.learning.reports.shapes import Scorecard
from app.learning.reports.surface import surface_of
from app.learning.reports.tree_rules import tree_of
from app.learning.reports.version_shapes import (
    Components,
    LossCurve,
    Report,
    ValidationCurve,
    ValidationPoint,
)
from app.learning.results import Card, Evidence, Predictions

MOST_ROWS = 4000
# Their scorers are linear too, but their weights say nothing about the user's columns.
NOT_LINEAR_MODELS = ("baseline", "gam")


def report_of(card: Card, bundle: Bundle, evidence: Evidence) -> Report:
    rows, details = evidence.fitted.take(evidence.fitted.sample(MOST_ROWS, seed=0)), evidence.details
    anatomy = anatomy_of(bundle.predictor)
    coefficients, checks, tree, network = None, [], None, None
    if anatomy and isinstance(anatomy.scorer, Linear) and card.algorithm not in NOT_LINEAR_MODELS:
        coefficients = coefficients_of(anatomy, anatomy.scorer, rows)
        checks = list(linear_checks(card.algorithm, anatomy, anatomy.scorer, rows))
    if anatomy and isinstance(anatomy.scorer, Trees) and card.algorithm == "decision_tree":
        tree = tree_of(anatomy, anatomy.scorer, rows)
    if anatomy and isinstance(anatomy.scorer, TreeOfTables):
        network = network_of(anatomy, anatomy.scorer, rows.signature)
    unseen = [_outcomes(bundle, part) for part in (evidence.cv, evidence.test) if len(part.y)]
    pattern = pattern_left(bundle.predictor, rows)
    scored_on, scorecard = _scorecard(card, bundle, evidence)
    losses = LossCurve(train=list(details.loss_curve), validation=list(details.validation_curve))
    loadings = {name: list(weights) for name, weights in details.components.items()}
    components = Components(explained_variance=list(details.explained_variance), loadings=loadings)
    return Report(
        **dict(scorecard),
        algorithm=card.algorithm,
        scored_on=scored_on,
        metrics_by_part=card.metrics,
        diagnosis=diagnose(card, next(iter(unseen), None), evidence.baseline_output, pattern, checks),
        validation_curves=list(_validation_curves(card, evidence.trials)),
        loss_curve=losses if losses.train or losses.validation else None,
        out_of_bag_score=details.out_of_bag_score,
        components=components if components.explained_variance or loadings else None,
        coefficients=coefficients,
        assumptions=checks,
        tree=tree,
        pooling=pooling_of(bundle.predictor, rows) if isinstance(bundle.predictor, GroupedLines) else None,
        network=network,
        self_training=card.self_training,
        surface=surface_of(bundle.predictor, rows),
        coverage=measured_coverage(bundle, evidence),
        notices=list(card.notices),
    )


def _outcomes(bundle: Bundle, part: Predictions) -> Outcomes:
    """A row that several folds checked is a group of its own, since repeats add no certainty."""
    return Outcomes(bundle.task, part.y, part.outputs, part.row if part.group is None else part.group)


def _scorecard(card: Card, bundle: Bundle, evidence: Evidence) -> tuple[Literal["test", "cv", "train"], Scorecard]:
    task, baseline, test, cv = bundle.task, evidence.baseline_output, evidence.test, evidence.cv
    if len(test.y):
        return "test", scorecard_of(_outcomes(bundle, test), baseline, card.metric)
    if len(cv.y):
        scorecard = scorecard_of(_outcomes(bundle, cv), baseline, card.metric, card.metrics.cv)
        return "cv", scorecard.model_copy(update={"rows": len(np.unique(cv.row))})
    outputs = bundle.predictor.predict(evidence.fitted.values)
    return "train", scorecard_of(Outcomes(task, evidence.fitted.y, outputs), baseline, card.metric)


def _validation_curves(card: Card, trials: Sequence[Trial]) -> Iterator[ValidationCurve]:
    """Successive halving scores candidates on different numbers of rows; only its first round has them all."""
    metric = metric_named(card.metric, card.task)
    complete = [trial for trial in trials if trial.mean is not None and trial.algorithm == card.algorithm]
    fewest = min((trial.rows for trial in complete if trial.rows), default=None)
    worst_first = sorted((t for t in complete if t.rows == fewest), key=lambda trial: -metric.as_loss(trial.mean))
    for name in dict.fromkeys(name for trial in complete for name in trial.params):
        best = {_order(trial.params[name]): trial for trial in worst_first if name in trial.params}
        points = [_point(trial, name) for _, trial in sorted(best.items())]
        if len(points) > 1:
            yield ValidationCurve(parameter=name, chosen=_chosen(card, name), points=points)


def _point(trial: Trial, parameter: str) -> ValidationPoint:
    value = trial.params[parameter]
    return ValidationPoint(value=value, mean=trial.mean or 0, std_error=trial.std_error, train_mean=trial.train_mean)


def _order(value: JsonValue) -> tuple[bytes, float]:
    """Numbers by size, then all else."""
    return (b"", value) if isinstance(value, int | float) else (orjson.dumps(value), 0)


def _chosen(card: Card, parameter: str) -> JsonValue:
    if not parameter.startswith(PREPROCESSING):
        return card.params.get(parameter)
    option, _, setting = parameter.removeprefix(PREPROCESSING).partition(".")
    step = card.preprocessing.get(option)
    return step.get(setting or "method") if isinstance(step, dict) else step
