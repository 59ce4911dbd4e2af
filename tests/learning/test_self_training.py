import numpy as np
import pytest
from sklearn.datasets import load_digits

from app.inference.values import Values
from app.inference.vectored import Vectored, vectors_of
from app.learning.candidates import Candidate
from app.learning.fitting import fit
from app.learning.self_training import noised
from tests.support.api import ok, refused
from tests.support.customers import FEATURES, customers, unlabelled
from tests.support.learning import learn, numbered, problem_of, refusal, table_of, versions

QUICK = {"max_iter": 2}
ROWS = 300
PLACES = np.arange(ROWS)
X = np.random.default_rng(0).normal(size=(ROWS, 2)).round(6)
LABELS = np.where(PLACES % 3 == 0, np.where(X[:, 0] > 0, "a", "b"), None)


def fits(table, **options):
    """For each fold and then the version: the dataset's rows that are scored, fitted, and taken from the pool."""
    problem = problem_of(table, "self_training", **options)
    train, numbers = problem.train, problem.train_numbers
    sides = [(numbers[fold.check], train.take(fold.fit(len(train)))) for fold in problem.folds]
    for checked, rows in [*sides, ([], train)]:
        scored = np.append(checked, problem.test_numbers).astype(int)
        yield scored, rows.pool.fitted, rows.pool.numbers[rows.pool.usable()]


def test_pool_rows_that_copy_a_scored_row_are_not_learnt():
    for scored, fitted, pool in fits(numbered(X[PLACES // 3], LABELS)):
        assert set(pool // 3) == set(fitted // 3)
        assert not set(pool // 3) & set(scored // 3)


@pytest.mark.parametrize(
    ("name", "size", "split"), [("shop", 6, {"group": "shop"}), ("customer_id", 6, {}), ("customer_id", 3, {})]
)
def test_pool_rows_of_a_scored_group_are_not_learnt(name, size, split):
    for scored, fitted, pool in fits(numbered(X, LABELS, **{name: PLACES // size}), split=split):
        assert set(pool // size) == set(fitted // size)
        assert not set(pool // size) & set(scored // size)


def test_pool_rows_from_the_future_or_of_unknown_time_are_not_learnt():
    days = np.where(PLACES == 1, None, PLACES)

    for scored, fitted, pool in fits(numbered(X, LABELS, day=days), split={"time": "day", "gap": 10}):
        assert set(pool) == {day for day in range(2, fitted.max()) if day % 3}
        assert pool.max() < scored.min() - 10


def test_pool_rows_marked_for_the_test_are_not_learnt():
    part = np.select([PLACES < 200, PLACES < 250], ["train", "validation"], "test")

    fold, version = (pool.max() for _, _, pool in fits(numbered(X, LABELS, part=part), split={"column": "part"}))

    assert (fold, version) == (199, 248)


def test_clusters_in_the_pool_help_and_the_version_says_so_beside_its_base_on_the_same_folds():
    matrix, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))[:1200]
    table = numbered(matrix[order], np.where(np.arange(1200) < 100, y[order], None))
    base = {"algorithm": "knn", "params": {"weights": "distance"}, "preprocessing": {"scale": "none"}}

    version, alone = learn(table, "self_training", params={"base": base}), learn(table, **base)

    effect = version.self_training
    assert effect.metrics["accuracy"].other == pytest.approx(alone.metrics.cv["accuracy"])
    assert effect.metrics["log_loss"].this == pytest.approx(version.metrics.cv["log_loss"])
    assert (effect.verdict, effect.rows, "unlabelled_rows_helped" in version.told) == ("better", 1100, True)
    assert version.rows == alone.rows
    assert version.evidence.test.outputs.min() > 1e-6  # Though its neighbours are unanimous.
    assert max(version.evidence.cv.row.max(), version.evidence.test.row.max()) < 100


def test_labels_that_are_noise_score_at_chance_and_no_help_is_claimed():
    rng = np.random.default_rng(1)
    table = numbered(rng.normal(size=(600, 10)), np.where(np.arange(600) < 200, rng.choice(["a", "b"], 600), None))

    version = learn(table, "self_training", params=QUICK | {"threshold": 0})

    assert version.metrics.cv["roc_auc"] < 0.6
    assert version.self_training.verdict != "better"


def test_a_threshold_that_no_row_reaches_leaves_the_base():
    rows = problem_of(numbered(X, LABELS), "self_training").train
    params = {"base": {"algorithm": "baseline"}, "threshold": 0.9}

    outputs = fit(Candidate.of("self_training", "classification", params), rows, 0).predict(rows.values)

    np.testing.assert_allclose(outputs[0], np.bincount(rows.y.astype(int)) / len(rows))


def test_noise_swaps_its_share_of_cells_within_their_columns_and_drops_words():
    def values(shift):
        return Values(np.tile([1.0, 2.0, 3.0], (2000, 1)) + shift, {2: np.array(["a b c d e"] * 2000, object)})

    noisy = noised(values(0), values(10), 0.3, np.random.default_rng(0))

    assert set(noisy.numbers[:, 1]) == {2, 12}
    assert (noisy.numbers[:, :2] > 10).mean() == pytest.approx(0.3, abs=0.03)
    assert np.mean([len(text.split()) for text in noisy.texts[2]]) == pytest.approx(3.5, abs=0.1)


def test_noise_swaps_its_share_of_pixels_and_leaves_a_missing_image_missing():
    def images(shade):
        return Values(
            np.zeros((51, 1)), {0: np.array(["", *[Vectored.of("image", np.full(64, shade, np.uint8))] * 50], object)}
        )

    noisy = noised(images(0), images(1), 0.3, np.random.default_rng(0)).texts[0]

    assert noisy[0] == ""
    assert vectors_of(noisy).mean() == pytest.approx(0.3, abs=0.03)


def test_a_refit_learns_from_the_whole_pool_with_weights_and_groups():
    table = numbered(X, LABELS, shop=PLACES // 6, weight=np.where(PLACES % 3, None, 2))
    options = {"split": {"group": "shop"}, "preprocessing": {"sample_weight": "weight"}, "cv": {"method": "holdout"}}

    measured, whole = versions(table, algorithm="self_training", params=QUICK, refit=True, **options)

    assert "of the 200 unlabelled rows" in measured.notices[-1].message
    assert whole.rows.train == 100
    assert whole.outputs(x0=[-2, 2], x1=[0, 0]).argmax(axis=1).tolist() == [1, 0]


def test_what_cannot_be_self_trained_is_refused():
    numbers = table_of(x=X[:, 0], y=np.where(PLACES % 3, None, X[:, 1]))
    nested = {"base": {"algorithm": "self_training"}}
    steep = numbered(np.arange(6000.0)[:, None] / 7, [*"ab" * 20, *[None] * 5960])

    assert refusal(numbers, algorithm="self_training").code == "wrong_task"
    assert "stand alone" in str(refusal(numbered(X, LABELS), algorithm="bagging", params=nested))
    too_many = refusal(steep, algorithm="self_training", params={"base": {"algorithm": "gaussian_process"}})
    assert too_many.code == "too_large_to_fit"


@pytest.mark.sqlite_only
def test_it_is_tuned_served_explained_and_reported_like_any_other(api):
    rows = [{name: row[name] for name in [*FEATURES, "left"]} for row in customers(200)]
    few = api.upload([row | {"left": None} if at % 2 else row for at, row in enumerate(rows)])
    recipe = {"algorithm": "self_training", "params": {"max_iter": 1}, "cv": {"folds": 2}}

    version = api.train(few, "left", search={"space": {"noise": [0, 0.2], "base.C": [0.5]}}, **recipe)

    report = ok(api.get("/models/m/versions/1/report"))
    assert report["self_training"] == version["self_training"]
    assert report["self_training"]["rows"] == 100
    assert report["coefficients"]
    assert ok(api.post("/evaluate", json={"model": "m", "dataset": api.upload(rows)}))["metrics"]["roc_auc"] > 0.8
    assert ok(api.post("/explain", json={"model": "m", "rows": unlabelled(1)}))["explanations"][0]["exact"]
    whole = {"dataset": api.upload(rows), "target": "left", "model": "m"}
    refused(api.post("/train", json=whole | recipe), 422, "no_unlabelled_rows")
