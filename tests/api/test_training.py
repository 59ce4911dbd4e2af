import pytest

from tests.support.api import ok, refused


def test_a_table_goes_from_upload_to_prediction(api):
    dataset = api.upload([{"celsius": degrees, "fahrenheit": degrees * 1.8 + 32} for degrees in range(-20, 40)])
    reply = api.post(
        "/train", json={"dataset": dataset, "target": "fahrenheit", "model": "m", "algorithm": "linear_regression"}
    )
    assert ok(reply, 202)["state"] == "queued"

    assert api.worker.run_once()

    job = ok(api.get(reply.headers["Location"]))
    assert (job["state"], job["result"], job["error"]) == ("succeeded", {"model": "m", "version": 1}, None)
    assert job["progress"]["done"] == job["progress"]["total"]
    version = ok(api.get("/models/m/versions/production"))
    assert version["signature"] == [{"name": "celsius", "type": "number"}]
    assert version["metrics"]["test"]["r2"] == pytest.approx(1)
    assert api.predict([{"celsius": 22}])["predictions"] == [pytest.approx(71.6)]
    assert not api.worker.run_once()


def test_a_search_lists_its_trials_a_page_at_a_time(api, quick):
    job = api.run("/tune", **quick | {"algorithm": "ridge", "search": {"space": {"alpha": [0.01, 1000, 100000]}}})

    first = ok(api.get(f"/jobs/{job['id']}/trials?limit=2"))
    second = ok(api.get(f"/jobs/{job['id']}/trials", params={"cursor": first["next"]}))
    trials = first["items"] + second["items"]
    assert sorted(trial["params"]["alpha"] for trial in trials) == [0.01, 1000, 100000]
    assert second["next"] is None
    assert ok(api.get("/models/m/versions/1"))["params"]["alpha"] == 0.01


@pytest.mark.sqlite_only
def test_what_is_known_to_be_wrong_is_refused_before_a_job_exists(api, quick):
    other = api.upload("visits,spend\n1,2\n3,4\n")

    assert "'spend'" in refused(api.post("/train", json=quick | {"target": "Spend"}), 422, "unknown_column")["detail"]
    refused(api.post("/train", json=quick | {"algorithm": "os.system"}), 422, "unknown_algorithm")
    refused(api.post("/train", json=quick | {"dataset": "ds_none"}), 404, "dataset_not_found")
    refused(api.post("/train", json=quick | {"dataset": [quick["dataset"], other]}), 422, "different_columns")
    assert refused(api.post("/train", json=quick | {"model": "../x"}), 422)["errors"][0]["field"] == "model"
    assert refused(api.post("/train", json=quick | {"cv": {"fold": 3}}), 422)["errors"][0]["field"] == "cv.fold"
    assert ok(api.get("/jobs"))["items"] == []


@pytest.mark.sqlite_only
def test_a_stack_is_checked_as_a_whole_and_not_by_its_first_month(api):
    def month(number):
        rows = [{"month": f"2026-0{number}-01", "x": n + number / 4, "y": "stay"} for n in range(20)]
        return api.upload([row | {"y": "leave"} if number > 1 and row["x"] > 12 else row for row in rows])

    split = {"time": "month", "test_size": 0.25, "gap": 7}
    version = api.train(list(map(month, (1, 2, 3, 4))), "y", algorithm="lda", split=split, positive_label="leave")

    assert (version["rows"]["train"], version["rows"]["test"]) == (60, 20)


@pytest.mark.sqlite_only
def test_stacked_datasets_train_as_one(api):
    months = [api.upload([{"x": x, "y": 2 * x + 0.5} for x in range(start, start + 20)]) for start in (0, 20)]

    version = api.train(months, "y", algorithm="linear_regression", split={"test_size": 0})

    assert (version["rows"]["train"], version["datasets"]) == (40, months)


def test_refit_adds_a_linked_version_and_serves_the_measured_one(api, quick):
    job = api.run("/train", **quick, refit=True)

    assert job["result"] == {"model": "m", "version": 1, "refit_version": 2}
    versions = ok(api.get("/models/m/versions"))["items"]
    assert [(item["version"], item["refit_of"], item["aliases"]) for item in versions] == [
        (2, 1, []),
        (1, None, ["production"]),
    ]


@pytest.mark.sqlite_only
def test_a_job_that_cannot_be_done_fails_with_the_cause_and_leaves_no_model(api):
    dataset = api.upload([{"x": x, "y": x % 4, "site": x % 4} for x in range(20)])

    job = api.run("/train", dataset=dataset, target="y", model="m", algorithm="baseline", split={"group": "site"})

    assert job["state"] == "failed"
    assert job["error"]["code"] != "internal_error"
    refused(api.get("/models/m"), 404, "model_not_found")
    ok(api.delete(f"/datasets/{dataset}"), 204)


@pytest.mark.sqlite_only
def test_algorithms_are_listed_with_their_parameters(api):
    algorithms = {item["name"]: item for item in ok(api.get("/algorithms"))["items"]}

    assert algorithms["logistic_regression"]["tasks"] == ["classification"]
    assert "C" in algorithms["logistic_regression"]["params"]
