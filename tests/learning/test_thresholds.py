import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import f1_score, precision_score, recall_score

from tests.support.learning import learn, table_of

LOGISTIC = "logistic_regression"


def fraud(count=2000, offset=-3.5, slope=1.2):
    noise = np.random.default_rng(0)
    x = noise.normal(size=count)
    return table_of(x=x, y=np.where(noise.random(count) < expit(slope * x + offset), "fraud", "ok"))


TABLE = fraud()


def out_of_fold(version):
    """Which rows are fraud, and each one's probability of it."""
    return version.evidence.cv.y == 0, version.evidence.cv.outputs[:, 0]


@pytest.mark.parametrize("algorithm", [LOGISTIC, "linear_svm", "lda", "lightgbm"])
@pytest.mark.parametrize("cv", ["kfold", "none"])
def test_by_default_a_rare_class_is_flagged_about_as_often_as_it_occurs(algorithm, cv):
    params = {"n_estimators": 20} if algorithm == "lightgbm" else {}
    version = learn(TABLE, algorithm, params=params, cv={"method": cv})

    assert version.threshold < 0.5
    assert version.metrics.test["recall"] > 0.1
    assert 0.02 < (version.evidence.test.outputs[:, 0] > version.threshold).mean() < 0.1
    assert "rare class" in version.told["threshold_chosen"].message


def test_balanced_classes_keep_an_even_threshold():
    assert learn(fraud(300, offset=0), LOGISTIC).threshold == 0.5


def test_a_model_that_learnt_nothing_does_not_flag_everything_and_says_that_it_flags_nothing():
    version = learn(fraud(203), "lightgbm", params={"min_child_samples": 500, "n_estimators": 1})

    assert version.threshold == 0.5
    assert "nothing_flagged" in version.told


def test_a_number_is_kept_as_given():
    assert learn(TABLE, LOGISTIC, threshold=0.07).bundle.task.threshold == 0.07


def test_f1_gets_the_best_threshold_but_not_its_flattered_score():
    version = learn(fraud(600), LOGISTIC, metric="f1")
    y, chances = out_of_fold(version)
    best = max(f1_score(y, chances >= cut) for cut in chances[y])

    assert f1_score(y, chances > version.threshold) == pytest.approx(best)
    assert version.metrics.cv["f1"] < best


@pytest.mark.parametrize(("rule", "score"), [("min_precision", precision_score), ("min_recall", recall_score)])
def test_a_least_precision_or_recall_is_just_met(rule, score):
    version = learn(TABLE, LOGISTIC, threshold={rule: 0.25})
    y, chances = out_of_fold(version)

    assert 0.25 <= score(y, chances > version.threshold) < 0.27
    assert "precision_not_reached" not in version.told


def test_a_precision_that_cannot_be_reached_is_told():
    version = learn(fraud(slope=0.2), LOGISTIC, threshold={"min_precision": 0.95})

    assert "0.95" in version.told["precision_not_reached"].message


def test_a_top_share_is_flagged():
    version = learn(TABLE, LOGISTIC, threshold={"top_share": 0.1})

    assert (out_of_fold(version)[1] > version.threshold).mean() == pytest.approx(0.1, abs=0.001)


def test_costs_give_about_the_threshold_of_decision_theory():
    version = learn(fraud(4000), LOGISTIC, threshold={"costs": {"false_positive": 1, "false_negative": 9}})

    assert version.threshold == pytest.approx(1 / (1 + 9), abs=0.04)


@pytest.mark.parametrize(
    ("algorithm", "params"),
    [("ridge", {}), ("linear_svm", {}), ("sgd", {"loss": "hinge"}), ("bagging", {"base": {"algorithm": "ridge"}})],
)
@pytest.mark.parametrize("cv", ["kfold", "none"])
def test_margins_become_the_true_probabilities(algorithm, params, cv):
    version = learn(fraud(1500, offset=0, slope=2), algorithm, params=params, cv={"method": cv})

    np.testing.assert_allclose(version.outputs(x=[-1, 0, 1])[:, 0], expit([-2, 0, 2]), atol=0.07)


def test_hard_votes_become_probabilities_short_of_certainty():
    members = [{"algorithm": name} for name in (LOGISTIC, "lda", "naive_bayes")]
    version = learn(fraud(500, offset=0), "voting", params={"members": members, "voting": "hard"})

    assert version.outputs(x=[3])[0, 0] == pytest.approx(version.metrics.cv["accuracy"], abs=0.05)
