"""What holds for every route: errors, limits on bodies, request ids, logs, metrics and OpenAPI."""

import json
import logging
import re

import pytest
from prometheus_client.parser import text_string_to_metric_families

from app.limits import MB
from app.services.logs import JsonFormatter
from tests.support.api import ok, refused
from tests.support.workers import eventually

KEY = '{"name": "k", "scope": "read"}'


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("content", "status", "code"),
    [
        ('{"name": ', 400, "invalid_json"),
        ('{"name": NaN}', 400, "invalid_json"),
        (b'{"name": "\xff"}', 400, "invalid_json"),
        ("[" * 33 + "]" * 33, 400, "json_too_deep"),
        ("[" * 100_000 + "]" * 100_000, 400, "invalid_json"),
        ("[" * 32 + "]" * 32, 422, "invalid_request"),
        ("", 422, "invalid_request"),
        ('{"name": "k", "scope": "read", "admin": true}', 422, "invalid_request"),
        (" " * 4 * MB + KEY, 413, "body_too_large"),
        ([b" " * MB] * 5, 413, "body_too_large"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_body_gets_a_problem_document(api, content, status, code):
    problem = refused(api.post("/keys", content=iter(content) if isinstance(content, list) else content), status, code)

    assert problem["status"] == status
    assert ok(api.get("/keys"))["items"] == []


@pytest.mark.sqlite_only
def test_json_is_read_whatever_curl_calls_it(api):
    ok(api.post("/keys", content=KEY, headers={"Content-Type": "application/x-www-form-urlencoded"}), 201)


@pytest.mark.sqlite_only
def test_unknown_routes_and_methods_get_problem_documents(api):
    refused(api.get("/nothing"), 404, "route_not_found")
    reply = api.get("/predict")
    refused(reply, 405, "method_not_allowed")
    assert reply.headers["Allow"] == "POST"
    assert "last slash" in refused(api.post("/predict/"), 404, "route_not_found")["detail"]
    assert "console is at /ui" in refused(api.get("/"), 404, "route_not_found")["detail"]


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("method", "address", "name"),
    [
        ("POST", "/models/m/rollback?alias=staging", "alias"),
        ("POST", "/predict/batch?wait=1&version=2", "version"),
        ("GET", "/jobs?limit=1&status=failed", "status"),
        ("DELETE", "/models/m?version=2", "version"),
    ],
)
def test_an_option_that_a_route_does_not_take_is_refused_and_not_ignored(api, method, address, name):
    problem = refused(api.request(method, address), 422, "invalid_request")

    assert [place["field"] for place in problem["errors"]] == [name]


@pytest.mark.sqlite_only
def test_common_slips_are_told_what_to_write(api):
    recipe = {"dataset": "houses", "target": "price", "model": "m"}

    assert "begins with ds_" in refused(api.post("/train", json=recipe), 404, "dataset_not_found")["detail"]
    assert "Use only A-Z" in api.post("/train", json=recipe | {"model": "my model"}).json()["detail"]


@pytest.mark.sqlite_only
def test_a_request_is_logged_as_one_line_under_its_id(api, caplog):
    caplog.set_level(logging.INFO, "app")
    caplog.handler.setFormatter(JsonFormatter())

    given = api.get("/jobs/a%0Ab", headers={"X-Request-ID": "trace-1"})
    made = api.get("/jobs", headers={"X-Request-ID": "not <safe>"})

    first, second = map(json.loads, caplog.text.splitlines())
    assert first.items() >= {"request_id": "trace-1", "path": "/jobs/a\nb", "code": "job_not_found"}.items()
    assert given.headers["X-Request-ID"] == "trace-1"
    assert second["request_id"] == made.headers["X-Request-ID"] != "not <safe>"


@pytest.mark.sqlite_only
def test_an_unexpected_failure_is_logged_and_shows_nothing_of_itself(api, caplog):
    with api.context.db.write() as session:
        session.connection().exec_driver_sql("INSERT INTO workers VALUES ('w', 'host', 'pid', 1, 1e12, 'never')")

    problem = refused(api.get("/workers"), 500, "internal_error")

    assert "never" not in str(problem)
    assert "Traceback" in caplog.text


def measure(api, name, **labels):
    samples = [item for family in text_string_to_metric_families(api.get("/metrics").text) for item in family.samples]
    return sum(item.value for item in samples if item.name == name and labels.items() <= item.labels.items())


def test_metrics_add_up_across_processes(api, start_api, quick):
    other = start_api()
    api.train(**quick)
    api.submit("/train", **quick)

    api.predict([{"visits": 1}] * 3)
    other.predict([{"visits": 1}] * 4)
    other.post("/predict", json={"model": "unheard-of", "rows": [{"visits": 1}]})

    eventually(lambda: measure(api, "fitserve_requests_total", route="/predict") == 3)
    assert measure(api, "fitserve_predicted_rows_total", model="m", version="1") == 7
    assert measure(api, "fitserve_request_seconds_count", model="m") == 2
    assert measure(api, "fitserve_job_seconds_count", kind="train", state="succeeded") == 1
    assert measure(api, "fitserve_jobs_queued") == 1
    assert "unheard-of" not in api.get("/metrics").text


@pytest.mark.sqlite_only
def test_openapi_describes_every_operation_and_its_errors(api):
    document = ok(api.get("/openapi.json"))

    operations = [(path, item) for path, methods in document["paths"].items() for item in methods.values()]
    ids = [operation["operationId"] for _, operation in operations]
    assert len(set(ids)) == len(ids)
    assert all(re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+){0,4}", name) for name in ids), ids
    for path, operation in operations:
        assert operation["summary"]
        if "security" in operation and not path.startswith(("/v2", "/mlflow")):
            assert list(operation["responses"]["401"]["content"]) == ["application/problem+json"], path
    assert set(re.findall(r'"#/components/schemas/(.*?)"', json.dumps(document))) <= set(
        document["components"]["schemas"]
    )
