"""What can be known to be wrong is refused before a job exists, with the way out."""

import sys
from functools import reduce

import pytest

from app.errors import Invalid
from app.learning.checks import check_recipe
from app.tables.columns import ColumnType
from app.tables.summary import ColumnSummary
from tests.support.learning import LIMITS, checked, recipe_of, refusal, table_of

TABLE = table_of(
    x=range(-6, 6),
    gappy=[None, *range(11)],
    kind=list("pqr") * 4,
    same=[1] * 12,
    amount=[n / 2 for n in range(-2, 10)],
    count=[n * 1.5 for n in range(12)],
    y=["ok", "fraud"] * 6,
)
LOGISTIC = {"algorithm": "logistic_regression"}


def nested(depth, **params):
    return reduce(lambda base, _: {"algorithm": "bagging", "params": {"base": base, **params}}, range(depth), LOGISTIC)


@pytest.mark.parametrize(
    ("options", "code", "said"),
    [
        ({"algorithm": "random_forrest"}, "unknown_algorithm", "Did you mean 'random_forest'"),
        ({"algorithm": "lasso"}, "wrong_task", "logistic_regression"),
        (LOGISTIC | {"params": {"c": 1}}, "unknown_parameter", "Allowed: C, penalty"),
        (LOGISTIC | {"params": {"random_state": 1}}, "unknown_parameter", "`seed`"),
        (LOGISTIC | {"params": {"C": -1}}, "bad_parameter", "greater than 0"),
        (LOGISTIC | {"params": {"C": "1"}}, "bad_parameter", "number"),
        (LOGISTIC | {"params": {"penalty": "l1", "solver": "lbfgs"}}, "conflicting_parameters", "saga"),
        ({"algorithm": "decision_tree", "params": {"criterion": "poisson"}}, "bad_parameter", "'gini'"),
        ({"algorithm": "extra_trees", "params": {"oob_score": True}}, "conflicting_parameters", "bootstrap"),
        ({"algorithm": "sgd", "params": {"batch_size": 8, "loss": "hinge"}}, "conflicting_parameters", "stochastic"),
        ({"algorithm": "naive_bayes", "params": {"alpha": 1}}, "conflicting_parameters", "multinomial"),
        (
            {"algorithm": "naive_bayes", "params": {"distribution": "multinomial"}, "preprocessing": {"scale": "none"}},
            "bad_preprocessing",
            "'x' has negative values",
        ),
        ({"algorithm": "voting", "params": {"members": [LOGISTIC, {"algorithm": "lars"}]}}, "wrong_task", "members[1]"),
        ({"algorithm": "voting", "params": {"members": [{"algorithm": "auto"}]}}, "bad_parameter", "`auto`"),
        ({"algorithm": "voting", "params": {"members": [{"name": "svm"}]}}, "bad_parameter", "(algorithm)"),
        ({"algorithm": "voting", "params": {"members": [LOGISTIC] * 21}}, "bad_parameter", "at most 20"),
        ({"algorithm": "voting", "params": {"weights": [1]}}, "conflicting_parameters", "each of the `members`"),
        ({"algorithm": "bagging", "params": {"base.depth": 3}}, "unknown_parameter", "max_depth"),
        (nested(4), "nested_too_deep", "3 deep"),
        (nested(2, n_estimators=100), "too_large_to_fit", "10,000 fits"),
        ({"algorithm": "knn", "preprocessing": {"class_weight": "balanced"}}, "bad_preprocessing", "threshold"),
        (LOGISTIC | {"preprocessing": {"class_weight": {"Fraud!": 2}}}, "unknown_label", "'fraud'"),
        (LOGISTIC | {"preprocessing": {"impute": "none"}}, "bad_preprocessing", "no gaps"),
        (LOGISTIC | {"preprocessing": {"log": ["kind"]}}, "wrong_column_type", "'kind'"),
        (LOGISTIC | {"preprocessing": {"sample_weight": "x"}}, "bad_weights", "zero or more"),
        (LOGISTIC | {"preprocessing": {"sample_weight": "gappy"}}, "missing_value", "'gappy'"),
        (LOGISTIC | {"positive_label": "yes"}, "unknown_label", "'fraud'"),
        (LOGISTIC | {"split": {"time": "gappy"}}, "missing_value", "'gappy'"),
        (LOGISTIC | {"split": {"group": "same"}}, "too_few_rows", "groups"),
        (LOGISTIC | {"split": {"column": "kind"}}, "bad_split", "`train`"),
        (LOGISTIC | {"split": {"time": "x"}, "cv": {"method": "shuffle"}}, "bad_validation", "future"),
        (LOGISTIC | {"search": {"space": {"C": [1, 0]}}}, "bad_parameter", "C cannot be 0"),
        (LOGISTIC | {"search": {"space": {"C": {"low": -1, "high": 9}}}}, "bad_parameter", "C cannot be"),
        (LOGISTIC | {"search": {"space": {"solver": ["lbfgs"], "penalty": ["l1"]}}}, "conflicting_parameters", "saga"),
        (LOGISTIC | {"search": {}, "cv": {"method": "none"}}, "bad_validation", "needs validation"),
        (LOGISTIC | {"target": "kind", "threshold": 0.3}, "not_binary", "two classes"),
        ({"target": "same"}, "constant_target", "two different values"),
        ({"target": "amount", "algorithm": "poisson"}, "negative_target", "'amount'"),
        ({"target": "amount", "algorithm": "ridge", "preprocessing": {"log_target": True}}, "negative_target", "log"),
        ({"target": "count", "algorithm": "ridge", "metric": "mape"}, "undefined_metric", "`mae`"),
    ],
)
def test_a_wrong_recipe_is_refused_with_the_cause(options, code, said):
    error = refusal(TABLE, **options)

    assert error.code == code
    assert said in error.message


def test_an_absent_extra_is_named(monkeypatch):
    checked(TABLE, algorithm="xgboost")
    monkeypatch.setitem(sys.modules, "xgboost", None)

    assert "fitserve[xgboost]" in refusal(TABLE, algorithm="xgboost").message


@pytest.mark.parametrize(
    ("rows", "options", "way_out"),
    [
        (100_000, {"algorithm": "gaussian_process"}, "nystroem"),
        (100_000, {"algorithm": "voting", "params": {"members": [{"algorithm": "kernel_ridge"}]}}, "nystroem"),
        (1000, {"algorithm": "ridge", "preprocessing": {"polynomial_degree": 9}}, "polynomial_degree"),
        (1000, {"algorithm": "ridge", "search": {"space": {"preprocessing.polynomial_degree": [1, 9]}}}, "polynomial"),
        (3_000_000, {"algorithm": "random_forest"}, "min_samples_leaf"),
        (30_000, {"algorithm": "bagging", "params": {"n_estimators": 100, "base": {"algorithm": "voting"}}}, "smaller"),
    ],
)
def test_a_job_that_cannot_fit_in_memory_is_refused(rows, options, way_out):
    columns = [ColumnSummary(name, ColumnType.NUMBER, 0, rows, 0.5, 0.1, 0.9) for name in ["y", *map(str, range(40))]]

    with pytest.raises(Invalid, match=way_out) as caught:
        check_recipe(recipe_of(**options), columns, rows, LIMITS)

    assert caught.value.code == "too_large_to_fit"


def test_a_class_for_each_row_leaves_none_to_test_on():
    assert refusal(table_of(x=[1, 2, 3.5], y=list("abc"))).code == "bad_target"


def test_prices_that_repeat_are_no_classes_even_for_a_classifier():
    table = table_of(x=range(90), y=[n % 30 * 1.25 for n in range(90)])

    assert refusal(table, algorithm="bayesian_network").code == "wrong_task"
