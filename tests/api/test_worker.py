"""What happens to a job when its worker, or the database, goes away."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import update

from app.models import Job
from app.schemas.jobs import JobResult
from app.services import queue
from app.services.runs import Outcome
from tests.support.api import ok, refused
from tests.support.workers import eventually, working


@pytest.fixture
def slow(quick):
    """The body of a search that outlasts any test, though its first trials end at once."""
    space = {"min_samples_leaf": list(range(1, 31)), "max_depth": list(range(1, 31))}
    return quick | {"algorithm": "random_forest", "params": {"n_estimators": 40}, "search": {"space": space}}


def claim_and_vanish(api):
    job = queue.claim(api.context, "vanished", ["train"])
    with api.context.db.write() as session:
        session.execute(update(Job).values(held_until=0))
    return job


def trials(api, job):
    return ok(api.get(f"/jobs/{job['id']}/trials?limit=1000"))["items"]


def ended(api, job):
    return ok(api.get(f"/jobs/{job['id']}?wait=300"))


def test_job_of_a_silent_worker_is_finished_by_another_and_its_late_writes_are_refused(api, quick):
    job = api.submit("/train", **quick)
    late = claim_and_vanish(api)

    api.worker.run_once()

    with pytest.raises(queue.Lost):
        queue.succeed(api.context, late, queue.News(), Outcome(JobResult(model="m", version=9)))
    assert (api.job(job["id"])["result"]["version"], api.job(job["id"])["attempts"]) == (1, 2)


def test_an_earlier_attempt_cannot_renew_a_later_ones_lease(api, quick):
    api.submit("/train", **quick)
    earlier, later = claim_and_vanish(api), claim_and_vanish(api)

    with pytest.raises(queue.Lost):
        queue.renew(api.context, earlier)
    queue.renew(api.context, later)

    assert not api.worker.run_once()


def test_each_job_is_claimed_once(api, quick):
    ids = [api.submit("/train", **quick)["id"] for _ in range(6)]

    with ThreadPoolExecutor(8) as pool:
        claims = list(pool.map(lambda name: queue.claim(api.context, name, ["train"]), "abcdefgh"))

    assert sorted(job.id for job in claims if job) == ids


def test_a_job_that_keeps_losing_workers_fails_and_the_next_runs(start_api, quick):
    api = start_api(max_job_attempts=2)
    doomed = api.submit("/train", **quick)
    claim_and_vanish(api)
    claim_and_vanish(api)

    assert api.run("/train", **quick)["state"] == "succeeded"

    assert api.job(doomed["id"])["error"]["code"] == "worker_lost"


def test_a_stopped_worker_hands_its_job_back_and_the_next_resumes_it(start_api, slow):
    api = start_api(max_job_attempts=1)
    job = api.submit("/tune", **slow)
    with working(api):
        eventually(lambda: trials(api, job))
    before = trials(api, job)
    assert api.job(job["id"])["state"] == "queued"

    with working(api):
        eventually(lambda: len(trials(api, job)) > len(before))
        assert ok(api.post(f"/jobs/{job['id']}/stop"))["stop_requested"]
        assert ended(api, job)["result"] == {"model": "m", "version": 1}

    after = trials(api, job)
    assert all(trial in after for trial in before), "A trial fitted again would show other seconds."
    assert len(after) < 900
    assert api.context.storage.listing("jobs") == {}


def test_a_short_job_passes_a_long_one_which_is_then_cancelled(api, quick, slow):
    with working(api):
        long = api.submit("/tune", **slow | {"model": "long"})
        assert ended(api, api.submit("/train", **quick))["state"] == "succeeded"
        assert ok(api.get("/workers"))["items"][0]["jobs"] == [long["id"]]

        assert ok(api.post(f"/jobs/{long['id']}/cancel"))["state"] == "cancelled"

    assert api.job(long["id"])["state"] == "cancelled"
    refused(api.get("/models/long"), 404)


@pytest.mark.sqlite_only
def test_cancelling_frees_the_worker(start_api, quick, slow):
    api = start_api(worker_jobs=1)
    with working(api):
        long = api.submit("/tune", **slow)
        eventually(lambda: trials(api, long))
        short = api.submit("/train", **quick)

        api.post(f"/jobs/{long['id']}/cancel")

        assert ended(api, short)["result"]["version"] == 1


def test_jobs_that_end_together_get_numbers_of_their_own(api, quick):
    jobs = [api.submit("/train", **quick) for _ in range(20)]

    with ThreadPoolExecutor(20) as pool:
        assert all(pool.map(lambda worker: worker.run_once(), [api.worker] * 20))

    assert sorted(api.job(job["id"])["result"]["version"] for job in jobs) == list(range(1, 21))
    assert ok(api.get("/models/m"))["aliases"] == {"production": 1}


@pytest.mark.postgres_only
def test_a_database_outage_stops_no_prediction_and_costs_no_attempt(start_api, postgres, quick, slow):
    api, impatient = start_api(job_lease_seconds=2, max_job_attempts=1), start_api(outage_seconds=1)
    api.train(**quick)
    answer = api.predict([{"visits": 3}])
    with working(api):
        job = api.submit("/tune", **slow)
        eventually(lambda: trials(api, job))
        with working(start_api(job_lease_seconds=2, max_job_attempts=1)):
            postgres.stop("immediate")
            try:
                time.sleep(2.2)  # Past the lease.
                assert api.predict([{"visits": 3}]) == answer
                assert ok(api.get("/readyz"))["database"] == "down"
                assert "fitserve_database_up 0" in api.get("/metrics").text
                refused(api.get("/jobs"), 503, "database_unavailable")
                refused(impatient.post("/predict", json={"model": "m", "rows": [{"visits": 3}]}), 503)
                refused(impatient.get("/readyz"), 503)
            finally:
                postgres.start()

            ok(api.post(f"/jobs/{job['id']}/stop"))
            job = ended(api, job)

    assert (job["state"], job["attempts"]) == ("succeeded", 1)
    eventually(lambda: impatient.get("/readyz").status_code == 200)


@pytest.mark.sqlite_only
def test_a_job_whose_store_fails_is_queued_again_with_the_cause(api, quick):
    (api.context.settings.data_dir / "versions").write_text("A file stands where the folder must go.")
    job = api.run("/train", **quick)
    assert job["state"] == "queued"
    assert "file store" in job["progress"]["message"]

    (api.context.settings.data_dir / "versions").unlink()
    eventually(api.worker.run_once)

    assert api.job(job["id"])["state"] == "succeeded"
