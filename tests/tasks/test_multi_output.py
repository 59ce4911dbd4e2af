import csv
import io
import json

import numpy as np
import pytest
from sklearn import metrics

from app.cli.score import score
from app.inference.joint import open_bundle
from app.learning.progress import Monitor
from app.learning.results import open_evidence
from app.services.verifying import verify
from tests.support.api import ok, refused
from tests.support.customers import customers
from tests.support.learning import LIMITS, learn, refusal, table_from, versions
from tests.support.protocols import ARROW, CSV, PARQUET, WAYS, as_file, table_in

LABELS, FEATURES = ["left", "senior", "costly"], ["age", "income", "plan", "zone", "member"]
MIXED = ["left", "tier", "spend"]
QUICK = {"features": FEATURES, "cv": {"folds": 3}}


def people(count=240, seed=0):
    return [
        row | {"senior": row["age"] + number % 20 > 65, "costly": int(row["spend"] > 25)}
        for number, row in enumerate(customers(count, seed))
    ]


NEW = people(80, 1)
ASKED = [{name: row[name] for name in FEATURES} for row in NEW[:5]]


@pytest.fixture(scope="module")
def dataset(service):
    return service.upload(people())


@pytest.fixture(scope="module")
def labels(service, dataset):
    return service.train(dataset, LABELS, "labels", algorithm="logistic_regression", **QUICK)


@pytest.fixture(scope="module")
def mixed(service, dataset):
    return service.train(dataset, MIXED, "mixed", algorithm="decision_tree", params={"max_depth": 3}, **QUICK)


def overall_by_sklearn(actual, predicted):
    return {
        "exact_match": metrics.accuracy_score(actual, predicted),
        "hamming_loss": metrics.hamming_loss(actual, predicted),
        "f1_micro": metrics.f1_score(actual, predicted, average="micro"),
        "recall_micro": metrics.recall_score(actual, predicted, average="micro"),
        "f1": metrics.f1_score(actual, predicted, average="macro"),
    }


def flags(version, rows):
    return np.array([[row[name] == version["targets"][name]["positive_label"] for name in LABELS] for row in rows])


def test_an_evaluation_has_scikit_learns_multilabel_scores_and_each_targets_own(service, labels):
    actual, predicted = flags(labels, NEW), flags(labels, service.predict(NEW, "labels")["predictions"])
    expected = overall_by_sklearn(actual, predicted)

    whole = ok(service.post("/evaluate", json={"model": "labels", "rows": NEW, "slices": ["plan"], "against": 1}))
    one = ok(service.post("/evaluate", json={"model": "labels", "rows": NEW, "target": "senior"}))

    assert {name: whole["metrics"][name] for name in expected} == pytest.approx(expected)
    assert whole["baseline"]["exact_match"] < whole["metrics"]["exact_match"] < 1
    assert one["metrics"] == whole["targets"]["senior"]["metrics"]
    assert one["metrics"]["f1"] == pytest.approx(metrics.f1_score(actual[:, 1], predicted[:, 1]))
    assert len(whole["targets"]["left"]["slices"][0]["groups"]) == 3
    assert whole["targets"]["left"]["against"]["metrics"]["f1"]["difference"] == 0


@pytest.mark.parametrize("part", ["test", "cv"])
def test_a_versions_overall_scores_are_those_of_its_held_out_rows(service, labels, part):
    each = []
    for name in LABELS:
        query = {"target": name, "format": "json"}
        items = ok(service.get("/models/labels/versions/1/predictions", params=query))["items"]
        each.append([item for item in items if item["part"] == part])
    actual, predicted = (
        flags(
            labels, [dict(zip(LABELS, (item[field] for item in row), strict=True)) for row in zip(*each, strict=True)]
        )
        for field in ("label", "prediction")
    )
    expected = overall_by_sklearn(actual, predicted)

    assert len({tuple((item["row"], item["fold"]) for item in items) for items in each}) == 1
    assert {name: labels["metrics"][part][name] for name in expected} == pytest.approx(expected)


def test_each_target_is_learnt_as_it_would_be_alone_and_never_from_another():
    table = table_from([{name: row[name] for name in ("age", "member", "spend", "costly")} for row in people()])
    options = {"task": "regression", "split": {"test_size": 0}, "cv": {"method": "none"}}
    joint = learn(table, "ridge", target=["spend", "costly"], **options)
    bundle = open_bundle(joint.trained.bundle)
    columns = {"age": [20, 70], "member": [True, False]}

    alone = [
        learn(table, "ridge", target=name, features=list(columns), **options).outputs(**columns)
        for name in ("spend", "costly")
    ]

    assert joint.inputs == list(columns)
    np.testing.assert_allclose(bundle.predictor.predict(bundle.signature.read_columns(columns, 2)), np.hstack(alone))
    assert joint.metrics.train["r2"] == pytest.approx(np.mean([card.metrics.train["r2"] for card in joint.targets]))


@pytest.mark.parametrize(("preprocessing", "distinct"), [({}, 1), ({"encode": "target"}, 3)])
def test_targets_share_their_features_only_where_those_are_equal(preprocessing, distinct):
    options = {"features": [*FEATURES, "note"], "preprocessing": preprocessing, "cv": {"method": "holdout"}}
    bundle = open_bundle(learn(table_from(people()), "ridge", target=LABELS, **options).trained.bundle)

    together = bundle.predictor.predict(bundle.check_values)

    assert len({member.predictor.member.features for member in bundle.members}) == distinct
    np.testing.assert_array_equal(together, np.hstack([member.check_outputs for member in bundle.members]))


def test_a_row_that_lacks_one_label_counts_for_the_others_and_a_refit_takes_all():
    rows = [row | {"left": None} if number % 4 == 0 else row for number, row in enumerate(people())]
    rows[1] |= dict.fromkeys(LABELS)

    measured, refit = versions(table_from(rows), target=LABELS, algorithm="lda", refit=True, **QUICK)

    assert [card.rows.train + card.rows.test for card in measured.targets] == [179, 239, 239]
    assert [card.rows.train for card in refit.targets] == [179, 239, 239]
    assert (measured.rows.unlabelled, refit.metrics.test, refit.metrics.cv) == (1, {}, measured.metrics.cv)
    left, senior, _ = open_evidence(measured.trained.evidence)
    assert set(left.test.row) < set(senior.test.row)


def test_a_search_chooses_for_each_target_and_resumes():
    table, told = table_from(people()), []
    options = {"target": LABELS[:2], "algorithm": "decision_tree", "search": {"space": {"max_depth": [1, 4]}}} | QUICK
    options |= {"metric": "exact_match", "per_target": {"senior": {"metric": "f1", "positive_label": False}}}

    [first] = versions(table, Monitor(on_trial=lambda *news: told.append(news)), **options)
    states = [state for _, state in told[:3]]
    [second] = versions(table, Monitor(on_trial=lambda *news: told.append(news), resumed=states), **options)

    assert [(trial.number, trial.target) for trial, _ in told] == [
        *[(1, "left"), (2, "left"), (3, "senior"), (4, "senior")],
        (4, "senior"),
    ]
    assert [(card.metric, card.positive_label) for card in first.targets] == [("accuracy", "yes"), ("f1", False)]
    assert (first.metric, first.metrics) == ("exact_match", second.metrics)


def test_auto_shares_its_budget(service, dataset):
    version = service.train(dataset, ["left", "spend"], "auto", time_budget_seconds=1.5, **QUICK)

    assert [own["task"] for own in version["targets"].values()] == ["classification", "regression"]
    assert version["metrics"]["test"]["r2"] > 0.4
    assert version["metrics"]["test"]["roc_auc"] > 0.75


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ({"target": ["left", "left"]}, "bad_target", "twice"),
        ({"target": ["left", "Tier"]}, "unknown_column", "'tier'"),
        ({"target": MIXED, "features": ["age", "tier"]}, "bad_features", "'tier'"),
        ({"target": MIXED, "algorithm": "logistic_regression"}, "wrong_task", "For 'spend'"),
        ({"target": MIXED, "metric": "exact_match"}, "unknown_metric", "For 'spend'"),
        ({"target": MIXED, "per_target": {"age": {}}}, "unknown_target", "'age'"),
        ({"target": LABELS, "algorithm": "self_training"}, "unsupported_task", "one `target`"),
        ({"target": LABELS, "algorithm": "hmm"}, "unsupported_task", "one `target`"),
        ({"target": "left", "task": "multi_output"}, "wrong_task", "list"),
    ],
)
def test_what_cannot_work_is_refused_before_a_job(options, code, words):
    error = refusal(table_from(people()), **options)

    assert (error.code, words in error.message) == (code, True)


def test_every_format_and_protocol_gives_one_answer(service, dataset, mixed, tmp_path):
    reply = service.predict(ASKED, "mixed")
    expected = {name: [row[name] for row in reply["predictions"]] for name in MIXED}
    (tmp_path / "bundle.zip").write_bytes(service.get("/models/mixed/versions/1/export").content)
    (tmp_path / "rows.csv").write_bytes(as_file(ASKED, CSV))
    score(tmp_path / "bundle.zip", tmp_path / "rows.csv", tmp_path / "out.csv", [], {}, LIMITS)
    job = service.run("/predict/batch", model="mixed", dataset=service.upload(ASKED))
    inputs = [{"name": n, "shape": [5], "datatype": "BYTES", "data": [row[n] for row in ASKED]} for n in FEATURES]
    tensors = {
        one["name"]: one for one in ok(service.post("/v2/models/mixed/infer", json={"inputs": inputs}))["outputs"]
    }

    assert [type(label) for label in reply["predictions"][0].values()] == [str, int, float]
    assert WAYS["dataframe_split"](service, "mixed", ASKED)[0] == reply["predictions"]
    assert {name: tensors[f"{name}_predict"]["data"] for name in MIXED} == expected
    assert tensors["tier_predict_proba"]["data"] == np.ravel(reply["targets"]["tier"]["probabilities"]).tolist()
    assert [one["name"] for one in ok(service.get("/v2/models/mixed"))["outputs"]] == list(tensors)
    for media in (ARROW, PARQUET, CSV):
        headers = {"Content-Type": media, "Accept": media}
        sent = service.post("/predict?model=mixed", content=as_file(ASKED, media), headers=headers)
        table = table_in(sent).to_pydict()
        assert {name: table[f"{name}_prediction"] for name in MIXED} == expected
        assert table["left_probability_yes"] == [row[1] for row in reply["targets"]["left"]["probabilities"]]
    assert (tmp_path / "out.csv").read_text() == service.get(f"/jobs/{job['id']}/output").text == sent.text
    assert next(csv.reader(io.StringIO(sent.text)))[:2] == ["left_prediction", "left_probability_no"]
    assert service.predict([], "mixed")["predictions"] == []
    assert not any(verdict.error for verdict in verify(service.context))


def test_coverage_and_thresholds_apply_to_each_target(service, labels, mixed):
    covered = service.predict(ASKED, "mixed", coverage=0.8)
    keen = service.predict(ASKED, "labels", threshold=0)

    for number, row in enumerate(covered["predictions"]):
        low, high = covered["targets"]["spend"]["intervals"][number]
        assert low < row["spend"] < high
        assert row["tier"] in covered["targets"]["tier"]["sets"][number]
    assert flags(labels, keen["predictions"]).all()
    refused(service.post("/predict", json={"model": "mixed", "rows": ASKED, "threshold": 0.2}), 422)


def test_the_signature_and_the_typed_document_name_each_target(service, mixed):
    signature = ok(service.get("/models/mixed/signature"))
    reply = ok(service.get("/models/mixed/openapi.json"))["components"]["schemas"]["Predictions"]["properties"]

    assert (signature["task"], signature["targets"]["tier"]["classes"]) == ("multi_output", [1, 2, 3])
    assert [own["type"] for own in reply["predictions"]["items"]["properties"].values()] == [
        ["string"],
        ["integer"],
        "number",
    ]


@pytest.mark.parametrize("path", ["importance", "effects", "predictions", "plots/residuals.svg"])
def test_what_is_about_one_target_asks_which(service, mixed, path):
    address = f"/models/mixed/versions/1/{path}"

    assert service.get(address, params={"target": "spend"}).status_code == 200
    refused(service.get(address), 422, "target_needed")
    refused(service.get(address, params={"target": "Spend"}), 422, "unknown_target")


def test_reports_and_explanations_are_of_the_target_asked_about(service, mixed):
    whole, own = (ok(service.get(f"/models/mixed/versions/1/report{query}")) for query in ("", "?target=spend"))
    why = ok(service.post("/explain", json={"model": "mixed", "rows": ASKED, "target": "spend"}))

    assert (whole["metrics"], list(whole["targets"])) == (mixed["metrics"]["test"], MIXED)
    assert own["metrics"] == mixed["targets"]["spend"]["metrics"]["test"]
    assert [one["output"] for one in why["explanations"]] == pytest.approx([row["spend"] for row in why["predictions"]])
    refused(service.post("/explain", json={"model": "mixed", "rows": ASKED}), 422, "target_needed")


def test_production_features_work_or_say_that_they_cannot(service, dataset):
    service.train(
        dataset, ["left", "tier"], "live", algorithm="ridge", per_target={"tier": {"task": "regression"}}, **QUICK
    )
    ok(service.put("/models/live/monitoring", json={"log": True}))
    answer = service.predict([row | {"age": 19} for row in people(150, 2)], "live")
    watched, logged = ok(service.get("/models/live/monitoring")), ok(service.get("/models/live/log"))["items"][0]
    again = service.run("/models/live/retrain", dataset=dataset)
    service.train(dataset, ["left"], "live", algorithm="ridge", **QUICK)

    assert [one["column"] for one in watched["drift"] if one["drifted"]] == ["age"]
    assert (watched["prediction_drift"]["score"], watched["notices"][0]["code"]) == (None, "inputs_only")
    assert (logged["prediction"], logged["probabilities"]) == (answer["predictions"][-1], None)
    assert service.predict(ASKED, "live", version=again["result"]["version"])["targets"]["tier"] == {}
    ok(service.put("/models/live/traffic", json={"canary": {"version": 2, "share": 0.5}}))
    assert "'tier'" in refused(service.put("/models/live/aliases/production", json={"version": 3}), 409)["detail"]
    for method, path, body in [
        ("POST", "/feedback", {"model": "live", "ids": ["a"], "labels": ["yes"]}),
        ("POST", "/models/live/update", {"dataset": dataset}),
        ("POST", "/models/live/promote", {"version": 2}),
        ("POST", "/models/live/log/dataset", {}),
        ("POST", "/models/live/versions/1/learning-curve", None),
        ("PUT", "/models/live/traffic", {"shadow": 2}),
    ]:
        refused(service.request(method, path, json=body), 422, "unsupported_task")


def test_the_console_trains_reports_and_predicts(service, dataset, mixed, reader):
    base, row = "/ui/models/mixed", list(ASKED[0].values())
    form = {"dataset": dataset, "model": "form", "target": "left", "more_targets": ["left", "senior"]}
    job = reader.post("/ui/train", json=form | {"algorithm": "lda"} | QUICK).headers["location"]
    service.worker.run_once()

    assert all(words in reader.get(job).text for words in ("<b>left, senior</b>", "Leaderboard for senior"))
    assert "?version=1&amp;target=spend" in reader.get(f"{base}/versions/1/report").text
    assert "residuals.svg?target=spend" in reader.get(f"{base}/versions/1/report?target=spend").text
    assert "spend <b>" in reader.get(f"{base}/try").text
    answer = reader.post(f"{base}/versions/1/try", json={"cells": row}).text
    assert f"<b>{json.dumps(service.predict(ASKED[:1], 'mixed')['predictions'][0]['tier'])}</b>" in answer
    for page in ("", "?target=spend", "/versions", "/production", "/score", "/versions/1/importance?target=left"):
        assert reader.get(base + page).status_code == 200
    assert "left, tier, spend" in reader.get("/ui").text
