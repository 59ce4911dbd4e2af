"""The stories of docs/tutorial.md."""

import numpy as np
import pytest

from tests.support.api import ok

pytestmark = pytest.mark.sqlite_only

# F. J. Anscombe, "Graphs in Statistical Analysis", The American Statistician 27 (1973).
X = [10, 8, 13, 9, 11, 14, 6, 4, 12, 7, 5]
ANSCOMBE = [
    (X, [8.04, 6.95, 7.58, 8.81, 8.33, 9.96, 7.24, 4.26, 10.84, 4.82, 5.68]),
    (X, [9.14, 8.14, 8.74, 8.77, 9.26, 8.10, 6.13, 3.10, 9.13, 7.26, 4.74]),
    (X, [7.46, 6.77, 12.74, 7.11, 7.81, 8.84, 6.08, 5.39, 8.15, 6.42, 5.73]),
    ([8] * 7 + [19] + [8] * 3, [6.58, 5.76, 7.71, 8.84, 8.47, 7.04, 5.25, 12.50, 5.56, 7.91, 6.89]),
]
LINE = {"algorithm": "linear_regression", "split": {"test_size": 0}}


def report(api, columns, target, **recipe):
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    version = api.train(api.upload(rows), target, **recipe)
    return ok(api.get(f"/models/m/versions/{version['version']}/report"))


def line(report):
    [equation] = report["coefficients"]["equations"]
    [term] = equation["terms"]
    return term["weight"], equation["constant"]


def test_celsius_to_fahrenheit_is_recovered(api):
    celsius = range(21)

    made = report(
        api,
        {"celsius": celsius, "fahrenheit": [1.8 * c + 32 for c in celsius]},
        "fahrenheit",
        algorithm="linear_regression",
    )

    assert line(made) == pytest.approx((1.8, 32))
    assert api.predict([{"celsius": 22}])["predictions"] == pytest.approx([71.6])
    assert made["diagnosis"]["code"] == "fits_well"


def test_training_error_keeps_falling_while_a_middle_degree_wins(api):
    x = np.linspace(0, 1, 15)
    columns = {"x": x, "y": np.sin(2 * np.pi * x) + np.random.default_rng(0).normal(0, 0.25, 15)}

    made = report(api, columns, "y", search={"space": {"preprocessing.polynomial_degree": list(range(10))}}, **LINE)

    [curve] = made["validation_curves"]
    assert [point["value"] for point in curve["points"]] == list(range(10))
    assert (np.diff([point["train_mean"] for point in curve["points"]]) < 0).all()
    assert 3 <= curve["chosen"] <= 6
    for degree, code in ((1, "underfits"), (9, "overfits")):
        assert (
            report(api, columns, "y", preprocessing={"polynomial_degree": degree}, **LINE)["diagnosis"]["code"] == code
        )


def test_anscombes_sets_get_one_line_and_four_diagnoses(api):
    reports = [report(api, {"x": x, "y": y}, "y", **LINE) for x, y in ANSCOMBE]

    assert [line(made) for made in reports] == [pytest.approx((0.5, 3), abs=0.005)] * 4
    broken = [[check["name"] for check in made["assumptions"] if check["holds"] is False] for made in reports]
    assert broken == [[], ["linearity"], ["normality", "outliers"], ["leverage"]]
    assert [made["diagnosis"]["code"] for made in reports] == ["fits_well", "underfits", "outliers", "leverage"]


def test_99_percent_accuracy_on_1_percent_fraud_is_no_better_than_the_baseline(api):
    fraud = np.arange(5000) % 100 == 0
    columns = {"amount": np.random.default_rng(0).normal(100 + 30 * fraud, 25), "label": np.where(fraud, "fraud", "ok")}

    made = report(api, columns, "label", algorithm="logistic_regression", threshold=0.5)
    by_default = report(api, columns, "label", algorithm="logistic_regression")

    assert (made["metrics"]["accuracy"], made["baseline"]["accuracy"]) == pytest.approx((0.99, 0.99))
    findings = {finding["code"]: finding["message"] for finding in made["findings"]}
    assert "99.0% is no better than the baseline" in findings["accuracy_no_better_than_baseline"]
    assert (made["metrics"]["recall"], "finds_no_positives" in findings) == (0, True)
    assert by_default["baseline"]["accuracy"] == pytest.approx(0.99)
    assert by_default["metrics"]["recall"] > 0
