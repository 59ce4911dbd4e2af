"""`fitserve serve` with real processes and real signals."""

import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil
import pytest

from app.cli.sample import CUSTOMER, sample
from benchmarks.service import PROGRAMS, accepts, gone, running_service, until

SEARCH = {"algorithm": "random_forest", "search": {"strategy": "grid", "space": {"max_depth": list(range(1, 9))}}}


def trials(service, job):
    return service.call("GET", f"/jobs/{job['id']}/trials")["items"]


def test_search_survives_sigterm_and_then_kill_9_with_one_version(tmp_path):
    settings = {"folder": tmp_path, "job_lease_seconds": 3, "fit_slots": 1}
    with running_service(**settings) as service, ThreadPoolExecutor() as pool:
        dataset = service.upload(sample(1500))
        service.train(dataset, "left", "old", algorithm="lightgbm")
        before = service.predict("old", [CUSTOMER])
        job = service.call("POST", "/tune", json={"dataset": dataset, "target": "left", "model": "new", **SEARCH})
        waiting = pool.submit(service.get, f"/jobs/{job['id']}?wait=60")
        early = until(lambda: trials(service, job))
        family = service.program.process.children(recursive=True)

        with socket.create_connection(("127.0.0.1", service.base_url.port)) as slow:
            body = b'{"name": "late", "scope": "read"}'
            head = f"POST /keys HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {service.key}\r\nExpect: 100-continue\r\n"
            slow.sendall(f"{head}Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n".encode())
            assert b" 100 " in slow.recv(1000)
            service.program.process.terminate()
            until(lambda: not accepts(service.base_url.port))
            slow.sendall(body)
            assert b" 201 " in slow.recv(1000)

        assert waiting.result().status_code == 200
        assert service.program.process.wait(30) == 0
        until(lambda: all(map(gone, family)))

    with running_service("--no-worker", **settings) as service:
        assert service.call("GET", f"/jobs/{job['id']}")["state"] == "queued"

    with running_service(**settings) as service:
        until(lambda: len(trials(service, job)) > len(early))
        for process in [service.program.process, *service.program.process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    with running_service(**settings) as service:
        assert service.call("GET", f"/jobs/{job['id']}")["state"] == "running"
        assert service.predict("old", [CUSTOMER]) == before
        service.finish(job)
        assert len(service.call("GET", "/models/new/versions")["items"]) == 1
        assert len(trials(service, job)) == 8
        assert early[0] in trials(service, job)  # Down to its time taken, so it was not fitted again.


def test_api_process_is_replaced_keeps_its_counts_and_goes_with_the_supervisor():
    counted = 'fitserve_requests_total{method="GET",model="",route="/models",status="200",version=""}'
    with running_service("--no-worker") as service:
        service.call("GET", "/models")
        assert f"{counted} 1.0" in service.get("/metrics").text
        [first] = service.api_processes

        first.kill()
        until(lambda: gone(first))
        service.program.wait_until(service.is_ready)
        service.call("GET", "/models")
        assert f"{counted} 2.0" in service.get("/metrics").text

        [second] = service.api_processes
        service.program.process.kill()
        until(lambda: gone(second))


def test_connections_opened_at_once_are_spread_over_the_api_processes():
    def held(process):
        return sum(connection.status == psutil.CONN_ESTABLISHED for connection in process.net_connections())

    with running_service("--no-worker", "--api-processes=2") as service, ExitStack() as pool:
        quick, late = service.api_processes
        late.suspend()
        try:
            for _ in range(200):
                pool.enter_context(socket.create_connection(("127.0.0.1", service.base_url.port)))
            until(lambda: held(quick) >= 50)
        finally:
            late.resume()
        until(lambda: held(quick) + held(late) >= 200)

        assert held(late) >= 50


def test_other_accounts_cannot_read_what_is_stored(tmp_path):
    subprocess.run([PROGRAMS / "fitserve", "migrate"], env={}, cwd=tmp_path, umask=0o022, check=True, timeout=60)

    assert {path.stat().st_mode & 0o777 for path in tmp_path.rglob("*")} == {0o750, 0o640}


@pytest.mark.parametrize(
    ("command", "variables", "message"),
    [
        ("serve", {"FITSERVE_JOB_LEASE_SECONDS": "soon"}, "FITSERVE_JOB_LEASE_SECONDS: Input should be a valid number"),
        ("serve --port {taken}", {}, "Choose another --host or --port"),
        ("serve --port {taken} --api-processes 2", {}, "Choose another --host or --port"),
        ("serve", {"FITSERVE_DATABASE_URL": "postgresql://127.0.0.1:{taken}/x"}, "set FITSERVE_ADMIN_KEY"),
        ("serve --port {taken}", {"FITSERVE_DATABASE_URI": "x"}, "is ignored. Did you mean 'DATABASE_URL'?"),
        ("migrate", {"FITSERVE_DATABASE_URL": "db:5432"}, "must look like postgresql://"),
        ("migrate", {"FITSERVE_DATABASE_URL": "sqlite:///."}, "unable to open database file"),
        ("verify", {}, "There is no Fitserve database"),
        ("verify backup", {"FITSERVE_DATABASE_URL": "postgresql://127.0.0.1:{taken}/x"}, "no Fitserve database"),
    ],
)
def test_mistake_gets_a_sentence_and_status_1(tmp_path, command, variables, message):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as listener:
        taken = listener.getsockname()[1]
        environment = {name: value.format(taken=taken) for name, value in variables.items()}
        words = [PROGRAMS / "fitserve", *command.format(taken=taken).split()]
        result = subprocess.run(words, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=60)

    assert result.returncode == 1
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_help_loads_none_of_the_service():
    command = [PROGRAMS / "fitserve", "--help"]
    result = subprocess.run(command, env={"PYTHONPROFILEIMPORTTIME": "1"}, capture_output=True, text=True, check=True)

    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"pydantic", "numpy", "sqlalchemy", "httpx", "fastapi"}
