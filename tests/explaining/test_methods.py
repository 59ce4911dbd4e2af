"""Each method finds the cause that the data was made with."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.inference.signature import Input
from app.learning.explaining.effects import effects_of
from app.learning.explaining.importance import importance_of
from app.learning.explaining.methods import METHODS
from app.learning.explaining.stand_ins import CROWD, Domain
from app.tables.columns import Column, ColumnType
from tests.support.explaining import CAUSES, RISKY, SAFE, Model, loans

FEW_TREES = {"params": {"n_estimators": 20}}
REVIEW = {"review": "The box was large, and we had a REFUND", "stars": 0.1}
CALM = REVIEW | {"review": "The box was large"}
FOR_PREDICT_KEYS = [name for name, method in METHODS.items() if not method.shows_training_rows]


@pytest.fixture
def late(model):
    return model("loans", "late", "decision_tree")


@pytest.fixture
def cost(model):
    return model("loans", "cost", "linear_regression")


@pytest.fixture
def angry(model):
    return model("reviews", "angry", "lightgbm", **FEW_TREES)


def test_the_surrogate_has_the_slopes_in_the_users_units(cost):
    surrogate = cost.explain(SAFE, "surrogate").surrogate

    first, second = surrogate.terms[:2]
    weights = {term.column: (term.per, term.weight) for term in (first, second)}
    assert weights == {"debt": ("unit", pytest.approx(2, abs=0.02)), "plan": ("presence", pytest.approx(50, abs=1))}
    assert surrogate.r2 > 0.99
    assert surrogate.output == pytest.approx(cost.predict(SAFE), abs=1)


def test_the_surrogate_is_local(model):
    trained = model("loans", "band", "lightgbm", **FEW_TREES)

    below, above = (trained.explain(RISKY | {"debt": debt}, "surrogate", label="middle") for debt in (30, 70))

    assert below.surrogate.terms[0].column == above.surrogate.terms[0].column == "debt"
    assert below.surrogate.terms[0].weight > 0 > above.surrogate.terms[0].weight


def test_the_rule_is_the_one_that_made_the_labels(late):
    rule = late.explain(RISKY, "rule").rule

    conditions = {item.column: (item.operator, item.value) for item in rule.conditions}
    assert conditions == {"debt": (">", pytest.approx(60, abs=3)), "plan": ("=", "basic")}
    fresh = [row for row in loans(2000, seed=1) if row["debt"] > conditions["debt"][1] and row["plan"] == "basic"]
    assert rule.found
    assert rule.coverage == pytest.approx(len(fresh) / 2000, abs=0.04)
    assert rule.precision == pytest.approx(np.mean([row["late"] == "yes" for row in fresh]), abs=0.03)


def test_a_rule_for_a_value_keeps_it_within_the_tolerance(cost):
    rule = cost.explain(RISKY, "rule", rule={"tolerance": 20}).rule

    assert rule.found
    assert rule.between == pytest.approx((cost.predict(RISKY) - 20, cost.predict(RISKY) + 20))
    assert {(item.column, item.operator) for item in rule.conditions} == {("debt", ">"), ("debt", "<="), ("plan", "=")}


def test_a_counterfactual_is_just_across_the_boundary(late):
    found = late.explain(RISKY, "counterfactual", counterfactual={"keep": ["plan"]}).counterfactual

    assert found.changes == {"debt": pytest.approx(59.5, abs=1)}
    assert found.prediction == "no"


def test_a_counterfactual_crosses_a_stretch_where_no_single_change_helps(late):
    found = late.explain(SAFE, "counterfactual").counterfactual

    assert found.changes == {"debt": pytest.approx(60.5, abs=1), "plan": "basic"}


def test_no_counterfactual_is_made_up_when_the_causes_are_kept(late):
    for keep in ["debt", "plan"], CAUSES:
        found = late.explain(RISKY, "counterfactual", counterfactual={"keep": keep}).counterfactual
        assert (found.found, found.changes) == (False, {})


@pytest.mark.parametrize(("wanted", "low", "high"), [(200, 200, 203), (100, 97, 100), ([120, 124], 120, 124)])
def test_a_counterfactual_reaches_a_wanted_value(cost, wanted, low, high):
    found = cost.explain(RISKY, "counterfactual", counterfactual={"wanted": wanted}).counterfactual

    assert list(found.changes) == ["debt"]
    assert low <= cost.predict(RISKY | found.changes) == found.prediction <= high


def test_what_if_follows_the_leading_column_through_the_rows_own_value(cost):
    curve = cost.explain(RISKY, "what_if").what_if

    assert curve.column == "debt"
    assert RISKY["debt"] in curve.values
    assert curve.predictions == [cost.predict(RISKY | {"debt": value}) for value in curve.values]


@pytest.mark.parametrize("column", CAUSES)
def test_what_if_speaks_in_values_that_can_be_sent_back(cost, column):
    curve = cost.explain(RISKY, "what_if", what_if={"column": column}).what_if

    assert len(curve.values) == len(set(curve.values)) > 1
    assert curve.predictions == [cost.predict(RISKY | {column: value}) for value in curve.values]


def test_similar_rows_share_the_causes_and_a_training_row_finds_itself(late):
    neighbours = late.explain(RISKY, "similar").similar.neighbours

    assert [(item.row["plan"], item.outcome) for item in neighbours] == [("basic", "yes")] * 5
    itself = late.explain(neighbours[2].row, "similar", similar={"count": 1}).similar.neighbours
    assert [(item.row, item.distance) for item in itself] == [(neighbours[2].row, 0)]


def test_every_method_finds_the_word(angry):
    explanation = angry.explain(REVIEW, *METHODS)

    assert explanation.surrogate.terms[0].word == "refund"
    assert explanation.rule.text == "review has the word 'refund'"
    assert explanation.counterfactual.changes == {"review": "The box was large, and we had a"}
    assert all("refund" in item.row["review"] for item in explanation.similar.neighbours)
    curve = angry.explain(REVIEW, "what_if", what_if={"column": "review"}).what_if
    assert curve.predictions == ["REFUND" in text for text in curve.values] == [True] * 9 + [False]
    assert angry.explain(CALM, "counterfactual").counterfactual.changes == {"review": "The box was large refund"}


def test_only_the_causes_have_importance(late):
    measured = importance_of(late.explainer, late.evidence.held_out, "accuracy")

    losses = {item.column: item.importance for item in measured.importance}
    # A shuffle changes a condition met by a share a of the rows in 2a(1 - a) of those that meet the other one.
    expected = dict.fromkeys(CAUSES, 0) | {"debt": 2 * 0.4 * 0.6 * 0.5, "plan": 2 * 0.5 * 0.5 * 0.4}
    assert losses == pytest.approx(expected, abs=0.05)
    assert (measured.scored_on, measured.rows) == ("test", 240)


def test_importance_says_when_it_had_only_training_rows(model):
    trained = model("loans", "cost", "linear_regression", split={"test_size": 0}, metric="mae")

    measured = importance_of(trained.explainer, trained.evidence.held_out, None)

    assert (measured.metric, measured.scored_on, measured.notices[0].code) == ("mae", "train", "no_test_rows")


def test_effect_curves_have_the_true_slope_and_step(cost):
    debt, plan = effects_of(cost.explainer, ["debt", "plan"], None).effects

    for curve in debt.curves[0].partial_dependence, debt.curves[0].ale:
        assert np.diff(curve) / np.diff(debt.values) == pytest.approx(2, abs=0.02)
    assert np.interp(50, debt.values, debt.curves[0].ale) == pytest.approx(0, abs=5)
    means = dict(zip(plan.values, plan.curves[0].partial_dependence, strict=True))
    assert means["gold"] - means["basic"] == pytest.approx(50, abs=1)
    assert plan.curves[0].ale is None


def test_local_effects_stay_among_real_rows_where_partial_dependence_does_not():
    """For y = a * b with b near a, the slope along `a` is `a` among real rows, but the mean of `b` over all of them."""
    a, gap = np.random.default_rng(0).uniform(-1, 1, (2, 600))
    rows = [{"a": x, "b": z, "y": x * z} for x, z in zip(a.tolist(), (a + gap / 10).tolist(), strict=True)]
    trained = Model(rows, "y", algorithm="linear_regression", preprocessing={"polynomial_degree": 2})

    effect = effects_of(trained.explainer, ["a"], None).effects[0]

    assert np.polyfit(effect.values, effect.curves[0].ale, 2)[0] == pytest.approx(0.5, abs=0.03)
    assert np.polyfit(effect.values, effect.curves[0].partial_dependence, 2)[0] == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("count", [8, 40])
def test_every_method_answers_on_a_tiny_table_and_for_a_row_of_nulls(count):
    trained = Model(loans(count), "cost", algorithm="ridge", task="regression")

    for explanation in trained.explain_all([RISKY, dict.fromkeys(CAUSES)], *METHODS, counterfactual={"wanted": 150}):
        assert all(getattr(explanation, name) is not None for name in METHODS)


def test_a_model_that_ignores_its_columns_has_nothing_to_show(model):
    explanation = model("loans", "late", "baseline").explain(RISKY, *METHODS)

    assert set(explanation.contributions.values()) == {0}
    assert (explanation.surrogate.r2, explanation.rule.text, explanation.counterfactual.found) == (
        None,
        "any row",
        False,
    )


def test_no_method_but_similar_shows_a_value_of_one_training_row(angry):
    rows = [row | {"region": f"hamlet{n}" if n % 10 == 0 else row["region"]} for n, row in enumerate(loans(300))]
    trained = Model(rows, "late", algorithm="lightgbm", **FEW_TREES)
    private = {str(row[name]) for row in rows for name in ("debt", "noise") if row[name] != round(row[name], 2)}

    made = [trained.explain(SAFE, *FOR_PREDICT_KEYS), *angry.explain_all([REVIEW, CALM], *FOR_PREDICT_KEYS)]
    made += [trained.explain(RISKY, "what_if", what_if={"column": column}) for column in CAUSES]

    shown = "".join(item.model_dump_json() for item in made)
    assert not private & set(re.findall(r"-?[\d.]+", shown))
    assert not re.search("hamlet|secret", shown)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from([0.0, 1.0, np.nan]) | st.floats(-1e30, 1e30), min_size=1, max_size=80))
def test_a_coarse_value_stands_for_a_crowd_of_rows(cells):
    column = np.array(cells)

    domain = Domain.of(Input(Column("x", ColumnType.NUMBER)), column)

    values, rows = np.unique(domain.known, return_counts=True)
    assert np.isfinite(values).all()
    for value in values[rows < CROWD]:
        assert value == domain.rounded(column[~np.isnan(column)].mean())
    assert set(domain.grid(7)) <= set(values)
    assert len(domain.strata(9)) == 9
