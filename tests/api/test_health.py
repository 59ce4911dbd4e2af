from tests.support.api import ok


def test_probes_need_no_key(api):
    del api.headers["Authorization"]

    assert ok(api.get("/healthz")) == {"status": "ok"}
    assert ok(api.get("/readyz")) == {"status": "ok", "database": "up"}
