import re
from datetime import timedelta

import pytest
from sqlalchemy import select, update

from app.models import Key, Ticket
from app.models.base import now
from app.services import registry
from app.web.routing import ConsoleRoute
from tests.support.api import ADMIN_KEY, ok, refused

LADDER = ["predict", "read", "write", "admin"]
OPEN = ("/ui/sign-in", "/ui/sign-out", "/docs")


def least_scope(method, path):
    """The contract, written apart from the routes' own declarations."""
    if re.search("^/ui/keys|/(delete|promote|rollback|traffic|monitoring)", path):
        return "admin"
    if path.endswith("/try") or path in ("/ui", "/ui/", "/ui/{path:path}"):
        return "predict"
    return "read" if method == "GET" and not path.endswith("/score") else "write"


def calls(api):
    routes = [route for route in api.app.routes if isinstance(route, ConsoleRoute)]
    return [(method, route.path, re.sub(r"\{.*?\}", "x", route.path)) for route in routes for method in route.methods]


def expire_tickets(api):
    with api.context.db.write() as session:
        session.execute(update(Ticket).values(expires_at=now()))


@pytest.mark.sqlite_only
def test_a_key_buys_a_guarded_cookie_that_the_api_does_not_take(api, stranger):
    assert stranger.get("/ui/jobs?state=failed").headers["location"] == "/ui/sign-in?next=%2Fui%2Fjobs%3Fstate%3Dfailed"
    assert stranger.sign_in("wrong").status_code == 401
    assert stranger.sign_in(api.key("metrics")["Authorization"].split()[1]).status_code == 403

    reply = stranger.sign_in(ADMIN_KEY, wanted="/ui/jobs")

    assert reply.headers["location"] == "/ui/jobs"
    assert set(reply.headers["set-cookie"].split("; ")[1:]) == {"HttpOnly", "Path=/ui", "SameSite=lax"}
    assert stranger.signed_in
    refused(stranger.get("/jobs"), 401, "missing_key")
    with api.context.db.read() as session:
        assert stranger.cookie.partition(".")[2] not in str(session.execute(select(Ticket.__table__)).all())
    behind_tls = stranger.post("/ui/sign-in", {"X-Forwarded-Proto": "https"}, json={"key": ADMIN_KEY})
    assert "Secure" in behind_tls.headers["set-cookie"]
    for elsewhere in ("https://example.invalid/ui/", "//example.invalid", "/ui/\r\nX: y"):
        assert stranger.sign_in(ADMIN_KEY, wanted=elsewhere).headers["location"] == "/ui"


def test_a_session_holds_in_another_process_until_its_key_is_revoked(api, start_api, visit):
    visitor = visit("read")
    visitor.api = start_api()
    assert visitor.signed_in

    ok(api.delete(f"/keys/{ok(api.get('/keys'))['items'][0]['id']}"), 204)

    assert not visitor.signed_in


@pytest.mark.sqlite_only
def test_a_session_ends_with_its_key_with_time_and_with_signing_out(api, start_api, visit):
    of_expired_key, signed_out, of_old_admin_key, aged = visit("read"), visit(), visit(), visit()

    with registry.changing(api.context) as session:
        registry.next_revision(session)
        session.execute(update(Key).values(expires_at=now() - timedelta(seconds=1)))
    kept = signed_out.cookie
    signed_out.post("/ui/sign-out")
    signed_out.cookie = kept
    of_old_admin_key.api = start_api(admin_key="another")

    assert [v.signed_in for v in (of_expired_key, signed_out, of_old_admin_key, aged)] == [False, False, False, True]
    expire_tickets(api)
    assert not aged.signed_in


@pytest.mark.sqlite_only
def test_a_session_cannot_claim_another_key(visit):
    visitor = visit("read")

    visitor.cookie = re.sub(r"=key_\w+\.", "=admin.", visitor.cookie)

    assert not visitor.signed_in


def test_a_link_signs_in_once_with_the_scope_of_its_key(api, stranger):
    refused(stranger.request("POST", "/ui/links"), 401)
    first, second = (ok(api.post("/ui/links", headers=api.key("read")), 201)["path"] for _ in range(2))
    stranger.cookie = f"fitserve_session={first.partition('=')[2]}"
    assert not stranger.signed_in

    assert stranger.get(first).headers["location"] == "/ui"

    assert [stranger.get(path).status_code for path in ("/ui/jobs", "/ui/keys", first)] == [200, 403, 401]
    expire_tickets(api)
    assert stranger.get(second).status_code == 401


@pytest.mark.sqlite_only
def test_every_change_needs_the_token_of_its_own_session(api, visit):
    visitor, other = visit(), visit()
    changes = [path for method, _, path in calls(api) if method != "GET"]
    assert len(changes) > 15

    for headers in ({}, {"X-CSRF-Token": ""}, {"X-CSRF-Token": other.token}):
        for path in changes:
            reply = visitor.request("POST", path, headers, json={"name": "k", "scope": "admin"})
            assert (reply.status_code, "out of date" in reply.text) == (403, True), path

    assert ok(api.get("/keys"))["items"] == []


@pytest.mark.sqlite_only
def test_every_page_and_action_needs_its_scope(api, stranger, visit):
    visitors = [stranger, *map(visit, LADDER)]
    tokens = [{"X-CSRF-Token": visitor.token} for visitor in visitors]

    for method, pattern, path in calls(api):
        if path not in OPEN:
            least = LADDER.index(least_scope(method, pattern)) + 1
            replies = [v.request(method, path, token, json={}) for v, token in zip(visitors, tokens, strict=True)]
            assert [reply.status_code for reply in replies[:least]] == [401] + [403] * (least - 1), path
            assert not {reply.status_code for reply in replies[least:]} & {401, 403, 500}, path
            assert all("default-src 'none'" in reply.headers["content-security-policy"] for reply in replies), path
