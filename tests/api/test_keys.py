import logging
import re
import stat
from datetime import timedelta

import pytest
from sqlalchemy import select

from app.errors import Invalid
from app.models import Key
from app.models.base import now
from app.routers.routing import Route
from app.services.access import admin_key
from app.services.logs import JsonFormatter
from app.settings import Settings
from tests.support.api import ADMIN_KEY, bearer, ok, refused
from tests.support.workers import eventually

LADDER = ["predict", "read", "write", "admin"]
PUBLIC = re.compile(r"/(healthz|readyz|openapi\.json|docs|v2/health/\w+|mlflow/\{\w+\}/(ping|health)|ui.*)")
PREDICTING = re.compile(r"/(predict|explain|feedback|v2.*|mlflow/.*|models/\{\w+\}/(signature|openapi\.json))")


def least_scope(method, path):
    """The contract, written apart from the routes' own declarations."""
    if method == "DELETE" or re.search("^/keys|/(aliases/|rollback)", path) or method == "PUT":
        return "admin"
    if PREDICTING.fullmatch(path):
        return "predict"
    return "read" if method in ("GET", "HEAD") or path == "/evaluate" else "write"


@pytest.mark.sqlite_only
def test_every_route_refuses_no_key_and_too_low_a_scope(api):
    keys = {scope: api.key(scope) for scope in [*LADDER, "metrics"]}
    del api.headers["Authorization"]
    guarded = [route for route in api.app.routes if not PUBLIC.fullmatch(route.path)]
    assert len(guarded) > 30

    for route in guarded:
        assert isinstance(route, Route), route
        for method in route.methods:
            path = re.sub(r"\{.*?\}", "x", route.path)
            lower = LADDER[: LADDER.index(least_scope(method, route.path))] + ["metrics"] * (path != "/metrics")
            expected = [({}, 401), (bearer("wrong"), 401), *((keys[scope], 403) for scope in lower)]
            for headers, status in expected:
                assert api.request(method, path, headers=headers, content="{").status_code == status, (method, path)
            assert api.request(method, path, headers=keys["admin"]).status_code not in (401, 403, 500), (method, path)
    assert api.get("/metrics", headers=keys["metrics"]).status_code == 200


def test_a_revoked_key_fails_here_at_once_and_elsewhere_soon(api, start_api):
    other = start_api()
    made = ok(api.post("/keys", json={"name": "ci", "scope": "read"}), 201)
    headers = bearer(made["key"])
    ok(other.get("/jobs", headers=headers))

    ok(api.delete(f"/keys/{made['id']}"), 204)

    refused(api.get("/jobs", headers=headers), 401, "invalid_key")
    eventually(lambda: other.get("/jobs", headers=headers).status_code == 401)
    assert ok(api.get("/keys"))["items"][0]["revoked_at"]


def test_a_key_expires(api):
    headers = api.key("read", expires_at=(now() + timedelta(seconds=0.8)).isoformat())
    lasting = api.key("read", expires_at="2999-01-01T02:00:00+02:00")

    eventually(lambda: api.get("/jobs", headers=headers).status_code == 401)

    refused(api.get("/jobs", headers=headers), 401, "expired_key")
    ok(api.get("/jobs", headers=lasting))
    assert ok(api.get("/keys"))["items"][0]["expires_at"] == "2999-01-01T00:00:00Z"
    for instant in ("2001-01-01T00:00:00Z", "9999-12-31T23:59:59-05:00"):
        refused(api.post("/keys", json={"name": "k", "scope": "read", "expires_at": instant}), 422)


@pytest.mark.sqlite_only
def test_a_key_for_named_models_reaches_no_other(api, quick):
    api.train(**quick)
    mine, others = api.key("predict", models=["m"]), api.key("predict", models=["other"])
    calls = [
        ("POST", "/predict", {"model": "m", "rows": [{"visits": 1}]}),
        ("POST", "/mlflow/m/invocations", {"dataframe_records": [{"visits": 1}]}),
        *(("GET", path, None) for path in ("/v2/models/m", "/models/m/signature", "/models/m/openapi.json")),
    ]

    for method, path, body in calls:
        ok(api.request(method, path, json=body, headers=mine))
        ok(api.request(method, path, json=body, headers=others), 403)
    refused(api.post("/keys", json={"name": "k", "scope": "write", "models": ["m"]}), 422)


@pytest.mark.sqlite_only
def test_no_secret_is_stored_listed_or_logged(api, caplog):
    caplog.set_level(logging.DEBUG, "app")
    caplog.handler.setFormatter(JsonFormatter())
    secret = ok(api.post("/keys", json={"name": "ci", "scope": "read"}), 201)["key"]

    replies = [api.get("/keys", headers=bearer(key)).text for key in (secret, secret + "x", ADMIN_KEY)]

    with api.context.db.read() as session:
        stored = str(session.execute(select(Key.__table__)).all())
    assert "/keys" in caplog.text
    for text in (*replies, stored, caplog.text, repr(api.context.settings)):
        assert secret not in text
        assert ADMIN_KEY not in text


def test_the_first_start_makes_a_private_admin_key(tmp_path):
    settings = Settings(data_dir=tmp_path / "new")

    key = admin_key(settings)

    assert len(key) > 40
    assert admin_key(settings) == key
    assert [stat.S_IMODE(path.stat().st_mode) for path in settings.data_dir.iterdir()] == [0o600]


def test_with_postgres_the_admin_key_must_be_given(tmp_path):
    settings = Settings(data_dir=tmp_path, database_url="postgresql:///fitserve", admin_key_file=tmp_path / "key")
    settings.admin_key_file.write_text("from-a-file\n")

    assert admin_key(settings) == "from-a-file"
    with pytest.raises(Invalid, match="FITSERVE_ADMIN_KEY"):
        admin_key(settings.model_copy(update={"admin_key_file": None}))
