"""Clients that retry as real ones do, remember what was acknowledged, and check it afterwards."""

import itertools
import threading
import time
import uuid
from collections import Counter
from typing import Any

import httpx

from app.cli.sample import CUSTOMER, sample
from benchmarks.service import Client

TABLE = sample(400)
RECIPES = (
    {"algorithm": "logistic_regression"},
    {"algorithm": "lightgbm", "search": {"strategy": "grid", "space": {"num_leaves": [4, 6, 8]}}},
)
JOBS_IN_FLIGHT = 3
# A job whose fit is killed, or that loses worker after worker, is meant to fail and say so.
FAIR_FAILURES = ("crashed", "killed from outside", "was lost", "lost its Dask", "workers in turn")


class Load:
    def __init__(self, client: Client) -> None:
        self.stop = threading.Event()
        self.datasets: list[str] = []
        self.jobs: dict[str, dict[str, Any]] = {}
        self.answers: dict[str, Any] = {}
        self.predictions = 0
        self.problems: list[str] = []
        self._client = client

    @property
    def unfinished(self) -> list[str]:
        return [job["id"] for job in list(self.jobs.values()) if job["state"] in ("queued", "running")]

    def call(self, method: str, path: str, **options: Any) -> Any:
        headers = {"Idempotency-Key": uuid.uuid4().hex}
        deadline = time.monotonic() + 180
        while time.monotonic() < deadline:
            try:
                reply = self._client.request(method, path, headers=headers, **options)
            except httpx.TransportError:
                reply = None
            if reply is not None and reply.status_code != 503:
                if reply.is_error:
                    self.problems.append(f"{method} {path} answered {reply.text}")
                return reply.raise_for_status().json()
            time.sleep(0.2)
        raise TimeoutError(f"{method} {path} got no answer")

    def submit(self) -> None:
        """Each job has a model of its own, so that a second version would show."""
        number = len(self.jobs)
        if number % 3 == 0:
            self.datasets.append(self.call("POST", "/datasets", files={"file": ("table.csv", TABLE)})["id"])
        body = {"dataset": self.datasets[-1], "target": "left", "model": f"m{number}", **RECIPES[number % 2]}
        self.jobs[body["model"]] = self.call("POST", "/tune" if "search" in body else "/train", json=body)

    def refresh(self) -> bool:
        """True once every job has ended."""
        for model, job in self.jobs.items():
            if job["id"] in self.unfinished:
                self.jobs[model] = self.call("GET", f"/jobs/{job['id']}")
        time.sleep(0.3)
        return not self.unfinished

    def keep_submitting(self) -> None:
        while not self.stop.is_set():
            if len(self.unfinished) < JOBS_IN_FLIGHT:
                self.submit()
            self.refresh()

    def keep_predicting(self) -> None:
        for turn in itertools.count():
            if self.stop.wait(0.05):
                return
            models = [model for model, job in list(self.jobs.items()) if job["state"] == "succeeded"]
            self.predict(models[turn % len(models)])

    def predict(self, model: str) -> None:
        answer = self.call("POST", "/predict", json={"model": model, "rows": [CUSTOMER]})["probabilities"]
        self.predictions += 1
        # The plain recipe always makes the same model. A search may lose a trial to a fault, and choose another.
        same = "train" if self.jobs[model]["kind"] == "train" else model
        if self.answers.setdefault(same, answer) != answer:
            self.problems.append(f"{model} answered {answer}, and before {self.answers[same]}")

    def audit(self) -> Counter[str]:
        for path, acknowledged in (("/datasets", self.datasets), ("/jobs", [job["id"] for job in self.jobs.values()])):
            if odd := self._ids(path) ^ set(acknowledged):
                self.problems.append(f"lost or doubled: {odd}")
        for dataset in self.datasets:
            if len(self.call("GET", f"/datasets/{dataset}/rows?limit=1000")["rows"]) != TABLE.count(b"\n"):
                self.problems.append(f"{dataset} has lost rows")
        for model, job in self.jobs.items():
            self._audit_job(model, job["state"], self.call("GET", f"/jobs/{job['id']}"))
        return Counter(job["state"] for job in self.jobs.values())

    def _audit_job(self, model: str, seen: str, job: dict[str, Any]) -> None:
        versions = self._client.get(f"/models/{model}/versions").json().get("items", [])
        if job["state"] != seen or len(versions) != (seen == "succeeded"):
            self.problems.append(f"{job['id']} was {seen}, is {job['state']}, and has {len(versions)} versions")
        elif versions:
            self.predict(model)
        elif not any(cause in str(job["error"]) for cause in FAIR_FAILURES):
            self.problems.append(f"{job['id']} is {job['state']}: {job['error'] or job['progress']}")

    def _ids(self, path: str) -> set[str]:
        page = self.call("GET", path)
        ids = {item["id"] for item in page["items"]}
        while page["next"]:
            page = self.call("GET", path, params={"cursor": page["next"]})
            ids |= {item["id"] for item in page["items"]}
        return ids
