import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from tests.support.learning import learn, problem_of, refusal, table_of, versions

NOISE = np.random.default_rng(0)
X, DAYS, SHOPS = NOISE.normal(size=200), NOISE.permutation(200) // 2, NOISE.integers(25, size=200)
TABLE = table_of(
    x=X,
    day=(np.datetime64("2026-01-01") + DAYS).astype(str),
    shop=[f"s{shop}" for shop in SHOPS],
    y=np.where(np.arange(200) % 4, "stay", "leave"),
)


def divisions(problem):
    """The dataset's rows that are fitted on and scored on: for the test, then for each fold."""
    numbers = problem.train_numbers
    return [(numbers, problem.test_numbers), *((numbers[f.fit(len(numbers))], numbers[f.check]) for f in problem.folds)]


def test_the_test_rows_and_folds_keep_the_classes_shares():
    for fitted, scored in divisions(problem_of(TABLE)):
        assert not set(fitted) & set(scored)
        assert (scored % 4 == 0).mean() == 0.25


def test_the_seed_decides_the_split():
    first, again, other = (problem_of(TABLE, seed=seed).test_numbers.tolist() for seed in (1, 1, 2))

    assert first == again != other


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.sampled_from(["kfold", "repeated_kfold", "shuffle", "leave_one_out", "holdout"]), st.integers(0, 99))
def test_a_group_stays_on_one_side_and_is_no_feature(method, seed):
    problem = problem_of(TABLE, split={"group": "shop"}, cv={"method": method}, seed=seed)

    assert "shop" not in problem.train.signature.names
    for fitted, scored in divisions(problem):
        assert len(scored)
        assert not set(SHOPS[fitted]) & set(SHOPS[scored])


@pytest.mark.parametrize("split", [{}, {"gap": 7}, {"group": "shop"}])
def test_a_time_split_never_fits_on_the_future(split):
    problem = problem_of(TABLE, split={"time": "day", **split})

    assert DAYS[problem.test_numbers].min() >= 80
    for fitted, scored in divisions(problem):
        assert DAYS[scored].min() - DAYS[fitted].max() > split.get("gap", 0)
        assert "group" not in split or not set(SHOPS[fitted]) & set(SHOPS[scored])


def test_a_first_time_that_holds_most_rows_is_still_fitted_on():
    table = table_of(x=X[:50], month=[1] * 44 + [2, 3] * 3, y=X[50:100])

    problem = problem_of(table, split={"time": "month"}, cv={"method": "none"})

    assert problem.test_numbers.tolist() == list(range(44, 50))


@pytest.mark.parametrize("time", ["day", "x"])
def test_a_gap_longer_than_the_table_is_refused(time):
    assert "spans only" in str(refusal(TABLE, split={"time": time, "gap": 99}))


def test_a_class_that_begins_in_the_test_period_is_named():
    table = table_of(x=X[:50], week=np.arange(50) // 2, y=["a", "b"] * 22 + ["new"] * 6)

    told = {notice.code: notice.message for notice in problem_of(table, split={"time": "week"}).notices}

    assert "'new'" in told["classes_not_fitted"]


def test_a_column_can_give_the_test_and_validation_rows():
    problem = problem_of(
        table_of(x=X[:30], part=["train", "Validation", "test"] * 10, y=X[30:60]), split={"column": "part"}
    )

    [(_, tested), (fitted, checked)] = divisions(problem)

    assert [set(rows % 3) for rows in (fitted, checked, tested)] == [{0}, {1}, {2}]
    assert list(problem.train.signature.names) == ["x"]


@pytest.mark.parametrize(
    ("cv", "folds", "checked"),
    [
        ({"folds": 4}, 4, 160),
        ({"method": "repeated_kfold", "folds": 2, "repeats": 3}, 6, 480),
        ({"method": "shuffle", "folds": 3, "validation_size": 0.1}, 3, 48),
        ({"method": "holdout", "validation_size": 0.25}, 1, 40),
        ({"method": "none"}, 0, 0),
    ],
)
def test_each_method_of_validation_makes_its_folds(cv, folds, checked):
    version = learn(TABLE, "lda", cv=cv)

    assert (len(set(version.evidence.cv.part)), len(version.evidence.cv.row)) == (folds, checked)
    assert bool(version.metrics.cv) == bool(folds)
    assert not set(version.evidence.cv.row) & set(version.evidence.test.row)


def test_leave_one_out_scores_as_scikit_learn_does():
    x, y = X[:25], 2 * X[:25] + X[25:50]
    expected = cross_val_predict(LinearRegression(), x[:, None], y, cv=LeaveOneOut())

    version = learn(table_of(x=x, y=y), "linear_regression", split={"test_size": 0}, cv={"method": "leave_one_out"})

    assert version.metrics.cv["rmse"] == pytest.approx(root_mean_squared_error(y, expected))
    assert version.metrics.test == {}


def test_the_test_rows_take_no_part_in_the_version():
    def bundle(test_value):
        x, y = np.append(X[:40], [test_value] * 10), np.append(X[:40] > X[40:80], [test_value > 0] * 10)
        table = table_of(x=x + np.arange(50) / 100, test=[False] * 40 + [True] * 10, y=y)
        return learn(table, "ridge", split={"column": "test"}, metric="f1", search={}).bundle

    low, high = bundle(-9), bundle(9)

    assert low.task.threshold == high.task.threshold
    np.testing.assert_array_equal(low.check_outputs, high.check_outputs)


def test_refit_fits_the_chosen_candidate_on_all_rows():
    x, y = X[:50], X[:50] + X[50:100]

    measured, refitted = versions(table_of(x=x, y=y), algorithm="linear_regression", refit=True)

    assert (measured.rows.train, refitted.rows.train, refitted.metrics.test) == (40, 50, {})
    assert refitted.outputs(x=[3])[0, 0] == pytest.approx(np.polyval(np.polyfit(x, y, 1), 3))
