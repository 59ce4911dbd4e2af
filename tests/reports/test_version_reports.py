from xml.etree import ElementTree

import numpy as np
import pytest
from sklearn.datasets import load_iris, make_moons
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.tree import DecisionTreeRegressor

from app.errors import NotFound
from app.learning.reports.plots.table import REPORT_PLOTS, draw, plot_names
from app.learning.reports.version import report_of
from tests.support.learning import learn, mixed

ALL_ROWS = {"split": {"test_size": 0}}
BY_GROUP = {"params": {"group": "of"}, "cv": {"folds": 2}}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def weights(report):
    [equation] = report.coefficients.equations
    return {term.name: term.weight for term in equation.terms} | {"constant": equation.constant}


def broken(report):
    return {check.name for check in report.assumptions if check.holds is False}


@pytest.mark.parametrize(
    "preprocessing", [{}, {"scale": "minmax"}, {"scale": "robust"}, {"reduce": {"method": "pca", "n_components": 2}}]
)
def test_coefficients_are_in_the_columns_own_units(report, rng, preprocessing):
    x = rng.normal([1000, -3], [200, 0.01], (80, 2))
    y = x @ [0.5, 700] + rng.normal(size=80)
    plain = LinearRegression().fit(x, y)

    made = report({"a": x[:, 0], "b": x[:, 1], "y": y}, "linear_regression", preprocessing=preprocessing, **ALL_ROWS)

    assert weights(made) == pytest.approx({"a": plain.coef_[0], "b": plain.coef_[1], "constant": plain.intercept_})


def test_a_polynomial_is_multiplied_out(report, rng):
    a, b = rng.normal([[5], [-20]], 3, (2, 60))
    columns = {"a": a, "b": b, "y": 7 + 2 * a - 3 * a * b + 0.5 * b**2}

    made = report(columns, "linear_regression", preprocessing={"polynomial_degree": 2})

    expected = {"constant": 7, "a": 2, "b": 0, "a^2": 0, "a * b": -3, "b^2": 0.5}
    assert weights(made) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("positive", "sign"), [("up", 1), ("down", -1)])
def test_log_odds_are_those_of_the_positive_label(report, rng, positive, sign):
    x = rng.normal(50, 10, 300)
    y = np.where(rng.logistic(size=300) < (x - 50) / 5, "up", "down")
    plain = LogisticRegression(alpha=0, solver="newton-cholesky").fit(x[:, None], y)

    made = report({"x": x, "y": y}, "logistic_regression", params={"C": 1e6}, positive_label=positive, **ALL_ROWS)

    expected = {"x": sign * plain.coef_[0, 0], "constant": sign * plain.intercept_[0]}
    assert weights(made) == pytest.approx(expected, rel=1e-2)
    assert broken(made) == set()


def test_counts_have_weights_on_the_log_scale(report, rng):
    x = rng.uniform(10, 20, 300)
    y = rng.poisson(np.exp(0.3 * x)) * 1.0
    plain = PoissonRegressor(alpha=0, solver="newton-cholesky").fit(x[:, None], y)

    made = report({"x": x, "y": y}, "poisson", task="regression", params={"alpha": 0}, **ALL_ROWS)

    assert made.coefficients.output == "log(y)"
    assert weights(made) == pytest.approx({"x": plain.coef_[0], "constant": plain.intercept_}, abs=1e-2)


FLAWS = {
    None: lambda x, z, noise: (z, x + noise),
    "linearity": lambda x, z, noise: (z, x + 0.1 * (x - 5) ** 2 + noise),
    "collinearity": lambda x, z, noise: (x + z / 10, x + noise),
    "spread": lambda x, z, noise: (z, x + noise * (1 + x / 4)),
    "independence": lambda x, z, noise: (z, x + noise + np.roll(noise, 1)),
    "normality": lambda x, z, noise: (z, x + np.sign(noise) + noise / 10),
    "outliers": lambda x, z, noise: (z, x + np.append(7, noise[1:])),
    "leverage": lambda x, z, noise: (np.append(200, z[1:]), x + noise),
}


@pytest.mark.parametrize("flaw", FLAWS)
def test_each_broken_assumption_is_named_alone(report, rng, flaw):
    x = rng.uniform(0, 10, 600)
    z, y = FLAWS[flaw](x, *rng.normal(size=(2, 600)))

    assert broken(report({"x": x, "z": z, "y": y}, "linear_regression")) == {flaw} - {None}


@pytest.mark.parametrize(("spread", "faults"), [(1, set()), (3, {"equal_covariances"})])
def test_lda_checks_that_classes_spread_alike(report, rng, spread, faults):
    a, b = np.hstack([rng.normal(0, 1, (2, 150)), rng.normal(2, spread, (2, 150))])

    assert broken(report({"a": a, "b": b, "y": ["p"] * 150 + ["q"] * 150}, "lda")) - {"linearity"} == faults


@pytest.mark.parametrize(
    ("noise", "depth", "code"), [(0.7, 30, "overfits"), (0.1, 1, "underfits"), (0.5, 4, "fits_well")]
)
def test_diagnosis_tells_overfitting_from_underfitting(report, rng, noise, depth, code):
    x = rng.uniform(size=800)
    columns = {"x": x, "y": np.sin(2 * np.pi * x) + rng.normal(0, noise, 800)}

    made = report(columns, "decision_tree", params={"max_depth": depth, "min_samples_leaf": 1})

    assert made.diagnosis.code == code


def test_a_version_with_no_held_out_rows_says_so(report, rng):
    made = report({"x": rng.normal(size=30), "y": rng.normal(size=30)}, "ridge", cv={"method": "none"}, **ALL_ROWS)

    assert (made.scored_on, made.diagnosis.code) == ("train", "not_validated")


def test_rules_split_where_scikit_learn_does(report, rng):
    x = rng.uniform(0, 100, 200).round()
    y = 10.0 * (x > 40) + rng.normal(size=200)
    plain = DecisionTreeRegressor(max_depth=1).fit(x[:, None], y).tree_

    made = report(
        {"x": x, "y": y}, "decision_tree", params={"max_depth": 1}, preprocessing={"scale": "standard"}, **ALL_ROWS
    )

    above, below = made.tree.rules
    assert float(below.conditions[0].removeprefix("x <= ")) == pytest.approx(plain.threshold[0], abs=1e-3)
    assert [below.prediction, above.prediction] == pytest.approx(plain.value[1:].ravel())
    assert above.share == pytest.approx(np.mean(x > 40))


@pytest.mark.parametrize("encode", ["onehot", "ordinal", "target"])
def test_rules_name_categories_and_gaps(report, encode):
    plans, ages = ["basic", "gold", "trial"] * 40, [None, 20, 30, 60, 70] * 24
    y = ["stay" if plan != "trial" or (age or 0) > 45 else "leave" for plan, age in zip(plans, ages, strict=True)]

    made = report(
        {"plan": plans, "age": ages, "y": y}, "decision_tree", preprocessing={"encode": encode, "impute": "none"}
    )

    [leaving] = [rule for rule in made.tree.rules if rule.prediction == "leave"]
    assert sorted(leaving.conditions) == ["age <= 45 or missing", "plan = trial"]


def test_repeating_the_folds_adds_no_certainty(report, rng):
    columns = {"x": rng.normal(size=100), "y": rng.normal(size=100)}
    once, repeated = (
        report(columns, "ridge", cv=cv, **ALL_ROWS) for cv in ({}, {"method": "repeated_kfold", "repeats": 9})
    )

    assert repeated.rows == 100
    assert np.ptp(repeated.intervals["mae"]) == pytest.approx(np.ptp(once.intervals["mae"]), rel=0.25)


def test_a_parameter_that_is_a_list_has_its_validation_curve(report, rng):
    columns = {"x": rng.normal(size=40), "of": list("abcd") * 10, "y": rng.normal(size=40)}

    made = report(columns, "hierarchical_linear", search={"space": {"slopes": [[], ["x"]]}}, **BY_GROUP)

    [curve] = made.validation_curves
    assert sorted(point.value for point in curve.points) == [[], ["x"]]
    assert draw(REPORT_PLOTS, made, "validation_curve")


def test_every_plot_is_drawn_and_keeps_the_users_text_as_text(report, rng):
    name, labels = "<script>$\\x{ & $\x01名", np.array(["_$a^$", "</text>"])
    points, moons = make_moons(120, noise=0.2, random_state=0)
    two, iris = {name: points[:, 0], "b": points[:, 1], "y": labels[moons]}, load_iris()
    reports = [
        report(two, "decision_tree", search={"space": {"max_depth": [1, 3, None]}}),
        report({name: points[:, 0], "y": points[:, 1]}, "ridge"),
        report(
            {**dict(zip("abcd", iris.data.T, strict=True)), "y": iris.target}, "mlp", preprocessing={"reduce": "pca"}
        ),
        report(two, "bayesian_network"),
        report({name: points[:, 0], "y": points[:, 1], "of": labels[moons]}, "hierarchical_linear", **BY_GROUP),
    ]

    texts = {}
    for made in reports:
        for plot in set(plot_names(REPORT_PLOTS, made)) - texts.keys():
            root = ElementTree.fromstring(draw(REPORT_PLOTS, made, plot))
            assert not [element for element in root.iter() if element.tag.endswith("script")]
            texts[plot] = [element.text for element in root.iter() if element.tag.endswith("}text")]

    assert texts.keys() == REPORT_PLOTS.keys()
    assert {"<script>$\\x{ & $ 名", *labels} <= set(texts["decision_boundary"])
    with pytest.raises(NotFound, match="Choose from: predicted_vs_actual"):
        draw(REPORT_PLOTS, reports[1], "roc")


def test_a_version_from_before_a_metric_was_added_still_has_a_report():
    version = learn(mixed("spend", 60), "ridge", features=["age"], **ALL_ROWS)
    del version.metrics.cv["mae"]

    made = report_of(version.trained.card, version.bundle, version.evidence)

    assert (made.metrics["mae"], made.intervals["mae"]) == (None, None)
    assert made.metrics["rmse"] == version.metrics.cv["rmse"]
