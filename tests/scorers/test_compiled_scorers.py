"""Every compiled scorer against the estimator that it came from."""

import pickle
from dataclasses import replace

import lightgbm
import numpy as np
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_matrix
from sklearn import dummy, ensemble, linear_model, naive_bayes, neighbors, neural_network, svm, tree
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge
from xgboost import XGBClassifier, XGBRegressor

from app.inference.packing import pack, unpack
from app.inference.scorers import Stock
from app.inference.scorers.stock import outputs_of
from app.learning.compiling import compile_estimator, split_points
from app.learning.compiling.nodes import widened

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

FEW = {"n_estimators": 12, "random_state": 0}
LGBM = {**FEW, "verbose": -1, "n_jobs": 1, "min_child_samples": 3, "min_data_per_group": 3}
XGB = {**FEW, "n_jobs": 1}
XGB_SETS = {"enable_categorical": True, "feature_types": ["q", "q", "q", "c", "q", "c", "q"]}
CAT = {**FEW, "verbose": False, "thread_count": 1, "allow_writing_files": False}
CATEGORICAL = [3, 5]

# Each with what it can be given: m for missing values, s for a sparse matrix, c for LightGBM's categories.
CLASSIFIERS = [
    (dummy.DummyClassifier(), "s"),
    (linear_model.LogisticRegression(), "s"),
    (linear_model.RidgeClassifier(), ""),
    (linear_model.Perceptron(), ""),
    (linear_model.SGDClassifier(), ""),
    (linear_model.SGDClassifier(loss="log_loss", alpha=1), ""),
    (svm.LinearSVC(fit_intercept=False), "s"),
    (LinearDiscriminantAnalysis(), ""),
    (naive_bayes.MultinomialNB(), "s"),
    (naive_bayes.ComplementNB(), "s"),
    (neural_network.MLPClassifier((9, 5), max_iter=5), "s"),
    (neural_network.MLPClassifier((6,), activation="logistic", max_iter=5), ""),
    (tree.DecisionTreeClassifier(), "ms"),
    (ensemble.RandomForestClassifier(**FEW), "ms"),
    (ensemble.ExtraTreesClassifier(**FEW), "m"),
    (ensemble.BaggingClassifier(max_features=4, max_samples=5, **FEW), "m"),
    (ensemble.AdaBoostClassifier(**FEW), ""),
    (ensemble.GradientBoostingClassifier(**FEW), "s"),
    (ensemble.HistGradientBoostingClassifier(max_iter=12, categorical_features=CATEGORICAL), "m"),
    (lightgbm.LGBMClassifier(**LGBM), "msc"),
    (lightgbm.LGBMClassifier(boosting_type="rf", subsample=0.7, subsample_freq=1, **LGBM), "m"),
    (XGBClassifier(**XGB), "ms"),
    (XGBClassifier(**XGB, **XGB_SETS), "m"),
    (CatBoostClassifier(**CAT), "ms"),
]
REGRESSORS = [
    (dummy.DummyRegressor(), ""),
    (linear_model.LinearRegression(), "s"),
    (linear_model.Ridge(), ""),
    (linear_model.ElasticNet(0.01), "s"),
    (linear_model.Lars(), ""),
    (linear_model.OrthogonalMatchingPursuit(), ""),
    (linear_model.HuberRegressor(), ""),
    (linear_model.BayesianRidge(), ""),
    (linear_model.ARDRegression(), ""),
    (linear_model.PoissonRegressor(), ""),
    (linear_model.SGDRegressor(eta0=1e-4), ""),
    (svm.LinearSVR(), ""),
    (svm.SVR(kernel="linear", C=0.01), "s"),
    (KernelRidge(kernel="linear"), "s"),
    (neural_network.MLPRegressor(hidden_layer_sizes=(7,), activation="tanh", max_iter=5), ""),
    (tree.DecisionTreeRegressor(max_leaf_nodes=256), "m"),
    (tree.DecisionTreeRegressor(max_leaf_nodes=257), "m"),
    (tree.DecisionTreeRegressor(min_samples_split=10_000), ""),
    (ensemble.RandomForestRegressor(**FEW), "ms"),
    (ensemble.ExtraTreesRegressor(max_depth=7, **FEW), "m"),
    (ensemble.BaggingRegressor(max_features=4, **FEW), ""),
    (ensemble.GradientBoostingRegressor(loss="huber", **FEW), ""),
    (ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=12), "m"),
    (lightgbm.LGBMRegressor(**LGBM), "msc"),
    (lightgbm.LGBMRegressor(objective="poisson", extra_trees=True, **LGBM), "mc"),
    (lightgbm.LGBMRegressor(**LGBM | {"min_child_samples": 10_000}), ""),
    (XGBRegressor(objective="count:poisson", **XGB), "m"),
    (XGBRegressor(tree_method="exact", gamma=5, **XGB), "m"),
    (CatBoostRegressor(nan_mode="Max", **CAT), "m"),
    (CatBoostRegressor(loss_function="Poisson", learning_rate=0.05, **CAT), ""),
]
CASES = [
    pytest.param(estimator, classes, form, id=f"{type(estimator).__name__}-{classes}-{form}")
    for estimators, tasks in ((CLASSIFIERS, (2, 4)), (REGRESSORS, (0,)))
    for estimator, forms in estimators
    for classes in tasks
    for form in ("d", *forms)
] + [
    pytest.param(ensemble.GradientBoostingClassifier(loss="exponential", **FEW), 2, "d", id="exponential"),
    *(pytest.param(svm.SVC(kernel="linear", C=0.01), 2, form, id=f"SVC-{form}") for form in "ds"),
]


def table(rows, classes, missing, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 7))
    x[:, 1] *= random.random(rows) < 0.5
    x[:, 3], x[:, 5] = random.integers(0, 5, rows), 2 * random.integers(0, 30, rows)
    y = x[:, 0] + x[:, 1] * x[:, 2] + np.sin(x[:, 5]) + x[:, 3] % 2 + random.normal(size=rows) / 3
    if missing:
        x[:, :4][random.random((rows, 4)) < 0.15] = np.nan
        y += 2 * np.isnan(x[:, 2])
    return x, np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else np.exp(y / 3)


def probes(scorer, missing, by_category):
    """Fresh rows, with unseen categories, NaN where training had none, and values on and beside thresholds."""
    random = np.random.default_rng(1)
    x, _ = table(700, 0, missing, seed=1)
    x[:60, CATEGORICAL] = random.choice([-1, 7, 61, 64, 1000], (60, 2))
    features, thresholds = split_points(scorer)
    for row in range(100, 700 if len(features) else 0):
        at = random.integers(len(features))
        if not (by_category and features[at] in CATEGORICAL):
            x[row, features[at]] = np.nextafter(thresholds[at], [-np.inf, thresholds[at], np.inf][row % 3])
    if missing:
        x[60:100][random.random((40, 7)) < 0.4] = np.nan
    return x


@pytest.mark.parametrize(("estimator", "classes", "form"), CASES)
def test_scorer_agrees_with_its_estimator_and_with_itself_in_any_batch(estimator, classes, form):
    name, shape = type(estimator).__name__, csr_matrix if form == "s" else np.asarray
    x, y = table(400, classes, missing=form in "mc")
    options = {"categorical_feature": CATEGORICAL} if form == "c" else {}
    estimator = clone(estimator).fit(shape(np.abs(x) if name.endswith("NB") else x), y, **options)

    scorer = unpack(pack(compile_estimator(estimator)), object)

    assert not isinstance(scorer, Stock)
    rows = shape(probes(scorer, missing=form in "mc", by_category=form == "c"))
    outputs, tolerance = scorer.score(rows), 1e-5 if name.startswith("XGB") else 1e-9
    np.testing.assert_allclose(outputs, outputs_of(estimator, rows), rtol=tolerance, atol=tolerance / 10)
    for size in (1, 7, 150):
        parts = [scorer.score(rows[start : start + size]) for start in range(0, 150, size)]
        np.testing.assert_array_equal(np.concatenate(parts)[:150], outputs[:150])
    assert scorer.score(rows[:0]).shape == (0, max(classes, 1))
    pickled = pickle.dumps(scorer)
    assert b"numba" not in pickled  # Or the next process would compile the kernel again.
    np.testing.assert_array_equal(pickle.loads(pickled).score(rows), outputs)


@pytest.mark.parametrize(
    ("estimator", "options"),
    [
        (lightgbm.LGBMRegressor(**LGBM), {"callbacks": [lightgbm.early_stopping(2, verbose=False)]}),
        (XGBRegressor(early_stopping_rounds=2, **XGB), {"verbose": False}),
        (CatBoostRegressor(early_stopping_rounds=2, **CAT), {}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*eval_set")
def test_early_stopping_serves_the_best_iteration(estimator, options):
    x, y = table(300, 0, missing=True)
    estimator.fit(x, y, eval_set=[(x, y[::-1].copy())], **options)

    np.testing.assert_allclose(compile_estimator(estimator).score(x)[:, 0], estimator.predict(x), rtol=1e-5)


@pytest.mark.parametrize(
    "estimator",
    [
        neighbors.KNeighborsClassifier(),
        svm.SVC(),
        ensemble.BaggingClassifier(naive_bayes.GaussianNB()),
        ensemble.VotingClassifier([("only", naive_bayes.GaussianNB())]),
        lightgbm.LGBMClassifier(zero_as_missing=True, **LGBM),
        lightgbm.LGBMClassifier(linear_tree=True, **LGBM),
        CatBoostClassifier(grow_policy="Depthwise", **CAT),
    ],
)
def test_what_does_not_reduce_is_served_by_its_library(estimator):
    x, y = table(200, 2, missing=False)
    scorer = unpack(pack(compile_estimator(estimator.fit(x, y))), Stock)

    outputs = scorer.score(x)

    np.testing.assert_array_equal(outputs.argmax(axis=1), estimator.predict(x))
    np.testing.assert_allclose(outputs.sum(axis=1), 1)


def test_linear_svm_that_votes_among_three_classes_is_served_by_its_library():
    assert isinstance(compile_estimator(svm.SVC(kernel="linear", C=0.01).fit(*table(60, 3, missing=False))), Stock)


@settings(derandomize=True, max_examples=200)
@given(st.floats(-1e38, 1e38))
def test_widened_threshold_is_the_last_value_that_float32_sends_left(threshold):
    edge = widened(np.array([threshold]))[0]

    assert float(np.float32(edge)) <= threshold < float(np.float32(np.nextafter(edge, np.inf)))


@pytest.mark.parametrize("name", ["children", "features", "outputs", "sizes", "set_sizes"])
@pytest.mark.parametrize("value", [-1000, 1000])
def test_trees_that_would_read_out_of_bounds_are_refused(name, value):
    scorer = compile_estimator(tree.DecisionTreeRegressor(max_depth=3).fit(*table(50, 0, missing=False)))
    damaged = getattr(scorer, name).copy()
    damaged[0] = value

    with pytest.raises(ValueError, match="a scorer needs"):
        replace(scorer, **{name: damaged})


def test_matrix_is_checked_for_width_and_may_be_read_only_or_by_columns():
    x, y = table(50, 0, missing=False)
    estimator = tree.DecisionTreeRegressor().fit(x, y)
    scorer, awkward = compile_estimator(estimator), np.asfortranarray(x)
    awkward.flags.writeable = False

    np.testing.assert_allclose(scorer.score(awkward)[:, 0], y)
    with pytest.raises(ValueError, match="columns"):
        scorer.score(x[:, :3])
