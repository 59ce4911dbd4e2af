"""Many versions, and many requests at once."""

import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from app.errors import Damaged
from app.limits import MB
from app.services.loaded import Loaded
from benchmarks.service import Client, running_service, until
from tests.support.api import ADMIN_KEY
from tests.support.customers import unlabelled


def test_callers_of_one_version_share_one_load(served):
    loaded, ref = Loaded(served.context.storage, 100), served.context.snapshot.resolve("spend")

    with ThreadPoolExecutor(8) as threads:
        bundles = list(threads.map(loaded.bundle, [ref] * 16))

    assert len(set(map(id, bundles))) == 1


def test_longest_unused_version_makes_room(served):
    loaded = Loaded(served.context.storage, 6)
    first, second, third = (
        replace(served.context.snapshot.resolve(model), bundle_bytes=MB) for model in ("churn", "tier", "spend")
    )

    for ref in (first, second, first, third):
        loaded.get(ref)

    assert [loaded.peek(ref) is not None for ref in (first, second, third)] == [True, False, True]


def test_damaged_bundle_is_refused_until_it_is_restored(served):
    storage, real = served.context.storage, served.context.snapshot.resolve("churn")
    loaded, ref, content = Loaded(storage, 100), replace(real, id="ver_copy"), storage.read(real.bundle_key)
    storage.write(ref.bundle_key, content[:-100])

    with pytest.raises(Damaged):
        loaded.get(ref)
    storage.write(ref.bundle_key, content)

    assert loaded.bundle(ref).task.classes == ("no", "yes")


def test_promoting_under_load_drops_no_request(served, server):
    dataset = served.upload([{"x": n % 13, "y": n % 13 + n / 70} for n in range(50)])
    for algorithm in ("ridge", "baseline"):
        served.train(dataset, "y", "promoted", algorithm=algorithm, cv={"method": "none"})
    expected = [served.predict([{"x": 1}], "promoted", version=version) for version in (1, 2)]

    def call(_):
        with Client(server.url, server.key) as client:
            return [client.predict("promoted", [{"x": 1}]) for _ in range(100)]

    with ThreadPoolExecutor(3) as threads:
        calling, moves = [threads.submit(call, n) for n in range(3)], 0
        while not all(future.done() for future in calling):
            server.call("PUT", "/models/promoted/aliases/production", json={"version": (moves := moves + 1) % 2 + 1})

    replies = [reply for future in calling for reply in future.result()]
    assert all(reply in expected for reply in replies)
    assert {reply["version"] for reply in replies} == {1, 2}


def test_overload_is_refused_while_small_requests_go_on(served, served_dir):
    rows = unlabelled(5) * 1000
    with running_service("--no-worker", data_dir=served_dir, admin_key=ADMIN_KEY, max_large_requests=1) as service:

        def large():
            return service.post("/predict", json={"model": "churn", "rows": rows})

        with socket.create_connection(("127.0.0.1", service.base_url.port)) as slow:
            head = f"POST /predict HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {ADMIN_KEY}\r\nContent-Length: {2 * MB}"
            slow.sendall(head.encode() + b"\r\n\r\n" + b" " * MB)
            until(lambda: list(served_dir.glob("staging/*/body")))

            refusal = large()

            assert (refusal.status_code, refusal.json()["code"]) == (503, "overloaded")
            assert refusal.headers["Retry-After"] == "1"
            assert len(service.predict("churn", rows[:1])["predictions"]) == 1
        until(lambda: not list(served_dir.glob("staging/*/body")))
        assert large().status_code == 200
