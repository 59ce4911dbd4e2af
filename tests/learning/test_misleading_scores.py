import numpy as np
import pytest

from app.learning.candidates import Candidate
from app.learning.folds import ready_fold
from app.learning.options import Preprocessing
from tests.support.learning import learn, numbered, problem_of, table_of

LOGISTIC = "logistic_regression"


@pytest.fixture
def noise():
    return np.random.default_rng(0)


def inputs(table, **options):
    return list(problem_of(table, **options).train.signature.names)


@pytest.mark.parametrize(
    ("rare", "common", "positive"),
    [("fraud", "ok", "fraud"), ("ok", "bad", "ok"), ("no", "yes", "yes"), (0, 1, 1), (False, True, True), (2, 1, 2)],
)
def test_the_positive_label_is_true_1_or_yes_or_else_the_rarer(noise, rare, common, positive):
    version = learn(table_of(x=noise.normal(size=100), y=[rare] * 5 + [common] * 95), "baseline")

    assert version.positive_label == positive
    assert version.bundle.task.classes[version.bundle.task.positive] == positive
    assert "imbalanced_classes" in version.told


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("algorithm", [LOGISTIC, "svm", "one_vs_one"])
def test_a_class_of_one_or_two_rows_stays_a_class(noise, algorithm, count):
    y = ["a"] * 20 + ["b"] * 20 + ["c"] * count
    version = learn(table_of(x=noise.normal(size=len(y)) + [3 * "abc".index(label) for label in y], y=y), algorithm)

    assert version.classes == ("a", "b", "c")
    assert f"'c' ({count})" in version.told["rare_classes"].message
    assert all(np.isfinite(score) for score in version.metrics.cv.values())
    assert version.outputs(x=[6])[0, 2] > version.outputs(x=[0])[0, 2]


def test_selecting_among_noise_columns_scores_at_chance(noise):
    table = numbered(noise.normal(size=(100, 2000)).round(3), [0, 1] * 50)

    version = learn(
        table,
        LOGISTIC,
        preprocessing={"select": {"method": "univariate", "k": 20}},
        split={"test_size": 0},
        cv={"folds": 2},
    )

    assert version.metrics.train["accuracy"] > 0.85
    assert version.metrics.cv["accuracy"] < 0.65


def test_copied_rows_score_at_chance_even_with_ids_of_their_own(noise):
    matrix, y = noise.normal(size=(200, 5)), noise.integers(2, size=200)

    version = learn(numbered(matrix.repeat(3, axis=0), y.repeat(3), id=noise.permutation(600)), "decision_tree")

    assert max(version.metrics.cv["accuracy"], version.metrics.test["accuracy"]) < 0.67
    assert "400" in version.told["copied_rows"].message


def test_repeats_among_few_possible_rows_are_not_copies(noise):
    matrix = noise.integers(3, size=(300, 3))

    assert problem_of(numbered(matrix, matrix[:, 0] > 0)).train.groups is None


@pytest.mark.parametrize(
    ("name", "options"),
    [("customer_id", {"features": ["age", "month"]}), ("CustomerID", {}), ("account number", {"refit": True})],
)
def test_a_repeating_id_groups_the_split_by_itself(noise, name, options):
    age, y = noise.normal(size=50).repeat(12), noise.integers(2, size=50).repeat(12)
    table = table_of(**{name: np.arange(100, 150).repeat(12)}, age=age, month=list(range(12)) * 50, y=y)

    version = learn(table, "decision_tree", **options)

    assert version.told["grouped_by_id"].columns == (name,)
    assert version.inputs == ["age", "month"]
    assert "disguised_target" not in version.told
    assert version.metrics.cv["accuracy"] < 0.75
    for part in (version.evidence.cv, version.evidence.test):
        assert len(set(part.group)) == len(set(zip(part.group, part.row // 12, strict=True))) == len(part.row) / 12
    assert problem_of(table, features=[name, "age"]).train.signature.names[0] == name


@pytest.mark.parametrize(
    ("name", "values"),
    [("row", range(60)), ("n", range(1, 61)), ("orderId", range(900, 1080, 3)), ("ref", [f"K{n}" for n in range(60)])],
)
@pytest.mark.parametrize("regression", [False, True])
def test_an_id_on_rows_sorted_by_label_is_left_out_unless_forced(noise, name, values, regression):
    y = np.sort(noise.normal(size=60) if regression else noise.integers(2, size=60))
    table = table_of(**{name: values}, x=noise.normal(size=60), y=y)

    assert inputs(table) == ["x"]
    assert [notice.columns for notice in problem_of(table).notices if notice.code == "id_column"] == [(name,)]
    assert inputs(table, features=[name, "x"]) == [name, "x"]


@pytest.mark.parametrize(
    ("name", "values", "formula"),
    [
        ("celsius", range(21), lambda c: 1.8 * c + 32),
        ("celsius", range(61), lambda c: np.exp(c / 12)),
        ("year", range(1960, 2021), lambda year: year**2 % 17 + year / 2),
        ("reynolds_number", range(1000, 7000, 100), np.sqrt),
        ("price index", range(100, 160), np.log),
    ],
)
def test_a_measurement_that_is_merely_unique_and_sorted_stays(noise, name, values, formula):
    table = table_of(**{name: values}, x=noise.normal(size=len(values)), y=formula(np.array(values)))

    assert inputs(table) == [name, "x"]


def test_the_last_feature_stays():
    assert inputs(table_of(id=range(40), same=[1] * 40, y=[0] * 20 + [1] * 20)) == ["id"]


@pytest.mark.parametrize("kind", ["category", "number", "regression"])
def test_a_target_in_disguise_is_named_and_a_good_predictor_is_not(noise, kind):
    amount = noise.normal(size=300)
    y = amount if kind == "regression" else amount > 0
    leak = np.where(y, "closed", "open") if kind == "category" else np.exp(amount)

    notices = problem_of(table_of(leak=leak, good=amount + noise.normal(0, 0.3, 300), y=y)).notices

    assert [notice.columns for notice in notices if notice.code == "disguised_target"] == [("leak",)]


def test_rows_with_no_label_are_left_out_and_counted(noise):
    version = learn(table_of(x=noise.normal(size=47), y=["a", "b"] * 20 + [None] * 7), LOGISTIC)

    assert (version.rows.train, version.rows.test, version.rows.unlabelled) == (32, 8, 7)
    assert "7" in version.told["unlabelled_rows"].message


def test_target_encoding_of_noise_scores_at_chance(noise):
    table = table_of(town=[f"t{n}" for n in noise.integers(200, size=600)], x=noise.normal(size=600), y=[0, 1] * 300)

    assert learn(table, LOGISTIC, preprocessing={"encode": "target"}).metrics.cv["roc_auc"] < 0.6


@pytest.mark.parametrize("encode", [None, "onehot"])
def test_fifty_thousand_distinct_strings_are_capped(noise, encode):
    table = table_of(name=[f"s{n}" for n in range(50_000)], y=noise.integers(2, size=50_000))
    problem = problem_of(table, features=["name"])

    ready = ready_fold(problem, 0, Candidate.of(LOGISTIC, "classification", {}, Preprocessing(encode=encode)))

    assert ready.prepared.matrix.shape[1] <= 101


def test_a_trend_over_part_of_a_year_carries_on_into_months_never_seen(noise):
    days = np.datetime64("2026-01-01") + np.arange(300)
    table = table_of(day=days.astype(str), y=np.arange(300) + noise.normal(0, 1, 300))

    version = learn(table, "linear_regression", split={"time": "day"})

    assert version.metrics.test["rmse"] < 2
    assert version.outputs(day=["2027-01-01"])[0, 0] == pytest.approx(365, abs=3)
