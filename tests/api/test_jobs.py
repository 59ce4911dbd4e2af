import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import event, insert

from app.models import Job
from app.models.base import now
from tests.support.api import ok, refused
from tests.support.workers import working


def test_waiting_answers_when_the_job_ends(api, quick):
    with working(api):
        job = ok(api.post("/train?wait=300", json=quick), 202)

    assert job["state"] == "succeeded"
    assert api.predict([{"visits": 1}])["version"] == 1


@pytest.mark.sqlite_only
def test_waiting_ends_at_its_time_or_when_the_server_stops(api, quick):
    job = ok(api.post("/train?wait=0.05", json=quick), 202)
    assert job["state"] == "queued"

    threading.Timer(0.1, setattr, [api.context, "draining", True]).start()

    assert ok(api.get(f"/jobs/{job['id']}?wait=3600"))["state"] == "queued"
    refused(api.get("/readyz"), 503, "stopping")


def test_a_job_with_no_worker_says_so(api, quick):
    assert [notice["code"] for notice in api.submit("/train", **quick)["notices"]] == ["no_worker"]

    with working(api):
        assert api.submit("/train", **quick)["notices"] == []
        assert len(ok(api.get("/workers"))["items"]) == 1

    assert ok(api.get("/workers"))["items"] == []


def test_a_cancelled_job_never_runs_and_frees_its_dataset(api, quick):
    job = api.submit("/train", **quick)
    assert job["id"] in refused(api.delete(f"/datasets/{quick['dataset']}"), 409, "dataset_in_use")["detail"]

    assert ok(api.post(f"/jobs/{job['id']}/cancel"))["state"] == "cancelled"

    assert ok(api.post(f"/jobs/{job['id']}/cancel"))["state"] == "cancelled"
    assert not api.worker.run_once()
    ok(api.delete(f"/datasets/{quick['dataset']}"), 204)


@pytest.mark.sqlite_only
def test_an_ended_job_cannot_be_cancelled_or_stopped_and_has_no_output(api, quick):
    job = api.run("/train", **quick)

    refused(api.post(f"/jobs/{job['id']}/cancel"), 409, "job_ended")
    refused(api.post(f"/jobs/{job['id']}/stop"), 409, "job_ended")
    refused(api.get(f"/jobs/{job['id']}/output"), 404, "no_output")
    refused(api.get("/jobs/job_none/events"), 404, "job_not_found")


def test_requests_with_one_idempotency_key_make_one_job(api, quick):
    def submit(body=quick, **headers):
        return api.post("/train", json=body, headers={"Idempotency-Key": "once", **headers})

    with ThreadPoolExecutor(6) as pool:
        ids = {ok(reply, 202)["id"] for reply in pool.map(submit, [quick] * 6)}

    assert [job["id"] for job in ok(api.get("/jobs"))["items"]] == list(ids)
    refused(submit(quick | {"seed": 1}), 422, "idempotency_key_reused")
    assert ok(submit(**api.key("write")), 202)["id"] not in ids


@pytest.mark.sqlite_only
def test_a_repeat_gets_its_job_even_once_the_dataset_is_gone(api, quick):
    headers = {"Idempotency-Key": "once"}
    job = ok(api.post("/train", json=quick, headers=headers), 202)
    api.worker.run_once()
    ok(api.delete(f"/datasets/{quick['dataset']}"), 204)

    again = ok(api.post("/train", json=quick, headers=headers), 202)

    assert (again["id"], again["state"]) == (job["id"], "succeeded")


@pytest.mark.sqlite_only
def test_a_full_queue_refuses_more(start_api, quick):
    api = start_api(max_queued_jobs=1)
    api.submit("/train", **quick)

    reply = api.post("/train", json=quick)

    assert "FITSERVE_MAX_QUEUED_JOBS" in refused(reply, 429, "queue_full")["detail"]
    assert "Retry-After" in reply.headers


def test_jobs_are_listed_newest_first_by_page_and_filter(api, quick):
    ids = [api.submit("/train", **quick | {"model": model})["id"] for model in "abaca"]
    api.post(f"/jobs/{ids[2]}/cancel")

    def listed(**query):
        page = ok(api.get("/jobs", params={"limit": 2, **query}))
        return [job["id"] for job in page["items"]] + (
            listed(**query | {"cursor": page["next"]}) if page["next"] else []
        )

    assert listed() == ids[::-1]
    assert listed(model="a", state="queued") == [ids[4], ids[0]]
    assert listed(kind="tune") == []


@pytest.mark.sqlite_only
def test_lists_and_claims_do_not_walk_old_jobs(api):
    ended = {"kind": "train", "model": "m", "state": "succeeded", "request": {}, "ended_at": now() - timedelta(1)}
    with api.context.db.write() as session:
        session.execute(insert(Job), [{"id": f"job_{number:06}", **ended} for number in range(5000)])
    steps = []
    event.listen(
        api.context.db.engine, "checkout", lambda driver, *_: driver.set_progress_handler(lambda: steps.append(1), 100)
    )

    for query in ("", "state=queued", "model=other", "kind=tune", "cursor=job_000020", "state=queued&kind=train"):
        ok(api.get(f"/jobs?limit=5&{query}"))
    api.get("/metrics")
    api.worker.run_once()

    assert len(steps) * 100 < 5000


@pytest.mark.sqlite_only
def test_events_stream_each_trial_once_and_end_with_the_job(api, quick):
    def events(**headers):
        reply = api.get(f"/jobs/{job['id']}/events", headers=headers)
        assert reply.headers["content-type"].startswith("text/event-stream")
        return [dict(line.split(": ", 1) for line in block.splitlines()) for block in reply.text.strip().split("\n\n")]

    job = api.submit("/tune", **quick | {"algorithm": "ridge", "search": {"space": {"alpha": [1, 2, 3]}}})
    with working(api):
        streamed = events()

    trials = [item for item in streamed if item["event"] == "trial"]
    assert sorted(json.loads(item["data"])["params"]["alpha"] for item in trials) == [1, 2, 3]
    assert (streamed[-1]["event"], json.loads(streamed[-1]["data"])["state"]) == ("done", "succeeded")
    assert events(**{"Last-Event-ID": trials[1]["id"]}) == [trials[2], streamed[-1]]
