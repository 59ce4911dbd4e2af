"""The compose file's own commands and settings, run as processes on loopback."""

import json
import os
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from benchmarks.service import accepts, free_port, start

ROOT = Path(__file__).parents[2]
SECRETS = {"POSTGRES_PASSWORD": "p@ss/word", "FITSERVE_ADMIN_KEY": "key-for-this-test"}


@pytest.fixture
def compose(need):
    need("docker-compose")

    def compose(**variables):
        command = ["docker-compose", "--env-file", os.devnull, "--profile", "dask", "config", "--format", "json"]
        environment = {"PATH": os.environ["PATH"], **variables}
        return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)

    return compose


@pytest.mark.parametrize("absent", SECRETS)
def test_there_is_no_built_in_secret(compose, absent):
    result = compose(**{name: value for name, value in SECRETS.items() if name != absent})

    assert result.returncode != 0
    assert absent in result.stderr


def test_only_the_api_is_published_and_only_on_loopback(compose):
    services = json.loads(compose(**SECRETS).stdout)["services"]

    published = [(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", [])]
    assert published == [("api", "127.0.0.1")]


def test_services_train_and_predict_together(compose, postgres, tmp_path):
    services = json.loads(compose(**SECRETS, FITSERVE_DASK_SCHEDULER="tcp://dask-scheduler:8786").stdout)["services"]
    user = services["postgres"]["environment"]["POSTGRES_USER"]
    postgres.execute(f"CREATE USER {user}")
    postgres.execute(f"CREATE DATABASE {user} OWNER {user}")
    api_port, dask_port = free_port(), free_port()
    moved = {"postgres:5432": f"127.0.0.1:{postgres.port}", "8000": api_port, "8786": dask_port}
    moved |= dict.fromkeys(["0.0.0.0", "dask-scheduler"], "127.0.0.1")

    def on_loopback(word):
        return re.sub("|".join(map(re.escape, moved)), lambda match: str(moved[match[0]]), word)

    def up(name, *more):
        variables = {key: on_loopback(value) for key, value in services[name].get("environment", {}).items()}
        variables["FITSERVE_DATA_DIR"] = str(tmp_path / "volume")
        program = start([*map(on_loopback, services[name]["command"]), *more], tmp_path / name, variables)
        stack.callback(program.stop)
        return program

    with ExitStack() as stack:
        scheduler = up("dask-scheduler")
        worker = up("worker")  # Before the migration, for which it must wait.
        assert up("migrate").process.wait(60) == 0
        scheduler.wait_until(lambda: accepts(dask_port))
        api = up("api")
        up("dask-worker", "--host", "127.0.0.1")

        subprocess.run([ROOT / ".ci/smoke", f"http://127.0.0.1:{api_port}"], env=os.environ | SECRETS, check=True)

        check = json.loads(re.search(r"HEALTHCHECK.*?CMD (\[.*?\])\n", (ROOT / "Dockerfile").read_text(), re.DOTALL)[1])
        assert start([on_loopback(word) for word in check], tmp_path / "health").process.wait(30) == 0
    assert (api.process.returncode, worker.process.returncode) == (0, 0)
