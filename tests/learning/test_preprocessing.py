import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, RobustScaler, StandardScaler

from app.learning.candidates import Candidate
from app.learning.options import Preprocessing
from app.learning.preprocessing.prepare import prepare
from tests.support.learning import learn, mixed, numbered, problem_of, table_of

ALL_ROWS = {"split": {"test_size": 0}, "cv": {"method": "none"}}
NOISE = np.random.default_rng(0).normal(size=(120, 6))
CHOICES = {
    "impute": ["median", "mean", "most_frequent", "constant", "drop_rows"],
    "scale": ["standard", "minmax", "robust", "quantile", "none"],
    "encode": ["onehot", "ordinal", "target", {"method": "mixed", "max_levels": 2}],
    "text": ["counts", "binary", {"unit": "character", "ngrams": [2, 3]}, {"stop_words": "english", "ngrams": 1}],
    "log": [["income"]],
    "outliers": ["clip", "drop_rows"],
    "polynomial_degree": [0, 3],
    "select": ["variance", "correlation", "univariate", "stepwise", "l1", "importance"],
    "reduce": [
        "pca",
        {"solver": "randomized", "n_components": 5},
        {"solver": "incremental"},
        "kernel_pca",
        "svd",
        "cca",
        "nystroem",
    ],
}


def prepared(table, algorithm="ridge", **options):
    rows = problem_of(table, **ALL_ROWS).train
    candidate = Candidate.of(algorithm, rows.task.name, {}, Preprocessing(**options))
    result = prepare(rows, candidate.preprocessing, candidate.entry.diet, 0)
    return result, result.features.names(rows.signature)


@pytest.mark.parametrize("target", ["tier", "spend"])
@pytest.mark.parametrize("options", [{name: value} for name, values in CHOICES.items() for value in values], ids=str)
def test_every_option_goes_from_a_mixed_table_to_a_stored_version(options, target):
    version = learn(mixed(target), "ridge", preprocessing=options, cv={"method": "holdout"})

    assert np.isfinite(version.outputs(**dict.fromkeys(version.inputs, (None,)))).all()
    assert set(options) <= set(version.preprocessing)


@pytest.mark.parametrize("method", ["median", "mean", "most_frequent", "constant"])
def test_gaps_are_filled_and_marked_as_by_scikit_learn(method):
    x = [1, 1, 2.5, 4, 9, None]
    expected = SimpleImputer(strategy=method, add_indicator=True).fit_transform(np.array([x], float).T)

    np.testing.assert_allclose(prepared(table_of(x=x, y=NOISE[:6, 0]), impute=method, scale="none")[0].matrix, expected)


@pytest.mark.parametrize(
    ("options", "transformer"),
    [
        ({"scale": "standard"}, StandardScaler()),
        ({"scale": "minmax"}, MinMaxScaler()),
        ({"scale": "robust"}, RobustScaler()),
        ({"scale": "none", "polynomial_degree": 3}, PolynomialFeatures(3, include_bias=False)),
        ({"scale": "none", "reduce": {"n_components": 0.7}}, PCA(0.7)),
        ({"scale": "none", "reduce": {"n_components": 2}}, PCA(2)),
    ],
)
def test_a_step_gives_scikit_learns_matrix(options, transformer):
    matrix = prepared(numbered(NOISE[:, :4], NOISE[:, 5]), **options)[0].matrix

    np.testing.assert_allclose(matrix, transformer.fit_transform(NOISE[:, :4]), atol=1e-9)


@pytest.mark.parametrize("method", ["univariate", "stepwise", "l1", "importance"])
@pytest.mark.parametrize("classify", [False, True])
def test_selection_finds_the_columns_that_matter(method, classify):
    y = NOISE[:, 1] - NOISE[:, 4]

    assert prepared(numbered(NOISE, y > 0 if classify else y), select={"method": method, "k": 2})[1] == ["x1", "x4"]


def test_selection_by_correlation_drops_a_near_copy():
    table = table_of(a=NOISE[:, 0], copy=NOISE[:, 0] + NOISE[:, 1] / 20, b=NOISE[:, 2], y=NOISE[:, 0])

    assert prepared(table, select="correlation")[1] == ["a", "b"]


def test_selection_by_variance_goes_by_the_columns_own_spread():
    table = table_of(wide=10 * NOISE[:, 0], narrow=NOISE[:, 1] / 10, y=NOISE[:, 2])

    assert prepared(table, select={"method": "variance", "threshold": 0.1})[1] == ["wide"]


def test_reduction_by_lda_leaves_one_column_fewer_than_classes():
    assert prepared(numbered(NOISE, np.digitize(NOISE[:, 0], [-0.5, 0.5])), reduce="lda")[0].matrix.shape == (120, 2)


def test_a_kernel_lets_a_perceptron_learn_a_circle():
    table = numbered(NOISE[:, :2], (NOISE[:, :2] ** 2).sum(axis=1) < 1.4)

    assert learn(table, "perceptron", preprocessing={"reduce": "nystroem"}).metrics.cv["accuracy"] > 0.85


@pytest.mark.parametrize("option", ["impute", "outliers"])
def test_dropped_rows_leave_the_fit_but_are_still_scored_and_answered(option):
    table = table_of(x=[*range(1, 21), None if option == "impute" else 1000], y=[*range(2, 42, 2), 0])

    version = learn(table, "linear_regression", preprocessing={option: "drop_rows"}, split={"test_size": 0})

    assert version.outputs(x=[50])[0, 0] == pytest.approx(100)
    assert len(version.evidence.cv.row) == 21


def test_predictions_from_a_log_target_are_in_its_own_units():
    table = table_of(x=NOISE[:, 0], y=np.exp(3 + NOISE[:, 0]))

    version = learn(table, "linear_regression", preprocessing={"log_target": True})

    assert version.outputs(x=[2])[0, 0] == pytest.approx(np.exp(5))


@pytest.mark.parametrize("algorithm", ["decision_tree", "mlp"])
def test_rows_of_no_weight_take_no_part(algorithm):
    x, weights = NOISE[:, 0], np.arange(120) % 4 == 0
    table = table_of(x=x, w=weights * 1.5, y=np.where(weights, x, 1000))

    assert abs(learn(table, algorithm, preprocessing={"sample_weight": "w"}, **ALL_ROWS).outputs(x=x)).max() < 5


def test_a_weight_column_weighs_the_fit_and_is_no_feature():
    x, y, weights = NOISE[:, 0], NOISE[:, 1], NOISE[:, 2] ** 2

    version = learn(
        table_of(x=x, w=weights, y=y), "linear_regression", preprocessing={"sample_weight": "w"}, **ALL_ROWS
    )

    assert version.outputs(x=[1])[0] == pytest.approx(LinearRegression().fit(x[:, None], y, weights).predict([[1]]))


@pytest.mark.parametrize("algorithm", ["logistic_regression", "one_vs_rest"])
@pytest.mark.parametrize("weights", ["balanced", {"b": 5}])
def test_class_weights_are_scikit_learns(algorithm, weights):
    x, y = NOISE[:, :1], np.where(NOISE[:, 0] + NOISE[:, 1] > 0.7, "b", "a")
    expected = LogisticRegression(class_weight=weights).fit(x, y).predict_proba([[0.5]])

    version = learn(numbered(x, y), algorithm, preprocessing={"class_weight": weights, "scale": "none"}, **ALL_ROWS)

    np.testing.assert_allclose(version.outputs(x0=[0.5]), expected, atol=2e-3)
