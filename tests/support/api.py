"""The service in this process: an HTTP client with the admin key, and a worker that runs only when stepped."""

import csv
import io
from functools import cached_property

from fastapi.testclient import TestClient

ADMIN_KEY = "admin-key-for-tests"


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def ok(response, status=200):
    """The reply's JSON, once its status is as expected."""
    assert response.status_code == status, response.text
    return response.json() if response.content else None


def refused(response, status, code=None):
    """The problem document of an error reply."""
    problem = ok(response, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert code in (None, problem["code"]), problem
    return problem


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


class Api(TestClient):
    def __init__(self, app, engine):
        super().__init__(app, headers=bearer(ADMIN_KEY))
        self.context = app.context
        self._engine = engine

    @cached_property
    def worker(self):
        from app.worker.loop import Worker

        return Worker(self.context, self._engine())

    def upload(self, table, **options):
        """The id of a dataset made from bytes, CSV text or a list of rows."""
        content = table if isinstance(table, str | bytes) else as_csv(table)
        return ok(self.post("/datasets", files={"file": ("table.csv", content)}, data=options), 201)["id"]

    def job(self, job_id):
        return ok(self.get(f"/jobs/{job_id}"))

    def submit(self, path, **body):
        return ok(self.post(path, json=body), 202)

    def run(self, path, **body):
        """Submits a job, runs it, and returns it as it ended."""
        job = self.submit(path, **body)
        while self.worker.run_once():
            pass
        return self.job(job["id"])

    def train(self, dataset, target, model="m", **recipe):
        """The new version. With `search`, it is tuned."""
        job = self.run(
            "/tune" if "search" in recipe else "/train", dataset=dataset, target=target, model=model, **recipe
        )
        assert job["state"] == "succeeded", job["error"]
        return ok(self.get(f"/models/{model}/versions/{job['result']['version']}"))

    def predict(self, rows, model="m", **options):
        return ok(self.post("/predict", json={"model": model, "rows": rows, **options}))

    def key(self, scope, **options):
        """Headers with a new key."""
        return bearer(ok(self.post("/keys", json={"name": scope, "scope": scope, **options}), 201)["key"])
