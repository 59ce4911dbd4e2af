import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import make_classification

from app.learning.explaining.exact import exact_for
from tests.support.learning import learn, numbered, table_of

MATRIX, LABELS = make_classification(300, 12, n_informative=3, n_redundant=8, flip_y=0.2, class_sep=2, random_state=0)
NOISY = numbered(np.exp(MATRIX / 2), LABELS)


@pytest.mark.parametrize("algorithm", ["decision_tree", "knn", "naive_bayes", "qda", "gaussian_mixture"])
def test_probabilities_that_are_too_sure_are_softened_and_keep_their_labels(algorithm):
    version, as_fitted = learn(NOISY, algorithm), learn(NOISY, algorithm, cv={"method": "none"})

    ours, theirs = version.evidence.test.outputs, as_fitted.evidence.test.outputs
    assert version.metrics.cv["log_loss"] < np.log(2)
    assert version.metrics.test["log_loss"] < as_fitted.metrics.test["log_loss"]
    assert ours.argmax(axis=1).tolist() == theirs.argmax(axis=1).tolist()
    assert ours.sum(axis=1) == pytest.approx(1)


def test_a_softened_tree_is_as_sure_as_it_is_right_and_is_still_explained_exactly():
    version = learn(NOISY, "decision_tree")
    rows = version.evidence.held_out.values

    shares = exact_for(version.bundle, rows).shares(rows.take([0]), 1)

    assert version.evidence.test.outputs.max() == pytest.approx(version.metrics.cv["accuracy"], abs=0.04)
    assert shares.base + shares.columns.sum() == pytest.approx(version.bundle.predictor.predict(rows)[0, 1])


def test_probabilities_that_hold_up_stay_the_librarys():
    noise = np.random.default_rng(0)
    y = noise.integers(2, size=400)
    table = table_of(x=noise.normal(y), y=y)

    outputs = [learn(table, "naive_bayes", cv={"method": cv}).evidence.test.outputs for cv in ("kfold", "none")]

    np.testing.assert_array_equal(*outputs)


@pytest.mark.parametrize("algorithm", ["ridge", "linear_svm"])
def test_calibration_counts_each_row_by_its_weight(algorithm):
    x, y = np.repeat(np.linspace(-3, 3, 100), 2), np.tile([0, 1], 100)
    counted = table_of(x=x, y=y, cases=np.round(100 * expit(np.where(y, 2, -2) * x)))

    version = learn(counted, algorithm, preprocessing={"sample_weight": "cases"})

    assert version.outputs(x=[-1, 1])[:, 1] == pytest.approx(expit([-2, 2]), abs=0.05)
