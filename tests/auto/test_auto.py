import dataclasses

import numpy as np
import pytest
from sklearn.datasets import make_classification, make_friedman1
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error

from app.errors import Failed
from app.inference.predictors import Pipeline
from app.inference.scorers import Linear, Stock
from app.learning.progress import Monitor
from tests.support.learning import learn, mixed, numbered, table_of, versions


def stopping_after(count):
    """Counting trials rather than seconds keeps these tests true on a slow machine."""
    trials = []
    return Monitor(on_trial=lambda trial, state: trials.append(trial), should_stop=lambda: len(trials) >= count)


def auto(table, trials=4, **options):
    return learn(table, "auto", monitor=stopping_after(trials), time_budget_seconds=600, **options)


def pipelines(node):
    if isinstance(node, Pipeline):
        return [node]
    return [found for member in getattr(node, "members", None) or [node.member] for found in pipelines(member)]


def columns(matrix):
    return {f"x{number}": column.tolist() for number, column in enumerate(matrix.T)}


@pytest.fixture(scope="module")
def curved():
    matrix, y = make_friedman1(1600, noise=0.5, random_state=0)
    return matrix, y, auto(numbered(matrix[:600], y[:600]), 7, split={"test_size": 0})


def test_it_learns_what_a_line_cannot_and_its_cv_score_holds_on_new_rows(curved):
    matrix, y, version = curved
    line = LinearRegression().fit(matrix[:600], y[:600])

    error = root_mean_squared_error(y[600:], version.outputs(**columns(matrix[600:]))[:, 0])

    assert error < 0.7 * root_mean_squared_error(y[600:], line.predict(matrix[600:]))
    assert error < 1.15 * version.metrics.cv["rmse"]


def test_the_version_lists_its_members_and_the_best_simple_model(curved):
    *_, version = curved
    complete = {trial.mean for trial in version.evidence.trials if trial.state == "complete"}

    assert sum(member.weight for member in version.members) == pytest.approx(1)
    assert {member.cv for member in version.members} <= complete
    assert version.best_simple.algorithm == "ridge"


def test_the_blend_is_wholly_compiled(curved):
    *_, version = curved

    assert not any(isinstance(part.scorer, Stock) for part in pipelines(version.bundle.predictor))


def test_noise_scores_no_better_than_chance():
    rng = np.random.default_rng(0)

    version = auto(numbered(rng.normal(size=(300, 20)), rng.choice(["a", "b"], 300)), split={"test_size": 0})

    assert version.metrics.cv["log_loss"] > np.log(2) - 0.02


@pytest.mark.parametrize(("target", "metric"), [("left", "f1"), ("left", "roc_auc"), ("spend", "mae")])
def test_it_takes_a_mixed_table_and_the_callers_metric(target, metric):
    version = auto(mixed(target, 300), 3, metric=metric)

    better = np.less if metric == "mae" else np.greater
    assert {trial.metric for trial in version.evidence.trials} == {metric}
    assert better(version.metrics.cv[metric], version.metrics.baseline[metric])


def test_many_classes_one_of_them_a_single_row():
    matrix, y = make_classification(600, 8, n_informative=8, n_redundant=0, n_classes=12, class_sep=3, random_state=0)
    y[0] = 12

    version = auto(numbered(matrix, y))

    assert version.outputs(**columns(matrix[:5])).sum(axis=1) == pytest.approx(1)
    assert len(version.classes) == 13
    assert version.metrics.test["accuracy"] > 0.6


def test_a_handful_of_rows_is_enough():
    version = auto(table_of(c=range(0, 40, 5), y=[32 + 9 * n for n in range(8)]), 12)

    assert version.outputs(c=[22])[0, 0] == pytest.approx(71.6, abs=0.5)


def test_under_a_time_split_it_is_served_by_fits_that_saw_the_latest_training_rows():
    day = np.arange(600)
    y = np.where(day >= 430, 10.0, 0.0) + np.random.default_rng(0).normal(0, 0.1, 600)

    version = auto(table_of(day=day + 1000, y=y), split={"time": "day"})

    assert version.evidence.cv.row.min() > 0
    assert version.metrics.test["rmse"] < 0.6 * version.metrics.baseline["rmse"]


def test_interpretable_gives_one_readable_model():
    matrix = np.random.default_rng(0).normal(size=(300, 3))

    version = auto(numbered(matrix, matrix @ [1, 2, 3]), 6, interpretable=True)

    [only] = pipelines(version.bundle.predictor)
    assert isinstance(only.scorer, Linear)
    assert {trial.algorithm for trial in version.evidence.trials} <= {"baseline", "ridge", "decision_tree"}


def test_a_latency_that_nothing_can_meet_is_told_and_not_met_with_the_baseline():
    with pytest.raises(Failed, match="max_latency_ms"):
        auto(mixed("left"), 2, max_latency_ms=1e-6)


def test_stop_keeps_the_best_so_far():
    version = auto(mixed("left", 300), 3)

    assert [trial.algorithm for trial in version.evidence.trials] == ["baseline", "lightgbm", "logistic_regression"]
    assert version.metrics.cv["log_loss"] < version.metrics.baseline["log_loss"]


def test_refit_keeps_the_members_and_uses_every_row():
    measured, whole = versions(mixed("spend"), stopping_after(5), time_budget_seconds=600, refit=True)

    assert whole.members == measured.members
    assert dataclasses.astuple(whole.rows)[:2] == (150, 0)


def test_a_table_too_large_for_its_budget_gets_one_validation_set_and_still_a_model():
    matrix, y = make_friedman1(20_000, random_state=0)

    version = learn(numbered(matrix, y), "auto", time_budget_seconds=0.5)

    assert "single_validation_set" in version.told
    assert version.metrics.test["r2"] > 0.1
