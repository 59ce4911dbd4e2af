import time

import numpy as np
import psutil
import pytest

from tests.support.api import ok, refused
from tests.support.customers import FEATURES, customers, unlabelled

pytestmark = pytest.mark.sqlite_only


def test_an_ensemble_of_ensembles_is_tuned_and_served(api):
    bagged = {"algorithm": "bagging", "params": {"n_estimators": 3, "max_features": 0.7}}
    members = [bagged, {"algorithm": "gam"}, {"algorithm": "qda"}, {"algorithm": "one_vs_one"}]
    recipe = {"algorithm": "voting", "params": {"members": members}, "features": FEATURES, "cv": {"folds": 2}}

    version = api.train(api.upload(customers(150)), "tier", search={"space": {"voting": ["soft", "hard"]}}, **recipe)
    reply = api.predict([*unlabelled(2), dict.fromkeys(FEATURES)])

    assert version["params"]["members"] == members
    assert np.sum(reply["probabilities"], axis=1) == pytest.approx([1, 1, 1])


def test_a_wrong_parameter_of_a_member_is_refused_with_the_allowed_ones(api, quick):
    body = quick | {"algorithm": "bagging", "params": {"base": {"algorithm": "knn", "params": {"k": 3}}}}

    assert "n_neighbors" in refused(api.post("/train", json=body), 422, "unknown_parameter")["detail"]
    assert ok(api.get("/jobs"))["items"] == []


def test_a_fit_that_never_converges_ends_with_its_budget_and_its_process(api):
    noise = np.random.default_rng(0)
    dataset = api.upload([{"a": noise.normal(100), "b": noise.normal(100), "y": n % 2} for n in range(400)])
    api.train(dataset, "y", algorithm="baseline")
    params = {"kernel": "poly", "degree": 3, "gamma": 1, "C": 1e9, "tol": 1e-12}
    recipe = {"algorithm": "svm", "params": params, "preprocessing": {"scale": "none"}, "time_budget_seconds": 2}

    job = api.run("/train", dataset=dataset, target="y", model="m", **recipe)

    assert job["error"]["code"] == "time_budget_exceeded"
    deadline = time.monotonic() + 10
    while any(child.status() == psutil.STATUS_RUNNING for child in psutil.Process().children(recursive=True)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_the_monthly_routine_tests_on_the_latest_month_and_refits_on_all(api):
    def month(number):
        days = range(1, 29)
        return [{"day": f"2026-{number:02}-{d:02}", "visits": d * 7 % 11, "y": 3 * (d * 7 % 11) + d % 2} for d in days]

    datasets = [api.upload(month(number)) for number in (3, 1, 2, 4)]
    recipe = {"algorithm": "ridge", "task": "regression", "split": {"time": "day", "test_size": 0.25}, "refit": True}

    job = api.run("/tune", dataset=datasets, target="y", model="m", search={}, **recipe)
    measured, refitted = (ok(api.get(f"/models/m/versions/{number}")) for number in (1, 2))

    assert job["state"] == "succeeded"
    assert (measured["rows"]["test"], refitted["rows"]["train"]) == (28, 112)
    assert refitted["params"] == measured["params"]
    assert measured["metrics"]["test"]["r2"] > 0.98
