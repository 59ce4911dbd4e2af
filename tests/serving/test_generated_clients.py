"""Clients that generators make from the OpenAPI documents."""

import os
import shutil
import subprocess
from pathlib import Path

import orjson
import pytest

from benchmarks.environments import environment
from tests.support.api import as_csv, ok
from tests.support.customers import unlabelled

CLIENTS = Path(__file__).with_name("clients")


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def generate(served, tmp_path):
    """Makes the package `generated`, and gives the Python that can run it. The generator's pins conflict with ours."""
    programs = environment("openapi-python-client", ["openapi-python-client>=0.29,<0.30"])

    def from_path(path):
        (tmp_path / "openapi.json").write_bytes(served.get(path).raise_for_status().content)
        (tmp_path / "config.yml").write_text("post_hooks: []")
        options = ["--path=openapi.json", "--config=config.yml", "--meta=none", "--output-path=generated"]
        run(programs / "openapi-python-client", "generate", *options, cwd=tmp_path)
        return programs / "python"

    return from_path


def test_python_client_of_the_service_uploads_trains_and_predicts(served, server, generate, tmp_path):
    python = generate("/openapi.json")
    (tmp_path / "table.csv").write_text(as_csv([{"x": n, "y": "high" if n > 30 else "low"} for n in range(60)]))
    script = shutil.copy(CLIENTS / "whole_service.py", tmp_path)

    with subprocess.Popen([python, script, server.url, server.key], cwd=tmp_path, stdout=subprocess.PIPE) as client:
        assert client.stdout.readline() == b"submitted\n"
        served.worker.run_once()

        assert orjson.loads(client.stdout.read()) == ["low", "high"]


def test_python_client_of_a_model_predicts(served, server, generate, tmp_path):
    python, row = generate("/models/churn/openapi.json"), unlabelled(1)[0] | {"income": None}
    script = shutil.copy(CLIENTS / "one_model.py", tmp_path)

    reply = run(python, script, server.url, server.key, orjson.dumps(row), cwd=tmp_path)

    assert orjson.loads(reply) == served.predict([row], "churn")


def test_model_document_types_each_column(served):
    schemas = ok(served.get("/models/tier/openapi.json?version=1"))["components"]["schemas"]

    types = {name: cell["type"][0] for name, cell in schemas["Row"]["properties"].items()}

    assert (types["age"], types["member"], types["plan"]) == ("number", "boolean", "string")
    assert schemas["Predictions"]["properties"]["predictions"]["items"]["type"] == ["integer"]
    assert schemas["PredictRequest"]["properties"]["version"]["default"] == "1"


@pytest.mark.skipif(not os.environ.get("CI"), reason="needs npm; CI runs it")
def test_typescript_clients_type_check(served, tmp_path):
    shutil.copytree(CLIENTS / "typescript", tmp_path, dirs_exist_ok=True)
    (tmp_path / "service.json").write_bytes(served.get("/openapi.json").content)
    (tmp_path / "churn.json").write_bytes(served.get("/models/churn/openapi.json").content)

    run("npm", "install", "--no-audit", "--no-fund", "--ignore-scripts", "--no-package-lock", cwd=tmp_path)

    assert "error" not in run("npm", "run", "check", cwd=tmp_path)
