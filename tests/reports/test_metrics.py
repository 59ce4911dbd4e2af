import math
import pickle

import numpy as np
import pytest
from sklearn import metrics as sk

from app.errors import Invalid
from app.inference.tasks import Classification, Regression
from app.learning.metrics import METRICS, metric_named, score_all
from app.tables.columns import Column, ColumnType

TARGET = Column("y", ColumnType.NUMBER)


def classified(seed, classes, rows=80):
    """Probabilities are coarse, so that many are tied."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(rows) % classes)
    outputs = rng.integers(1, 5, (rows, classes)) + 2.0 * np.eye(classes)[y]
    weights = rng.integers(0, 4, rows).astype(float) if seed % 2 else None
    return y.astype(float), outputs / outputs.sum(axis=1, keepdims=True), weights


def shared_scores(y, decided, outputs, weights):
    expected = {
        "accuracy": sk.accuracy_score(y, decided, sample_weight=weights),
        "error_rate": sk.zero_one_loss(y, decided, sample_weight=weights),
        "balanced_accuracy": sk.balanced_accuracy_score(y, decided, sample_weight=weights),
        "mcc": sk.matthews_corrcoef(y, decided, sample_weight=weights),
        "log_loss": sk.log_loss(y, outputs, sample_weight=weights),
        "brier": sk.brier_score_loss(y, outputs, sample_weight=weights),
    }
    indicators = np.eye(outputs.shape[1])[y.astype(int)]
    for average in ("macro", "weighted"):
        options = {"average": average, "sample_weight": weights}
        rates = sk.precision_recall_fscore_support(y, decided, zero_division=0, **options)
        expected |= {f"{name}_{average}": rates[place] for place, name in enumerate(["precision", "recall", "f1"])}
        expected[f"roc_auc_{average}"] = sk.roc_auc_score(indicators, outputs, **options)
        expected[f"pr_auc_{average}"] = sk.average_precision_score(indicators, outputs, **options)
    return expected


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("seed", range(4))
def test_two_classes_score_as_in_scikit_learn(seed, positive):
    y, outputs, weights = classified(seed, 2)
    decided = np.where(outputs[:, positive] > 0.4, positive, 1 - positive)
    options = {"pos_label": positive, "sample_weight": weights}
    precision, recall = sk.precision_score(y, decided, **options), sk.recall_score(y, decided, **options)
    specificity = sk.recall_score(y, decided, pos_label=1 - positive, sample_weight=weights)
    expected = shared_scores(y, decided, outputs, weights) | {
        "precision": precision,
        "recall": recall,
        "specificity": specificity,
        "f1": sk.f1_score(y, decided, **options),
        "false_positive_rate": 1 - specificity,
        "false_negative_rate": 1 - recall,
        "lift": precision / np.average(y == positive, weights=weights),
        "roc_auc": sk.roc_auc_score(y == positive, outputs[:, positive], sample_weight=weights),
        "pr_auc": sk.average_precision_score(y == positive, outputs[:, positive], sample_weight=weights),
    }

    scores = score_all(Classification(TARGET, (0, 1), positive, 0.4), y, outputs, weights)

    assert {name: scores[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(4))
def test_many_classes_score_as_in_scikit_learn(seed):
    y, outputs, weights = classified(seed, 4)
    expected = shared_scores(y, outputs.argmax(axis=1), outputs, weights)
    expected |= {name: expected[f"{name}_macro"] for name in ("precision", "recall", "f1", "roc_auc", "pr_auc")}

    scores = score_all(Classification(TARGET, (0, 1, 2, 3)), y, outputs, weights)

    assert {name: scores[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(4))
def test_numbers_score_as_in_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=50) + 1e6 * (seed > 1)
    predicted, weights = y + rng.normal(size=50), rng.integers(0, 4, 50) if seed % 2 else np.ones(50, int)
    r2 = sk.r2_score(y, predicted, sample_weight=weights)

    assert score_all(Regression(TARGET), y, predicted[:, None], weights * 1.0 if seed % 2 else None) == pytest.approx(
        {
            "mse": sk.mean_squared_error(y, predicted, sample_weight=weights),
            "rmse": sk.root_mean_squared_error(y, predicted, sample_weight=weights),
            "mae": sk.mean_absolute_error(y, predicted, sample_weight=weights),
            "mape": sk.mean_absolute_percentage_error(y, predicted, sample_weight=weights),
            "r2": r2,
            "relative_squared_error": 1 - r2,
            "correlation": np.corrcoef(y.repeat(weights), predicted.repeat(weights))[0, 1],
        }
    )


def test_a_label_that_the_model_does_not_know_is_an_error():
    outputs = np.array([[0.9, 0.1], [0.2, 0.8], [0.9, 0.1], [0.2, 0.8]])

    scores = score_all(Classification(TARGET, ("a", "b"), 1), np.array([0.0, 1, -1, -1]), outputs)

    assert (scores["accuracy"], scores["precision"], scores["recall"]) == (0.5, 0.5, 1)
    assert scores["log_loss"] > 18


def test_undefined_scores_are_none_and_the_worst_loss():
    task, y, outputs = Classification(TARGET, (0, 1), 1), np.zeros(3), np.tile([0.9, 0.1], (3, 1))
    scores = score_all(task, y, outputs)
    constant = score_all(Regression(TARGET), np.full(3, 0.1), np.full((3, 1), 0.7))

    assert [scores[name] for name in ("roc_auc", "pr_auc", "precision", "recall", "f1")] == [None] * 5
    assert metric_named("roc_auc", "classification").loss(task, y, outputs) == math.inf
    assert (constant["r2"], constant["correlation"]) == (None, None)
    assert set(score_all(task, y[:0], outputs[:0]).values()) == {None}


@pytest.mark.parametrize("metric", [m for m in METRICS["classification"].values() if m.on_labels], ids=lambda m: m.name)
def test_counts_give_the_score_at_each_threshold(metric):
    y, outputs, _ = classified(0, 2)
    thresholds = [0.0, 0.3, 0.5, 0.7, 1.0]
    tn, fp, fn, tp = np.array([np.bincount(2 * (y == 1) + (outputs[:, 1] > t), minlength=4) for t in thresholds]).T

    expected = [metric(Classification(TARGET, (0, 1), 1, threshold), y, outputs) for threshold in thresholds]

    assert metric.from_counts(tp, fp, fn, tn) == pytest.approx(expected, nan_ok=True)


def test_metrics_are_found_by_name_and_cross_between_processes():
    assert pickle.loads(pickle.dumps(metric_named(None, "regression"))).name == "rmse"
    with pytest.raises(Invalid, match="Choose from: mse, rmse"):
        metric_named("accuracy", "regression")
