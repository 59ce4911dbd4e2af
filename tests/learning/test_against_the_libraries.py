import numpy as np
import pytest
from sklearn import discriminant_analysis, ensemble, gaussian_process, linear_model, multiclass, naive_bayes, svm, tree
from sklearn.datasets import make_classification, make_regression
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.metrics import log_loss
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import PredefinedSplit
from sklearn.preprocessing import normalize

from app.errors import Failed
from app.learning.candidates import Candidate
from app.learning.catalogue import ALGORITHMS
from app.learning.catalogue.entry import Lesson
from app.learning.catalogue.sweeps import COMPILED_ROWS
from app.learning.estimators.newton_path import newton_path
from app.learning.fitting import family_outputs, fit
from app.learning.folds import ready_fold
from app.learning.options import Preprocessing
from app.learning.splits import deal
from tests.support.learning import learn, mixed, numbered, problem_of, table_of

AS_THEY_ARE = Preprocessing(scale="none")
ALL_ROWS = {"split": {"test_size": 0}, "cv": {"method": "none"}}
Logistic = linear_model.LogisticRegression
TREE = {"algorithm": "decision_tree", "params": {"max_depth": 2}}
MEMBERS = [{"algorithm": "lda"}, TREE, {"algorithm": "naive_bayes"}]
THEIR_MEMBERS = [
    ("lda", discriminant_analysis.LinearDiscriminantAnalysis()),
    ("tree", tree.DecisionTreeClassifier(max_depth=2, random_state=0)),
    ("bayes", naive_bayes.GaussianNB(var_smoothing=0.001)),
]


@pytest.fixture(scope="module")
def classes():
    matrix, y = make_classification(150, 4, n_informative=3, n_redundant=0, n_classes=3, random_state=0)
    return problem_of(numbered(matrix, y), **ALL_ROWS).train


@pytest.fixture(scope="module")
def amounts():
    return problem_of(numbered(*make_regression(100, 4, noise=10, random_state=0)), **ALL_ROWS).train


def fitted(rows, name, **params):
    return fit(Candidate.of(name, rows.task.name, params, AS_THEY_ARE), rows, 0)


def ours(rows, name, **params):
    return fitted(rows, name, **params).compile(rows.values).predict(rows.values)


def theirs(rows, estimator, method="predict_proba"):
    return getattr(estimator.fit(rows.values.numbers, rows.y), method)(rows.values.numbers)


@pytest.mark.parametrize(
    ("name", "params", "estimator"),
    [
        ("logistic_regression", {"C": 0.1}, Logistic(alpha=10, tol=1e-8)),
        ("logistic_regression", {"penalty": None}, Logistic(alpha=0, tol=1e-8)),
        (
            "logistic_regression",
            {"penalty": "l1", "C": 0.1},
            Logistic(alpha=10, l1_ratio=1, solver="saga", random_state=0),
        ),
        ("logistic_regression", {"l1_ratio": 0.3}, Logistic(l1_ratio=0.3, solver="saga", random_state=0)),
        ("lda", {"shrinkage": 0.3}, discriminant_analysis.LinearDiscriminantAnalysis("lsqr", 0.3)),
        ("qda", {"reg_param": 0.1}, discriminant_analysis.QuadraticDiscriminantAnalysis(reg_param=0.1)),
        ("naive_bayes", {"distribution": "bernoulli", "alpha": 2}, naive_bayes.BernoulliNB(alpha=2)),
        (
            "decision_tree",
            {"criterion": "entropy", "ccp_alpha": 0.03},
            tree.DecisionTreeClassifier(criterion="entropy", ccp_alpha=0.03, random_state=0),
        ),
        (
            "voting",
            {"members": MEMBERS, "weights": [1, 2, 3]},
            ensemble.VotingClassifier(THEIR_MEMBERS, voting="soft", weights=[1, 2, 3]),
        ),
        ("one_vs_rest", {}, multiclass.OneVsRestClassifier(Logistic(tol=1e-8))),
    ],
)
def test_probabilities_are_the_librarys(classes, name, params, estimator):
    np.testing.assert_allclose(ours(classes, name, **params), theirs(classes, estimator), atol=2e-3)


@pytest.mark.parametrize(
    ("name", "params", "estimator"),
    [
        ("voting", {"members": MEMBERS, "voting": "hard"}, ensemble.VotingClassifier(THEIR_MEMBERS)),
        (
            "one_vs_one",
            {"base": {"algorithm": "svm", "params": {"gamma": 1}}},
            multiclass.OneVsOneClassifier(svm.SVC(gamma=1)),
        ),
        ("svm", {"kernel": "poly", "degree": 2}, svm.SVC(kernel="poly", degree=2, break_ties=True)),
    ],
)
def test_decisions_are_the_librarys(classes, name, params, estimator):
    assert (ours(classes, name, **params).argmax(axis=1) == theirs(classes, estimator, "predict")).mean() > 0.99


@pytest.mark.parametrize(
    ("name", "params", "estimator"),
    [
        ("lasso", {"alpha": 5}, linear_model.Lasso(5)),
        ("elastic_net", {"alpha": 1, "l1_ratio": 0.2}, linear_model.ElasticNet(1, l1_ratio=0.2)),
        ("lars", {"n_nonzero_coefs": 2}, linear_model.Lars(n_nonzero_coefs=2)),
        ("omp", {"n_nonzero_coefs": 2}, linear_model.OrthogonalMatchingPursuit(n_nonzero_coefs=2)),
        (
            "gaussian_process",
            {"length_scale": 2, "optimizer": None},
            gaussian_process.GaussianProcessRegressor(RBF(2) + WhiteKernel(0.1), optimizer=None, normalize_y=True),
        ),
    ],
)
def test_predictions_are_the_librarys(amounts, name, params, estimator):
    np.testing.assert_allclose(ours(amounts, name, **params)[:, 0], theirs(amounts, estimator, "predict"), atol=1e-5)


def test_stacking_is_the_librarys_on_the_same_inner_folds(classes):
    stack = ensemble.StackingClassifier(THEIR_MEMBERS, cv=PredefinedSplit(deal(classes, 5, 0)))

    np.testing.assert_allclose(ours(classes, "stacking", members=MEMBERS), theirs(classes, stack), atol=2e-3)


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_a_mixture_classifier_is_bayes_rule_over_the_librarys_mixtures(classes, kind):
    matrix, mixture = classes.values.numbers, GaussianMixture(2, covariance_type=kind, reg_covar=0.01, random_state=0)
    joint = [np.exp(mixture.fit(matrix[own]).score_samples(matrix)) * own.mean() for own in classes.y == np.c_[:3]]

    outputs = ours(classes, "gaussian_mixture", covariance_type=kind)

    np.testing.assert_allclose(outputs, normalize(np.transpose(joint), "l1"), atol=1e-8)


@pytest.mark.parametrize("batch_size", [1, 16, None])
def test_each_kind_of_descent_reaches_least_squares_with_a_falling_loss(amounts, batch_size):
    descent = fitted(amounts, "sgd", batch_size=batch_size, tol=1e-6, max_iter=100)
    exact = theirs(amounts, linear_model.LinearRegression(), "predict")

    assert np.abs(descent.predict(amounts.values)[:, 0] - exact).max() < 0.05 * exact.std()
    assert descent.details.loss_curve[-1] == pytest.approx((exact - amounts.y).var() / amounts.y.var() / 2, rel=0.05)
    assert descent.details.loss_curve[0] > descent.details.loss_curve[-1]


@pytest.mark.parametrize(("name", "params"), [("sgd", {"loss": "hinge"}), ("sgd", {"batch_size": 8}), ("mlp", {})])
def test_early_stopping_keeps_a_validation_curve(classes, name, params):
    details = fitted(classes, name, early_stopping=True, **params).details

    assert 2 < len(details.validation_curve) == len(details.loss_curve) < 200


def test_a_descent_that_diverges_says_so(amounts):
    with pytest.raises(Failed, match="Lower `eta0`"):
        fitted(amounts, "sgd", eta0=50)


@pytest.mark.parametrize(("name", "params"), [("random_forest", {}), ("bagging", {"max_features": 0.75})])
def test_the_out_of_bag_score_is_not_the_training_score(name, params):
    noise = np.random.default_rng(0)
    rows = problem_of(numbered(noise.normal(size=(200, 4)), noise.integers(2, size=200)), **ALL_ROWS).train

    forest = fitted(rows, name, n_estimators=15, oob_score=True, **params)

    assert 0.35 < forest.details.out_of_bag_score < 0.65
    assert (forest.compile(rows.values).predict(rows.values).argmax(axis=1) == rows.y).mean() > 0.9


def test_an_additive_model_finds_each_columns_curve():
    a, b = np.random.default_rng(0).uniform(-3, 3, (2, 400))
    version = learn(table_of(a=a, b=b, y=np.sin(2 * a) + b**2), "gam", params={"alpha": 0.1}, **ALL_ROWS)

    outputs = version.outputs(a=[-1, 0.5, 2], b=[0, 2, -1])

    np.testing.assert_allclose(outputs[:, 0], [np.sin(-2), np.sin(1) + 4, np.sin(4) + 1], atol=0.1)


@pytest.mark.parametrize("name", ["lasso", "elastic_net", "huber", "linear_svm", "svm", "sgd", "omp", "lars", "ard"])
def test_default_parameters_do_not_depend_on_the_targets_units(name):
    matrix, y = make_regression(60, 3, noise=5, random_state=0)
    small, large = (learn(numbered(matrix, y * unit), name, **ALL_ROWS).metrics.train["r2"] for unit in (1e-5, 1e5))

    assert small == pytest.approx(large, abs=0.01)
    assert small > 0.9


@pytest.mark.parametrize("seed", range(6))
def test_the_logistic_path_reaches_the_librarys_least_loss_on_wide_unscaled_or_separable_rows(seed):
    noise = np.random.default_rng(seed)
    matrix = noise.normal(size=(noise.choice([20, 300]), 30)) * noise.choice([1, 1000], 30)
    y = (matrix[:, 0] / matrix[:, 0].std() + noise.normal(0, seed % 2, len(matrix)) > 0.5).astype(int)
    values = [0.001, 1, 10_000]

    for value, scorer in zip(values, newton_path(Lesson(matrix, y), values), strict=True):
        exact = Logistic(alpha=1 / value, solver="newton-cholesky", tol=1e-10).fit(matrix, y)
        reached = log_loss(y, scorer.score(matrix)) + (scorer.weights**2).sum() / (2 * value * len(y))
        least = log_loss(y, exact.predict_proba(matrix)) + (exact.coef_**2).sum() / (2 * value * len(y))
        assert reached < least + 1e-5


SWEPT = [
    (name, target, {})
    for name, entry in ALGORITHMS.items()
    for target, task in (("tier", "classification"), ("spend", "regression"))
    if entry.sweep and task in entry.estimators
]


@pytest.mark.parametrize(
    ("name", "target", "options"),
    [*SWEPT, ("logistic_regression", "left", {}), ("logistic_regression", "left", {"class_weight": "balanced"})],
)
def test_a_sweep_gives_what_separate_fits_give(name, target, options):
    problem, entry = problem_of(mixed(target), ignore=[] if options else ["note"]), ALGORITHMS[name]
    values = [0.01, 1, 100] if entry.sweep.param in ("C", "alpha") else [1, 4, 9]
    exact = {"tol": 1e-9} if "tol" in entry.params else {}
    family = [
        Candidate.of(name, problem.train.task.name, {entry.sweep.param: value, **exact}, Preprocessing(**options))
        for value in values
    ]
    ready = ready_fold(problem, 0, family[0])

    swept = list(family_outputs(family, ready.rows, ready.prepared, ready.matrix, 0))

    for candidate, outputs in zip(family, swept, strict=True):
        [alone] = family_outputs([candidate], ready.rows, ready.prepared, ready.matrix, 0)
        np.testing.assert_allclose(outputs, alone, rtol=2e-3 if exact else 1e-6, atol=2e-3 if exact else 1e-9)


@pytest.mark.parametrize("target", ["left", "tier", "spend"])
def test_lightgbms_sweep_scores_many_rows_as_it_does_few(target):
    problem = problem_of(mixed(target))
    family = [Candidate.of("lightgbm", problem.train.task.name, {"n_estimators": count}) for count in (1, 4, 9)]
    ready = ready_fold(problem, 0, family[0])
    rows = np.arange(COMPILED_ROWS) % len(ready.matrix)

    few, many = (
        list(family_outputs(family, ready.rows, ready.prepared, m, 0)) for m in (ready.matrix, ready.matrix[rows])
    )

    np.testing.assert_allclose(many, np.array(few)[:, rows], rtol=1e-9)
