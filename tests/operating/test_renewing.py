import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.csv
import pytest
from sklearn.naive_bayes import BernoulliNB, GaussianNB, MultinomialNB

from app.inference.bundle import Bundle
from app.learning.reports.anatomy import anatomy_of
from tests.support.api import as_csv, ok, refused
from tests.support.operating import FEATURES, codes, drifted, monitoring, shoppers, train

pytestmark = pytest.mark.sqlite_only
ALL_ROWS = {"split": {"test_size": 0}}


def renewed(api, how, dataset, **body):
    job = api.run(f"/models/m/{how}", dataset=dataset, **body)
    assert job["state"] == "succeeded", job["error"]
    return ok(api.get(f"/models/m/versions/{job['result']['version']}"))


def exported(api, version):
    return api.get(f"/models/m/versions/{version}/export").content


def test_retraining_repeats_the_search_and_keeps_the_positive_label(api, dataset):
    search = {"space": {"C": [0.1, 1]}}
    first = api.train(
        dataset, "left", algorithm="logistic_regression", ignore=["spend"], search=search, cv={"folds": 2}
    )
    rows = [{name: row[name] for name in (*FEATURES, "left")} for row in shoppers(200, seed=1)]

    job = api.run("/models/m/retrain", dataset=api.upload(rows), changes={"split": {"test_size": 0.5}})

    second = ok(api.get("/models/m/versions/2"))
    assert (job["kind"], len(ok(api.get(f"/jobs/{job['id']}/trials"))["items"])) == ("tune", 2)
    assert (second["signature"], second["recipe"]["positive_label"]) == (first["signature"], "yes")
    assert (second["rows"]["test"], second["aliases"]) == (pytest.approx(100, abs=1), [])
    for changes in ({"model": "other"}, {"sed": 1}):
        refused(api.post("/models/m/retrain", json={"dataset": dataset, "changes": changes}), 422, "invalid_request")
    for how in ("retrain", "update"):
        refused(api.post(f"/models/m/{how}", json={"dataset": dataset, "promote": True}, headers=api.key("write")), 403)
    refused(api.post("/models/m/update", json={"dataset": dataset}), 422, "not_updatable")


def test_a_repeated_retrain_gets_its_job_though_production_has_moved(api, dataset):
    train(api, dataset)
    train(api, dataset, algorithm="ridge")
    request = {"json": {"dataset": dataset}, "headers": {"Idempotency-Key": "june"}}
    job = ok(api.post("/models/m/retrain", **request), 202)

    ok(api.put("/models/m/aliases/production", json={"version": 2}))

    assert ok(api.post("/models/m/retrain", **request), 202)["id"] == job["id"]
    refused(api.post("/models/m/retrain", **request | {"json": {"dataset": dataset, "version": 1}}), 422)


@pytest.mark.parametrize(
    ("distribution", "library"),
    [("gaussian", GaussianNB(var_smoothing=0.001)), ("multinomial", MultinomialNB()), ("bernoulli", BernoulliNB())],
)
def test_updated_naive_bayes_equals_one_fit_on_all_the_rows(api, distribution, library):
    batches = [shoppers(200, seed) for seed in range(3)]
    recipe = {"params": {"distribution": distribution}, "preprocessing": {"encode": "onehot"}}
    train(api, api.upload(batches[0]), "left", algorithm="naive_bayes", **recipe, **ALL_ROWS)

    for batch in batches[1:]:
        version = renewed(api, "update", api.upload(batch), promote=True)

    rows, bundle = [row for batch in batches for row in batch], Bundle.from_bytes(exported(api, 1))
    matrix = anatomy_of(bundle.predictor).features.transform(bundle.signature.read_rows(rows))
    library.fit(matrix.clip(0) if distribution == "multinomial" else matrix, [row["left"] for row in rows])
    tolerance = 1e-3 if distribution == "gaussian" else 1e-9
    assert api.predict(rows)["probabilities"] == pytest.approx(library.predict_proba(matrix), abs=tolerance)
    assert (version["version"], version["update_of"], version["rows"]["train"]) == (3, 2, 600)


@pytest.mark.parametrize(
    ("algorithm", "target", "params"),
    [
        ("sgd", "spend", {"average": True}),
        ("sgd", "left", {"loss": "modified_huber"}),
        ("sgd", "left", {"batch_size": 16}),
        ("perceptron", "left", {}),
        ("mlp", "spend", {"hidden_layer_sizes": [16], "learning_rate_init": 0.01, "max_iter": 30}),
        ("mlp", "left", {"hidden_layer_sizes": [16], "learning_rate_init": 0.01, "max_iter": 30, "solver": "lbfgs"}),
    ],
)
def test_an_update_learns_a_change_and_is_scored_on_rows_that_it_never_saw(api, dataset, algorithm, target, params):
    def changed(seed):
        return [row | {"visits": row["visits"] + 1.5} for row in shoppers(800, seed)]

    def score(version):
        return ok(api.post("/evaluate", json={"model": "m", "version": version, "rows": changed(2)}))["metrics"][metric]

    metric = "mae" if target == "spend" else "error_rate"
    train(api, dataset, target, algorithm=algorithm, params=params)
    rows = changed(1)

    version = renewed(api, "update", api.upload(rows))

    assert score(2) < 0.6 * score(1)
    assert codes(version)[:2] == ["updated", "earlier_test_rows"]
    body = {"model": "m", "version": 2, "rows": rows}
    assert ok(api.post("/evaluate", json=body))["new_rows"]["metrics"] == pytest.approx(version["metrics"]["test"])
    assert api.predict(rows[:1])["version"] == 1


def test_an_update_keeps_what_was_learnt_and_remembers_the_old_rows(api, dataset):
    train(api, dataset, algorithm="mlp", params={"hidden_layer_sizes": [16], "learning_rate_init": 0.01})
    rows = shoppers(300, seed=5)

    version = renewed(api, "update", api.upload(shoppers(20, seed=1)), epochs=1, promote=True, **ALL_ROWS)

    before, after = (api.predict(rows, version=number, coverage=0.8)["predictions"] for number in (1, 2))
    assert 0 < np.abs(np.subtract(before, after)).mean() < 0.4
    assert (version["metrics"]["test"], drifted(monitoring(api))) == ({}, [])
    assert ok(api.post("/evaluate", json={"model": "m", "dataset": dataset}))["fitted_rows"] == 480
    ok(api.get("/models/m/versions/2/report"))
    again = renewed(api, "update", dataset)
    assert "fitted_rows" in codes(again)
    assert 0 < again["rows"]["test"] <= 120


def test_an_update_takes_one_class_alone_but_no_new_class_or_absent_column(api, dataset):
    train(api, dataset, "plan", algorithm="sgd", features=["visits", "spend"])
    rows = shoppers(40, seed=1)

    renewed(api, "update", api.upload([row for row in rows if row["plan"] == "basic"]))

    job = api.run("/models/m/update", dataset=api.upload([*rows, rows[0] | {"plan": "silver"}]))
    assert (job["state"], job["error"]["code"]) == ("failed", "unknown_label")
    refused(api.post("/models/m/update", json={"dataset": api.upload("visits,plan\n1,gold\n")}), 422, "unknown_column")


def test_an_exported_bundle_scores_a_file_as_the_server_does(api, dataset, tmp_path):
    train(api, dataset, "left", algorithm="logistic_regression")
    rows, folder = shoppers(30, seed=1), tmp_path / "elsewhere"
    folder.mkdir()
    (folder / "m.zip").write_bytes(exported(api, 1))
    (folder / "rows.csv").write_text(as_csv(rows).replace(",", ";"), "utf-16")

    def score(*arguments):
        command = [Path(sys.executable).with_name("fitserve"), "score", *arguments]
        return subprocess.run(command, cwd=folder, capture_output=True, check=False)

    table = pyarrow.csv.read_csv(io.BytesIO(score("m.zip", "rows.csv", "--keep", "customer").stdout)).to_pydict()

    reply = api.predict(rows)
    assert (table["customer"], table["prediction"]) == ([row["customer"] for row in rows], reply["predictions"])
    assert table["probability_yes"] == [pair[1] for pair in reply["probabilities"]]
    assert score("m.zip", "rows.csv", "-o", "rows.csv").stderr.startswith(b"Error: Writing to rows.csv would destroy")
    assert sorted(path.name for path in folder.iterdir()) == ["m.zip", "rows.csv"]
