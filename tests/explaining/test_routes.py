import json
from xml.etree import ElementTree

import numpy as np
import pytest

from app.learning.explaining.methods import METHODS
from tests.support.api import as_csv, ok, refused
from tests.support.explaining import CAUSES, RISKY, SAFE, loans

pytestmark = pytest.mark.sqlite_only
VERSION = "/models/m/versions/1"
TREES = {"algorithm": "lightgbm", "params": {"n_estimators": 30}}


@pytest.fixture
def trained(api):
    dataset = api.upload(loans(600))
    usual = {"features": CAUSES, "cv": {"folds": 3}}
    return lambda target, **recipe: api.train(
        dataset, target, **usual | (recipe if "algorithm" in recipe else TREES | recipe)
    )


def explain(api, rows, headers=None, **options):
    return api.post("/explain", json={"model": "m", "rows": rows, **options}, headers=headers)


def test_a_reply_has_the_prediction_and_only_what_was_asked(api, trained):
    trained("late")
    options = {"coverage": 0.9, "id_column": "plan"}

    reply = ok(explain(api, [RISKY, SAFE], **options))

    first, _ = reply.pop("explanations")
    assert reply == api.predict([RISKY, SAFE], **options)
    assert set(first) == {"label", "base", "contributions", "output", "scale", "exact"}
    assert set(ok(explain(api, [RISKY], methods=list(METHODS)))["explanations"][0]) > set(METHODS)
    assert ok(explain(api, []))["explanations"] == []


def test_a_file_is_explained_as_its_rows_are(api, trained):
    trained("late")
    options = {"methods": ["contributions", "what_if"], "what_if": {"column": "plan"}}
    query = {"model": "m", "methods": "contributions,what_if", "what_if": json.dumps(options["what_if"])}

    reply = api.post("/explain", params=query, content=as_csv([RISKY, SAFE]), headers={"Content-Type": "text/csv"})

    assert ok(reply) == ok(explain(api, [RISKY, SAFE], **options))


@pytest.mark.parametrize(
    ("target", "recipe", "wanted", "options"),
    [
        ("late", {}, "yes", {"threshold": 0.9}),
        ("band", {"algorithm": "logistic_regression"}, "middle", {}),
        ("cost", {"algorithm": "knn"}, [130, 150], {}),
    ],
)
def test_each_counterfactual_sent_to_predict_gives_the_wanted_result(api, trained, target, recipe, wanted, options):
    trained(target, **recipe)
    rows, asked = loans(8, seed=5), {"wanted": wanted, "keep": ["age", "region"]}

    reply = ok(explain(api, rows, methods=["counterfactual"], counterfactual=asked, **options))

    found = [item["counterfactual"] for item in reply["explanations"]]
    changed = [row | item["changes"] for row, item in zip(rows, found, strict=True)]
    predictions = api.predict(changed, **options)["predictions"]
    assert predictions == pytest.approx([item["prediction"] for item in found])
    assert all(wanted[0] <= value <= wanted[1] if target == "cost" else value == wanted for value in predictions)
    assert not any({"age", "region"} & set(item["changes"]) for item in found)


def test_keys_see_no_more_than_their_scope_and_models_allow(api, trained):
    trained("late")
    predict, elsewhere = api.key("predict", models=["m"]), api.key("predict", models=["other"])
    padded = [RISKY | {"note": "x" * 600_000}]  # Large enough to be parsed outside the API process.
    as_file = {"params": {"model": "m", "methods": "similar"}, "content": as_csv([RISKY])}

    for rows in [RISKY], padded:
        ok(explain(api, rows, predict, methods=["contributions", "rule"]))
        ok(explain(api, rows, api.key("read"), methods=["similar"]))
        refused(explain(api, rows, predict, methods=["rule", "similar"]), 403, "insufficient_scope")
        refused(explain(api, rows, elsewhere), 403, "model_not_allowed")
    refused(api.post("/explain", **as_file, headers=predict | {"Content-Type": "text/csv"}), 403, "insufficient_scope")
    for path in "importance", "effects", "plots/importance.svg", "plots/effects.svg":
        refused(api.get(f"{VERSION}/{path}", headers=predict), 403)


def test_a_wrong_question_is_refused_with_the_cause(api, trained):
    trained("cost")
    wrong = [
        ({"methods": ["shap"]}, "contributions"),
        ({"label": "yes"}, "predicts a value"),
        ({"what_if": {"column": "debt"}}, "not in `methods`"),
        ({"methods": ["what_if"], "what_if": {"column": "Debt"}}, "Did you mean 'debt'"),
        ({"methods": ["what_if"], "what_if": {"column": "debt", "values": ["much"]}}, "not a number"),
        ({"methods": ["what_if"], "what_if": "{"}, "what_if"),
        ({"methods": ["counterfactual"]}, "a number to reach"),
        ({"methods": ["counterfactual"], "counterfactual": {"wanted": 1, "keep": ["plans"]}}, "Did you mean 'plan'"),
    ]

    for options, cause in wrong:
        assert cause in refused(explain(api, [RISKY], **options), 422)["detail"]
    refused(api.get(f"{VERSION}/effects", params={"column": "Debt"}), 422, "unknown_column")
    refused(api.get(f"{VERSION}/importance", params={"metric": "f1"}), 422, "unknown_metric")


def test_importance_and_effects_come_as_json_and_as_plots(api, trained):
    trained("band")

    importance, effects = ok(api.get(f"{VERSION}/importance")), ok(api.get(f"{VERSION}/effects"))

    assert importance["importance"][0]["column"] == effects["effects"][0]["column"] == "debt"
    assert [curve["label"] for curve in effects["effects"][0]["curves"]] == ["high", "low", "middle"]
    chosen = ok(api.get(f"{VERSION}/effects", params={"column": ["plan", "age"], "label": "low"}))["effects"]
    assert [(effect["column"], len(effect["curves"])) for effect in chosen] == [("plan", 1), ("age", 1)]
    for name in "importance", "effects":
        assert set(CAUSES) < set(ElementTree.fromstring(api.get(f"{VERSION}/plots/{name}.svg").content).itertext())


def test_intervals_cover_new_rows_as_the_report_says(api, trained):
    trained("cost", algorithm="linear_regression")
    rows = loans(2000, seed=1)

    low, high = np.array(api.predict(rows, coverage=0.9)["intervals"]).T

    y = np.array([row["cost"] for row in rows])
    assert ((low <= y) & (y <= high)).mean() == pytest.approx(0.9, abs=0.04)
    reported = {item["asked"]: item for item in ok(api.get(f"{VERSION}/report"))["coverage"]}[0.9]
    assert reported["measured"] == pytest.approx(0.9, abs=3 * reported["std_error"])
    assert reported["mean_size"] == pytest.approx(0.9 * 6, abs=0.4)  # The noise is uniform over a width of 6.


def test_coverage_is_refused_without_out_of_fold_predictions(api, trained):
    trained("cost", cv={"method": "none"})

    reply = api.post("/predict", json={"model": "m", "rows": [RISKY], "coverage": 0.9})

    refused(reply, 422, "no_out_of_fold_predictions")
    assert ok(api.get(f"{VERSION}/report"))["coverage"] == []
