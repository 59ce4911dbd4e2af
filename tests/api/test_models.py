import pytest

from app.inference.bundle import Bundle
from tests.support.api import ok, refused
from tests.support.workers import eventually

ROW = [{"visits": 3, "plan": "gold"}]


def test_later_versions_take_traffic_only_when_promoted(api, quick):
    api.train(**quick)
    api.train(**quick)
    assert (api.predict(ROW)["version"], api.predict(ROW, version="latest")["version"]) == (1, 2)

    assert ok(api.put("/models/m/aliases/production", json={"version": 2}))["previous"] == 1
    assert api.predict(ROW)["version"] == 2
    job = api.run("/train", **quick, promote=True)

    assert job["result"]["promoted"]
    assert api.predict(ROW)["version"] == 3
    moves = [(move["previous"], move["version"], move["by"]) for move in ok(api.get("/models/m/history"))["items"]]
    assert moves[:2] == [(2, 3, job["id"]), (1, 2, "admin")]
    model = ok(api.get("/models"))["items"][0]
    assert (model["name"], model["versions"], model["latest"], model["aliases"]) == ("m", 3, 3, {"production": 3})


@pytest.mark.sqlite_only
def test_rows_sent_by_position_keep_their_meaning_after_training_on_reordered_columns(api):
    rows = [{"a": n % 7, "b": n % 11, "y": n % 7 + 100.0 * (n % 11)} for n in range(60)]
    recipe = {"target": "y", "model": "m", "algorithm": "linear_regression"}
    api.train(dataset=api.upload(rows), **recipe)

    api.train(dataset=api.upload([dict(reversed(row.items())) for row in rows]), promote=True, **recipe)

    assert api.predict([{"a": 1, "b": 2}])["version"] == 2
    assert ok(api.post("/mlflow/m/invocations", json={"inputs": [[1, 2]]}))["predictions"] == pytest.approx([201])


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("change", "place"),
    [
        ({"features": ["visits", "plan"]}, {"column": "plan"}),
        ({"target": "left", "algorithm": "logistic_regression"}, {"field": "task"}),
    ],
)
def test_a_move_that_would_break_callers_needs_force(api, quick, change, place):
    api.train(**quick)
    api.train(**quick | change)

    problem = refused(api.put("/models/m/aliases/production", json={"version": 2}), 409, "breaks_callers")

    assert place.items() <= problem["errors"][0].items()
    assert api.predict(ROW)["version"] == 1
    ok(api.put("/models/m/aliases/production", json={"version": 2, "force": True}))
    assert api.predict(ROW)["version"] == 2


@pytest.mark.sqlite_only
def test_promotion_by_a_job_is_guarded_too(api, quick):
    api.train(**quick)
    wider = quick | {"features": ["visits", "plan"], "promote": True}

    refused(api.post("/train", json=wider), 409, "breaks_callers")
    refused(api.post("/train", json=quick | {"promote": True}, headers=api.key("write")), 403, "insufficient_scope")
    job = api.run("/train", **wider | {"features": None, "ignore": ["left"]})

    assert job["result"] == {"model": "m", "version": 2, "promoted": False}
    assert [(notice["code"], notice["columns"]) for notice in job["notices"]] == [("not_promoted", ["plan"])]
    assert api.predict(ROW)["version"] == 1
    assert api.run("/train", **wider, force=True)["result"]["promoted"]


def test_what_is_in_use_cannot_be_deleted(api, quick):
    api.train(**quick)
    api.train(**quick)
    ok(api.put("/models/m/aliases/staging", json={"version": "latest"}))

    refused(api.delete("/models/m/versions/2"), 409, "version_in_use")
    refused(api.delete("/models/m/aliases/production"), 409, "alias_in_use")
    ok(api.delete("/models/m/aliases/staging"), 204)
    batch = api.submit("/predict/batch", model="m", version=2, dataset=quick["dataset"])
    refused(api.delete("/models/m/versions/2"), 409, "version_in_use")
    refused(api.delete("/models/m"), 409, "model_in_use")

    api.post(f"/jobs/{batch['id']}/cancel")
    ok(api.delete("/models/m/versions/2"), 204)


def test_numbers_are_never_reused(api, quick):
    api.train(**quick)
    api.train(**quick)

    ok(api.delete("/models/m/versions/2"), 204)
    assert api.train(**quick)["version"] == 3
    ok(api.delete("/models/m"), 204)

    assert ok(api.get("/models"))["items"] == []
    assert api.context.storage.listing("versions") == {}
    refused(api.post("/predict", json={"model": "m", "rows": ROW}), 404, "model_not_found")
    assert api.train(**quick).items() >= {"version": 4, "aliases": ["production"]}.items()


def test_another_process_follows_a_model_that_is_deleted_and_made_again(api, start_api, quick):
    other = start_api()
    api.train(**quick)
    assert other.predict(ROW) == api.predict(ROW)

    api.delete("/models/m")
    api.train(**quick | {"algorithm": "baseline"})

    eventually(lambda: other.post("/predict", json={"model": "m", "rows": ROW}).json() == api.predict(ROW))


@pytest.mark.sqlite_only
def test_an_export_is_the_bundle_and_outlives_the_dataset(api, quick):
    api.train(**quick)
    api.delete(f"/datasets/{quick['dataset']}")

    reply = api.get("/models/m/versions/production/export")

    assert reply.headers["Content-Disposition"] == 'attachment; filename="m-1.zip"'
    assert Bundle.from_bytes(reply.content).signature.names == ("visits",)


def test_odd_names_and_numbers_are_refused_plainly(api, quick):
    api.train(**quick)

    for path in ("/models/%00", "/models/m/versions/" + "9" * 30, "/models/m/versions/-1", "/jobs/%00", "/models/M"):
        refused(api.get(path), 404)
    for path in ("/models/m/versions?cursor=x", "/jobs?limit=0", "/jobs?state=done", "/jobs/x?wait=nan"):
        refused(api.get(path), 422)
    for alias in ("latest", "7", "a b"):
        refused(api.put(f"/models/m/aliases/{alias}", json={"version": 1}), 422)
    assert api.get("/jobs?model=%00").status_code in (200, 422)
    assert "'production'" in refused(api.get("/models/m/versions/prodution"), 404, "version_not_found")["detail"]
