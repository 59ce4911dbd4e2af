import csv
import io

import numpy as np
import pytest
from sklearn.metrics import log_loss

from tests.support.api import ok, refused

pytestmark = pytest.mark.sqlite_only

VERSION = "/models/m/versions/1"


def test_held_out_predictions_give_the_versions_own_scores(api):
    x = np.random.default_rng(0).normal(size=(100, 2))
    rows = [{"x": a, "y": None if n == 3 else "=cmd()" if a + b > 0 else "ok"} for n, (a, b) in enumerate(x.tolist())]
    version = api.train(api.upload(rows), "y", algorithm="logistic_regression")

    items = ok(api.get(f"{VERSION}/predictions", headers={"Accept": "application/json"}))["items"]
    download = list(csv.DictReader(io.StringIO(api.get(f"{VERSION}/predictions").text)))

    assert [(item["row"], item["label"]) for item in items] == [(n, row["y"]) for n, row in enumerate(rows) if row["y"]]
    for part, folds in (("test", {None}), ("cv", set(range(5)))):
        own = [item for item in items if item["part"] == part]
        score = log_loss([item["label"] for item in own], [item["probability_ok"] for item in own])
        assert (score, {item["fold"] for item in own}) == (pytest.approx(version["metrics"][part]["log_loss"]), folds)
    assert [row["prediction"] for row in download] == [item["prediction"].replace("=", "'=") for item in items]


def test_a_learning_curve_tells_variance_from_bias(api):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=400)
    dataset = api.upload([{"x": a, "y": np.sin(2 * np.pi * a) + rng.normal(0, 0.3)} for a in x])
    curves = []
    for algorithm in ("linear_regression", "decision_tree"):
        params = {"max_depth": 50, "min_samples_leaf": 1} if algorithm == "decision_tree" else {}
        path = f"/models/m/versions/{api.train(dataset, 'y', algorithm=algorithm, params=params)['version']}"
        refused(api.get(f"{path}/learning-curve"), 404, "no_learning_curve")
        job = api.run(f"{path}/learning-curve")
        curves.append(ok(api.get(f"{path}/learning-curve")))
        assert ok(api.get(job["output"])) == curves[-1]
    line, tree = curves

    # The best line leaves 1/2 - 3/pi^2 of the sine; a tree grown in full has no bias, and repeats the noise.
    assert line["points"][-1]["validation"] ** 2 == pytest.approx(0.5 - 3 / np.pi**2 + 0.3**2, rel=0.2)
    assert tree["points"][-1]["validation"] ** 2 == pytest.approx(2 * 0.3**2, rel=0.25)
    assert line["points"][-1]["rows"] == 256
    assert [curve["diagnosis"]["code"] for curve in curves] == ["levelled_off", "high_variance"]
    assert "learning_curve" in ok(api.get(f"{VERSION}/report"))["plots"]
    assert "Training rows" in api.get(f"{VERSION}/plots/learning_curve.svg").text

    ok(api.delete(f"/datasets/{dataset}"), 204)
    refused(api.post(f"{VERSION}/learning-curve"), 404, "dataset_not_found")


def test_a_datasets_columns_are_drawn(api):
    rows = [
        {"a/$b$": n * 0.37, "day": f"2026-01-{n % 28 + 1:02}", "kind": "xy"[n % 2], "empty": None} for n in range(60)
    ]
    plots = f"/datasets/{api.upload(rows)}/plots"
    queries = [("correlations", {}), *(("histogram", {"column": name}) for name in rows[0])]
    queries += [
        ("against_target", {"column": name, "target": y}) for name in ("day", "empty") for y in ("kind", "a/$b$")
    ]

    for plot, query in queries:
        reply = api.get(f"{plots}/{plot}.svg", params=query)
        assert reply.headers["content-type"] == "image/svg+xml", reply.text
        assert query.get("column", "a/$b$") in reply.text

    refused(api.get(f"{plots}/histogram.svg"), 422)
    refused(api.get(f"{plots}/histogram.svg?column=Kind"), 422, "unknown_column")
