from copy import copy
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, softmax

from app.errors import Invalid, TooLarge
from app.inference.predictors import Blend, Calibration, Finished, Stack
from app.inference.scorers import Linear
from app.learning.explaining.explainer import MOST_COLUMNS, MOST_TEXT_CHARS
from app.limits import Limits
from tests.support.explaining import CAUSES, RISKY, SAFE, Model, loans

ODD = dict.fromkeys(CAUSES) | {"plan": "never seen"}
FEW_TREES = {"params": {"n_estimators": 20}}
REVIEW = {"review": "The box was large, and we had a REFUND zebra", "stars": 0.1}
FROM_SCALE = {"target": float, "probability": float, "log_odds": expit}


def with_predictor(trained, predictor):
    changed = copy(trained)
    changed.serve(replace(trained.bundle, predictor=predictor))
    return changed


def blended(*members):
    weights = np.full(len(members), 1 / len(members))
    return with_predictor(members[0], Blend(tuple(member.bundle.predictor for member in members), weights))


@pytest.mark.parametrize(
    ("target", "algorithm", "recipe", "scale", "exact"),
    [
        ("cost", "linear_regression", {}, "target", True),
        ("cost", "ridge", {"preprocessing": {"reduce": "pca"}}, "target", True),
        ("cost", "lightgbm", FEW_TREES, "target", True),
        ("cost", "lightgbm", FEW_TREES | {"preprocessing": {"log_target": True}}, "target", False),
        ("cost", "linear_regression", {"preprocessing": {"polynomial_degree": 2}}, "target", False),
        ("cost", "poisson", {}, "target", False),
        ("cost", "mlp", {"params": {"max_iter": 30}}, "target", False),
        ("late", "logistic_regression", {}, "log_odds", True),
        ("late", "logistic_regression", {"positive_label": "no"}, "log_odds", True),
        ("late", "linear_svm", {}, "log_odds", True),
        (
            "late",
            "lightgbm",
            FEW_TREES | {"preprocessing": {"select": {"method": "univariate", "k": 4}}},
            "log_odds",
            True,
        ),
        ("late", "random_forest", FEW_TREES, "probability", True),
        ("late", "qda", {}, "probability", False),
    ],
)
def test_contributions_add_up_to_the_prediction_and_name_its_causes(model, target, algorithm, recipe, scale, exact):
    trained, rows = model("loans", target, algorithm, **recipe), [RISKY, SAFE, ODD]

    explanations = trained.explain_all(rows)

    predicted = trained.outputs(rows)[:, getattr(trained.bundle.task, "positive", 0)]
    assert [FROM_SCALE[scale](item.output) for item in explanations] == pytest.approx(predicted, abs=1e-9)
    for item in explanations:
        assert (item.scale, item.exact, set(item.contributions)) == (scale, exact, set(CAUSES))
        assert item.base + sum(item.contributions.values()) == pytest.approx(item.output)
        assert item.base == pytest.approx(explanations[0].base)
    assert set(list(explanations[0].contributions)[:2]) == {"debt", "plan"}


@pytest.mark.parametrize(("algorithm", "recipe"), [("logistic_regression", {}), ("lightgbm", FEW_TREES)])
def test_the_scores_of_many_classes_give_their_calibrated_probabilities(model, algorithm, recipe):
    plain = model("loans", "band", algorithm, **recipe)
    trained = with_predictor(plain, Finished(plain.bundle.predictor, Calibration(0.3, np.array([0.5, 0, -0.2]))))

    by_class = [trained.explain(RISKY, label=label) for label in trained.bundle.task.classes]

    assert {item.scale for item in by_class} == {"class_score"}
    assert softmax([item.output for item in by_class]) == pytest.approx(trained.outputs([RISKY])[0])
    assert trained.explain(RISKY).label == "high"


def test_a_linear_contribution_is_the_slope_times_the_distance_from_the_mean(model):
    trained = model("loans", "cost", "linear_regression", features=["debt", "noise"])
    fitted = trained.evidence.fitted
    numbers = fitted.values.numbers
    slopes = np.linalg.lstsq(np.column_stack([numbers, np.ones(len(numbers))]), fitted.y)[0][:2]

    explanation = trained.explain(RISKY)

    expected = slopes * ([RISKY["debt"], RISKY["noise"]] - numbers.mean(axis=0))
    assert explanation.contributions == pytest.approx(dict(zip(["debt", "noise"], expected, strict=True)))
    assert explanation.base == pytest.approx(fitted.y.mean())


def test_the_sampler_comes_near_the_exact_values(model):
    linear = model("loans", "cost", "linear_regression")

    exact, sampled = linear.explain(RISKY), blended(linear).explain(RISKY)

    assert not sampled.exact
    assert sampled.contributions == pytest.approx(exact.contributions, abs=0.5)
    assert sampled.base == pytest.approx(exact.base, abs=0.5)


def test_the_sampler_shares_an_interaction_as_shapley_does(model):
    """With shares a and b of rows that meet two conditions, the first gets (1 - a) * (1 + b) / 2."""
    trained = model("loans", "late", "decision_tree")
    values, names = trained.evidence.fitted.values, trained.bundle.signature.names
    a = (values.numbers[:, names.index("debt")] > 60).mean()
    b = (values.numbers[:, names.index("plan")] == 0).mean()  # The commonest level, `basic`.

    explanation = blended(trained).explain(RISKY)

    expected = dict.fromkeys(CAUSES, 0) | {"debt": (1 - a) * (1 + b) / 2, "plan": (1 - b) * (1 + a) / 2}
    assert explanation.contributions == pytest.approx(expected, abs=0.03)


def test_blends_and_stacks_answer_alike_alone_and_in_a_batch(model):
    members = model("loans", "cost", "linear_regression"), model("loans", "cost", "lightgbm", **FEW_TREES)
    stack = Stack(tuple(member.bundle.predictor for member in members), Linear(np.array([[0.3], [0.7]]), np.ones(1)))

    for trained in blended(*members), with_predictor(members[0], stack):
        alone = trained.explain(SAFE)
        assert alone == trained.explain_all([RISKY, SAFE])[1]
        assert alone.output == pytest.approx(trained.predict(SAFE))
        assert alone.contributions != trained.explain(SAFE, seed=1).contributions


@pytest.mark.parametrize(
    ("algorithm", "recipe", "sampled"),
    [
        ("logistic_regression", {}, False),
        ("logistic_regression", {}, True),
        ("logistic_regression", {"preprocessing": {"text": {"method": "tfidf", "unit": "character"}}}, False),
        ("lightgbm", FEW_TREES, False),
    ],
)
def test_the_word_that_decides_leads_and_only_the_callers_words_are_named(model, algorithm, recipe, sampled):
    trained = model("reviews", "angry", algorithm, **recipe)
    trained = blended(trained) if sampled else trained

    explanation, empty = trained.explain_all([REVIEW, {"review": None, "stars": 1}])

    words = explanation.words["review"]
    assert next(iter(words)) == "refund"
    assert words["refund"] > 0
    assert set(words) <= set(REVIEW["review"].lower().replace(",", "").split())
    assert FROM_SCALE[explanation.scale](explanation.output) == pytest.approx(trained.outputs([REVIEW])[0, 1])
    assert empty.words == {"review": {}}


def test_a_text_too_long_to_vary_is_refused_but_has_exact_values(model):
    trained, row = model("reviews", "angry", "logistic_regression"), REVIEW | {"review": "refund " * MOST_TEXT_CHARS}

    assert trained.explain(row).words["review"]["refund"] > 0
    with pytest.raises(Invalid, match="at most 20,000 characters"):
        blended(trained).explain(row)


def test_a_model_too_wide_to_sample_is_refused_but_has_exact_values():
    names = [f"x{number}" for number in range(MOST_COLUMNS + 1)] + ["y"]
    rows = [
        dict(zip(names, row, strict=True)) for row in np.random.default_rng(0).normal(size=(20, len(names))).tolist()
    ]
    trained = Model(rows, "y", algorithm="ridge", task="regression", features=names[:-1], cv={"method": "none"})

    assert trained.explain(rows[0]).output == pytest.approx(trained.predict(rows[0]))
    with pytest.raises(Invalid, match="at most 2,000 columns"):
        blended(trained).explain(rows[0])


def test_more_rows_than_fit_in_the_time_are_refused_with_a_number_that_does(model):
    trained = model("loans", "late", "lightgbm", **FEW_TREES)

    with pytest.raises(TooLarge, match=r"Send about [\d,]+ at a time.*FITSERVE_MAX_EXPLAIN_SECONDS"):
        trained.explain_all(loans(1) * 5000, "rule", limits=Limits(max_explain_seconds=1))
