import numpy as np
import pytest
from sklearn import metrics as sk

from tests.support.api import as_csv, ok, refused

sqlite_only = pytest.mark.sqlite_only


def customers(seed, count=300):
    rng = np.random.default_rng(seed)
    ages, plans = rng.normal(40, 12, count).round(8), rng.choice(["basic", "gold"], count)
    risks = (ages - 45) / 8 + (plans == "basic") + rng.logistic(size=count)
    return [
        {
            "age": age,
            "plan": plan,
            "risk": risk,
            "left": "yes" if risk > 0 else "no",
            "tier": "abc"[int(risk > -1) + int(risk > 1)],
        }
        for age, plan, risk in zip(ages.tolist(), plans.tolist(), risks.tolist(), strict=True)
    ]


def train(api, target="left", algorithm="logistic_regression", **options):
    options = {"features": ["age", "plan"], "cv": {"folds": 2}} | options
    return api.train(api.upload(customers(0)), target, algorithm=algorithm, **options)


def evaluate(api, **body):
    return ok(api.post("/evaluate", json={"model": "m", **body}))


def codes(reply):
    return {notice["code"] for notice in reply["notices"]}


def column(rows, name):
    return np.array([row[name] for row in rows])


@sqlite_only
def test_two_classes_agree_with_scikit_learn_on_the_replies_of_predict(api):
    train(api)
    rows = customers(1)
    answer, y = api.predict(rows, threshold=0.3), column(rows, "left")
    scores = np.array(answer["probabilities"])[:, answer["classes"].index("yes")]
    expected = {
        "accuracy": sk.accuracy_score(y, answer["predictions"]),
        "f1": sk.f1_score(y, answer["predictions"], pos_label="yes"),
        "roc_auc": sk.roc_auc_score(y, scores),
        "pr_auc": sk.average_precision_score(y, scores, pos_label="yes"),
        "log_loss": sk.log_loss(y, scores),
    }

    replies = [
        evaluate(api, rows=rows, threshold=0.3),
        evaluate(api, columns={name: column(rows, name).tolist() for name in rows[0]}, threshold=0.3),
        evaluate(api, dataset=api.upload(rows), threshold=0.3),
        ok(api.post("/evaluate?model=m&threshold=0.3", content=as_csv(rows), headers={"Content-Type": "text/csv"})),
    ]

    for reply in replies:
        assert {name: reply["metrics"][name] for name in expected} == pytest.approx(expected)
        assert reply["confusion_matrix"]["counts"] == sk.confusion_matrix(y, answer["predictions"]).tolist()
        assert (reply["rows"], reply["fitted_rows"], reply["notices"]) == (300, 0, [])
    curves = replies[0]["curves"]
    [roc], at = curves["roc"], curves["threshold"]["threshold"].index(0.3)
    assert sk.auc(roc["false_positive_rate"], roc["true_positive_rate"]) == pytest.approx(expected["roc_auc"], abs=2e-3)
    assert curves["threshold"]["f1"][at] == pytest.approx(expected["f1"])


@sqlite_only
def test_numbers_agree_with_scikit_learn_and_fitted_rows_are_set_apart(api):
    train(api, "risk", "ridge", split={"test_size": 0})
    new = customers(1, 100)
    predictions = api.predict(new)["predictions"]

    reply = evaluate(api, rows=[*customers(0, 300)[:50], *new, new[0] | {"risk": None}, {"age": 1, "plan": "gold"}])

    assert (reply["rows"], reply["fitted_rows"], reply["unlabelled_rows"], reply["new_rows"]["rows"]) == (
        150,
        50,
        2,
        100,
    )
    assert reply["new_rows"]["metrics"]["r2"] == pytest.approx(sk.r2_score(column(new, "risk"), predictions))
    assert codes(reply) == {"fitted_rows", "unlabelled_rows"}


@sqlite_only
@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_classes_come_from_the_model_whatever_labels_the_rows_have(api):
    train(api, "tier")
    rows = customers(1)
    cases = {
        "a and c": [row for row in rows if row["tier"] != "b"],
        "a alone": [row for row in rows if row["tier"] == "a"],
        "a new d": [*rows[7:], *(row | {"tier": "d"} for row in rows[:7])],
    }

    for case in cases.values():
        reply, y, predicted = evaluate(api, rows=case), column(case, "tier"), api.predict(case)["predictions"]
        assert reply["confusion_matrix"]["labels"] == ["a", "b", "c"]
        assert reply["metrics"]["accuracy"] == pytest.approx(sk.accuracy_score(y, predicted))
        assert reply["metrics"]["balanced_accuracy"] == pytest.approx(sk.balanced_accuracy_score(y, predicted))
        assert reply["metrics"]["f1"] == pytest.approx(sk.f1_score(y, predicted, average="macro"))

    assert (reply["unknown_labels"], codes(reply)) == ([{"label": "d", "rows": 7}], {"unknown_label"})
    assert sum(reply["confusion_matrix"]["unknown"]) == 7
    assert evaluate(api, rows=rows[:1])["metrics"]["roc_auc"] is None


@sqlite_only
def test_slices_score_each_group_alone(api):
    train(api)
    rows = [
        row | {"region": [None, "north", "south"][n % 3], "shop": f"s{n % 60}"} for n, row in enumerate(customers(1))
    ]
    right = column(rows, "left") == api.predict(rows)["predictions"]

    for source in ({"rows": rows}, {"dataset": api.upload(rows)}):
        regions, ages, shops = evaluate(api, slices=["region", "age", "shop"], **source)["slices"]

        found = {group["value"]: group["metrics"]["accuracy"] for group in regions["groups"]}
        assert found == pytest.approx(
            {None: right[::3].mean(), "north": right[1::3].mean(), "south": right[2::3].mean()}
        )
        assert [group["rows"] for group in ages["groups"]] == [60] * 5
        assert ages["groups"][0]["value"] == "{} to {}".format(*np.sort(column(rows, "age"))[[0, 59]])
        assert (len(shops["groups"]), shops["other"]["rows"]) == (50, 50)


@sqlite_only
def test_a_version_is_compared_with_another_or_with_a_column(api):
    train(api)
    train(api, features=["plan"])
    rows = customers(1)
    old = api.predict(rows, version=2)
    rows = [
        row | {"score": p, "points": 900 * p, "said": said, "latest": p}
        for row, (_, p), said in zip(rows, old["probabilities"], old["predictions"], strict=True)
    ]
    dataset = api.upload(rows)

    def against(other):
        return evaluate(api, dataset=dataset, against=other)["against"]["metrics"]

    expected = against(2)
    assert expected["roc_auc"]["other"] == pytest.approx(sk.roc_auc_score(column(rows, "left"), column(rows, "score")))
    assert (expected["roc_auc"]["verdict"], expected["log_loss"]["verdict"]) == ("better", "better")
    assert against({"version": "latest"}) == expected
    for name, metric, absent in (("score", "log_loss", None), ("points", "roc_auc", "f1"), ("said", "f1", "roc_auc")):
        found = against(name)
        assert found[metric]["interval"] == pytest.approx(expected[metric]["interval"])
        assert absent not in found
    assert against(1)["f1"]["verdict"] == "unclear"
    refused(api.post("/evaluate", json={"model": "m", "rows": rows, "against": "latest"}), 422, "ambiguous_against")


@sqlite_only
def test_a_wrong_request_says_why_and_leaves_nothing(api):
    train(api)
    train(api, "risk", "ridge")
    rows = customers(1, 5)
    renamed = api.upload([{"age": 30, "plan": "gold", "Left": "no"}, {"age": 31, "plan": "gold", "Left": "yes"}])
    cases = [
        ({}, 422, "exactly one of"),
        ({"rows": []}, 422, "no column 'left'"),
        ({"rows": [1]}, 422, "one object for each row"),
        ({"rows": rows, "slice": ["plan"]}, 422, "slice"),
        ({"dataset": renamed}, 422, "Did you mean 'Left'"),
        ({"rows": [rows[0] | {"left": None}]}, 422, "No row has a label"),
        ({"rows": [rows[0], rows[1] | {"age": "old"}]}, 422, "Row 1 of column 'age'"),
        ({"rows": rows, "slices": ["Plan"]}, 422, "Did you mean 'plan'"),
        ({"rows": rows, "against": "plan"}, 422, "must hold the model's labels, or numbers"),
        ({"rows": rows, "against": 2}, 422, "regression of 'risk'"),
        ({"rows": rows, "against": 9}, 404, "no version '9'"),
        ({"dataset": "ds_none"}, 404, "no dataset"),
    ]

    for body, status, words in cases:
        assert words in refused(api.post("/evaluate", json={"model": "m", **body}), status)["detail"]

    assert ok(api.get("/evaluations"))["items"] == []
    assert api.context.storage.listing("evaluations") == {}


def test_an_evaluation_is_kept_until_it_or_its_model_is_deleted(api):
    train(api)
    first, second = (evaluate(api, rows=customers(seed, 40), slices=["plan"]) for seed in (1, 2))
    path = f"/evaluations/{first['id']}"

    assert ok(api.get(path)) == first
    assert [item["id"] for item in ok(api.get("/evaluations?model=m&version=1"))["items"]] == [
        second["id"],
        first["id"],
    ]
    assert "slices" in first["plots"]
    assert "plan: gold" in api.get(f"{path}/plots/slices.svg").text
    refused(api.get(f"{path}/plots/qq.svg"), 404, "plot_not_found")

    ok(api.delete(path), 204)
    refused(api.get(path), 404)
    ok(api.delete("/models/m"), 204)
    assert ok(api.get("/evaluations"))["items"] == []


@sqlite_only
def test_more_rows_of_the_same_groups_do_not_narrow_an_interval(api):
    people = [row | {"person": f"p{number}"} for number, row in enumerate(customers(1, 100))]
    api.train(api.upload(people * 2), "risk", algorithm="ridge", features=["age"], split={"group": "person"})

    once, often = (np.ptp(evaluate(api, rows=people * times)["intervals"]["rmse"]) for times in (1, 9))

    assert often == pytest.approx(once, rel=0.3)  # As independent rows, they would give a third of the width.
