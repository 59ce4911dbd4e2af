"""Schemathesis against our own OpenAPI: every route, with requests that fit their schema and requests that do not."""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.specs.openapi import checks

from app.main import create_app
from app.settings import Settings
from benchmarks.service import running_service
from tests.support.api import ADMIN_KEY, Api, as_csv, bearer, ok
from tests.support.customers import customers

EXAMPLES = int(os.environ.get("OPENAPI_EXAMPLES", "8"))  # For each route; raise it for a longer search.
CHECKS = [
    schemathesis.checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
DOCUMENT = create_app(Settings()).openapi()
ROUTES = [f"{method.upper()} {path}" for path, methods in DOCUMENT["paths"].items() for method in methods]
ROWS = [{name: row[name] for name in ("age", "plan", "left")} for row in customers(60)]
TENSORS = [{"name": name, "shape": [1], "datatype": "BYTES", "data": [str(ROWS[0][name])]} for name in ("age", "plan")]


@pytest.fixture(scope="module")
def stocked(tmp_path_factory, shared_helpers, shared_engine):
    """A service's address, and what it holds, by the name of the parameter or field that would ask for it."""
    usual = {"data_dir": tmp_path_factory.mktemp("openapi"), "admin_key": ADMIN_KEY}
    with Api(create_app(Settings(**usual), shared_helpers), shared_engine) as api:
        dataset = api.upload(ROWS)
        job = api.run("/train", dataset=dataset, target="left", model="churn", algorithm="logistic_regression")
        evaluation = ok(api.post("/evaluate", json={"model": "churn", "dataset": dataset}))
    held = {"model": "churn", "version": 1, "dataset": dataset, "target": "left", "column": "age", "alias": "staging"}
    held |= {"job_id": job["id"], "plot": evaluation["plots"][0], "rows": ROWS, "inputs": TENSORS}
    ids = {"datasets": {"id": dataset}, "evaluations": {"id": evaluation["id"]}, "models": {"name": "churn"}}
    with running_service("--no-worker", **usual) as service:
        yield service.url, held, ids


@pytest.fixture(scope="module")
def schema():
    return schemathesis.openapi.from_dict(DOCUMENT)


def aim(case, held):
    """Made-up names reach only the 404, so most cases get those of things that exist."""
    for part in (case.path_parameters, case.query, case.body):
        if isinstance(part, dict):
            part.update({name: held[name] for name in part.keys() & held.keys()})
    if case.media_type == "text/csv":
        case.query, case.body = case.query | {"model": held["model"]}, as_csv(ROWS)
    elif case.media_type == "application/octet-stream":
        case.body = as_csv(ROWS).encode()
    elif case.media_type == "application/json" and isinstance(case.body, dict) and "model" in case.body:
        case.query = {}
        if case.path in ("/predict", "/explain", "/evaluate") and not case.body.keys() & {"columns", "dataset"}:
            case.body["rows"] = ROWS[:20]


@pytest.mark.parametrize("route", ROUTES)
def test_no_request_gets_a_server_error_or_a_reply_outside_the_schema(stocked, schema, route):
    url, held, ids = stocked
    method, path = route.split()
    operation = schema[path][method]
    fitting = operation.as_strategy()
    has_input = operation.query or operation.body
    cases = fitting | operation.as_strategy(schemathesis.GenerationMode.NEGATIVE) if has_input else fitting

    @settings(
        derandomize=True,
        max_examples=EXAMPLES // 2 if path.endswith(".svg") else EXAMPLES * (2 if operation.body else 1),
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(cases, st.sampled_from([True, True, False]))
    def check(case, aimed):
        if aimed and method != "DELETE":
            aim(case, held | ids.get(path.split("/")[1], {}))
        if case.query and "wait" in case.query:
            case.query["wait"] = 0  # No worker runs.
        case.call_and_validate(url, headers=bearer(ADMIN_KEY), checks=CHECKS, timeout=60)

    check()
