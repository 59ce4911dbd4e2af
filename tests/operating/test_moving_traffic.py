import numpy as np
import pytest
from sklearn.metrics import root_mean_squared_error

from tests.support.api import ok, refused
from tests.support.operating import inputs, shoppers, train
from tests.support.protocols import WAYS
from tests.support.workers import eventually

ROW = inputs(shoppers(1, seed=1))


def point(api, version):
    ok(api.put("/models/m/aliases/production", json={"version": version}))


def split(api, **body):
    return ok(api.put("/models/m/traffic", json=body))


def test_each_rollback_goes_one_step_further_back(api, dataset):
    for _ in range(3):
        train(api, dataset, promote=True)

    assert ok(api.post("/models/m/rollback"))["version"] == api.predict(ROW)["version"] == 2
    refused(api.post("/models/m/rollback", json={"from_version": 3}), 409, "alias_moved")
    assert ok(api.post("/models/m/rollback", json={}))["version"] == 1
    refused(api.post("/models/m/rollback"), 409, "no_earlier_version")
    point(api, 3)
    assert ok(api.post("/models/m/rollback"))["version"] == 1
    moves = [(move["version"], move["rollback"]) for move in ok(api.get("/models/m/history"))["items"]]
    assert moves == [(1, True), (3, False), (1, True), (2, True), (3, False), (2, False), (1, False)]


@pytest.mark.sqlite_only
def test_a_rollback_is_refused_if_it_would_break_callers_or_the_version_is_gone(api, dataset):
    train(api, dataset)
    train(api, dataset, features=["visits"], promote=True)

    refused(api.post("/models/m/rollback", headers=api.key("write")), 403)
    refused(api.post("/models/m/rollback"), 409, "breaks_callers")
    ok(api.delete("/models/m/versions/1"), 204)
    refused(api.post("/models/m/rollback", json={"force": True}), 409, "no_earlier_version")


@pytest.mark.sqlite_only
def test_only_a_clearly_better_version_is_promoted_and_only_on_rows_new_to_both(api, dataset):
    train(api, dataset, algorithm="lasso", params={"alpha": 1})
    train(api, dataset)
    train(api, dataset, seed=1)
    new = shoppers(300, seed=2)
    mixed = api.upload(shoppers(600) + new)

    def promote(version, **body):
        return ok(api.post("/models/m/promote", json={"version": version, **body}))

    too_few, better = promote(3), promote(2, dataset=api.upload(new))
    unclear, worse = promote(3, dataset=mixed, metric="correlation"), promote(1, dataset=mixed)

    assert (too_few["promoted"], too_few["comparison"], too_few["rows"] + too_few["fitted_rows"]) == (False, None, 600)
    assert better["promoted"]
    truth, predicted = [row["spend"] for row in new], api.predict(new)["predictions"]
    assert better["comparison"]["this"] == pytest.approx(root_mean_squared_error(truth, predicted))
    assert (unclear["promoted"], unclear["comparison"]["verdict"]) == (False, "unclear")
    assert (worse["promoted"], worse["comparison"]["verdict"], worse["rows"]) == (False, "worse", 420)
    assert api.predict(ROW)["version"] == 2


@pytest.mark.sqlite_only
def test_a_canary_gets_its_share_and_a_key_keeps_its_version_in_every_process(api, start_api, dataset):
    train(api, dataset), train(api, dataset)
    other = start_api()

    def versions(client, keys):
        body = {"model": "m", "rows": ROW}
        return np.array([ok(client.post("/predict", json=body, headers={"X-User": key}))["version"] for key in keys])

    split(api, canary={"version": 2, "share": 0.3, "sticky_header": "X-User"})
    other.context.snapshot.refresh()
    keys = [f"user {number}" for number in range(200)]
    first = versions(api, keys)

    assert 28 <= (first == 2).sum() <= 94
    assert 28 <= (versions(api, [""] * 200) == 2).sum() <= 94
    assert list(versions(other, keys[:40])) == list(first[:40])
    split(api, canary={"version": 2, "share": 0.6, "sticky_header": "X-User"})
    assert set(versions(api, np.array(keys)[first == 2].tolist())) == {2}


@pytest.mark.sqlite_only
def test_every_protocol_follows_the_canary_unless_a_version_is_named(api, dataset):
    train(api, dataset), train(api, dataset, algorithm="lasso")
    expected = api.predict(ROW, version=2)["predictions"]
    split(api, canary={"version": "latest", "share": 1})

    for name, way in WAYS.items():
        assert way(api, "m", ROW)[0] == pytest.approx(expected), name
    assert api.predict(ROW * 20_000)["version"] == 2
    assert api.predict(ROW, version=1)["version"] == 1


def test_a_canary_is_kept_from_harm_and_ends_with_promotion_rollback_or_its_model(api, dataset):
    train(api, dataset, features=["visits", "age"])
    for features in (["visits"], ["visits", "plan"], ["age", "visits"]):
        train(api, dataset, features=features)

    for version, code in ((1, "already_production"), (3, "breaks_callers"), (4, "breaks_callers")):
        refused(api.put("/models/m/traffic", json={"canary": {"version": version, "share": 0.5}}), 409, code)
    refused(api.put("/models/m/traffic", json={"shadow": 9}), 404, "version_not_found")
    refused(api.put("/models/m/traffic", json={"canary": {"version": 2, "share": 10}}), 422)
    split(api, canary={"version": 4, "share": 1}, force=True)
    refused(api.delete("/models/m/versions/4"), 409, "version_in_use")
    ok(api.put("/models/m/aliases/production", json={"version": 4, "force": True}))
    assert ok(api.get("/models/m/traffic"))["canary"] is None
    split(api, canary={"version": 2, "share": 1})
    ok(api.post("/models/m/rollback", json={"force": True}))
    assert api.predict(ROW)["version"] == 1
    split(api, canary={"version": 2, "share": 1})
    ok(api.delete("/models/m"), 204)
    train(api, dataset)
    assert api.predict(ROW)["version"] == 5


def test_a_shadow_is_compared_across_processes_and_never_seen_by_callers(api, start_api, dataset):
    train(api, dataset, "left", algorithm="logistic_regression")
    train(api, dataset, "left", algorithm="logistic_regression", features=["visits", "spend"])
    rows = shoppers(150, seed=3)
    ours, theirs = (api.predict(rows, version=version) for version in (1, 2))
    split(api, shadow=2)
    other = start_api()

    assert other.predict(rows) == ours
    assert api.predict(inputs(rows[:7]))["version"] == 1

    eventually(lambda: ok(api.get("/models/m/traffic"))["comparison"]["rows"])
    assert ok(api.get("/models/m/traffic"))["comparison"] == {
        "rows": 150,
        "skipped_rows": 0,
        "failed_rows": 7,
        "agreement": pytest.approx(np.mean(np.array(ours["predictions"]) == theirs["predictions"])),
        "mean_difference": None,
        "mean_absolute_difference": pytest.approx(
            abs(np.subtract(ours["probabilities"], theirs["probabilities"])).mean()
        ),
    }
