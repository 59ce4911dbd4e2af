"""The client commands, against a real server."""

import csv
import io
import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from app.cli.commands import commands
from app.cli.remote.server import is_loopback
from benchmarks.service import PROGRAMS, free_port, running_service

HOSTILE = "size \x1b[2J[bold]"
TABLE = f"{HOSTILE},kind,price\n" + "".join(f"{n * 7 % 50},{'ab'[n % 2]},{n * 7 % 50 * 2 + n % 2}\n" for n in range(50))
LINEAR = ["--target", "price", "--algorithm", "linear_regression"]


@pytest.fixture(scope="module")
def server():
    with running_service() as service:
        (service.data_dir / "admin.key").write_text(service.key)
        yield service


@pytest.fixture(scope="module")
def houses(tmp_path_factory):
    (path := tmp_path_factory.mktemp("cli") / "My houses.csv").write_text(TABLE)
    return str(path)


@pytest.fixture(scope="module")
def fitserve(server):
    def run(*words, stdin=None, status=0, **variables):
        result = CliRunner().invoke(commands, words, stdin, {"FITSERVE_DATA_DIR": str(server.data_dir), **variables})
        assert result.exit_code == status, (result.output, result.exception)
        return result

    return run


@pytest.fixture(scope="module")
def trained(fitserve, houses):
    return fitserve("train", houses, *LINEAR)


def test_train_finds_the_local_server_and_prints_scores_and_the_next_command(trained, houses):
    assert "My-houses version 1 [production]" in trained.stdout
    assert ["test", "cv", "train", "baseline"] in [line.split() for line in trained.stdout.splitlines()]
    assert trained.stdout.endswith(f"Next: fitserve predict My-houses '{houses}'\n")


def test_predict_works_in_a_pipe(server, trained):
    command = [PROGRAMS / "fitserve", "predict", "My-houses", "--id-column", "kind"]
    rows = f"kind,{HOSTILE}\na,10\nb,10\n"

    done = subprocess.run(
        command, input=rows, env={"FITSERVE_DATA_DIR": server.data_dir}, capture_output=True, text=True, check=True
    )

    predicted = {row["kind"]: float(row["prediction"]) for row in csv.DictReader(io.StringIO(done.stdout))}
    assert predicted == pytest.approx({"a": 20, "b": 21})


def test_tune_from_standard_input_then_promote_and_compare(fitserve, trained, houses):
    options = ["-t", "price", "-a", "ridge", "-m", "My-houses", "--space", "alpha=0.001,1000", "--set", "cv.folds=3"]

    version = json.loads(fitserve("tune", "-", *options, "--json", stdin=TABLE).stdout)
    compared = fitserve("evaluate", "My-houses", houses, "--against", "2", "--slice", "kind").stdout
    fitserve("promote", "My-houses", "2", "--alias", "trial")

    assert (version["version"], version["params"], version["recipe"]["cv"]) == (2, {"alpha": 0.001}, {"folds": 3})
    assert "verdict" in compared
    assert "new rows" in compared
    assert "production=1, trial=2" in fitserve("models").stdout
    assert "ridge" in fitserve("models", "versions", "My-houses").stdout
    assert {job["state"] for job in json.loads(fitserve("jobs", "--json").stdout)} == {"succeeded"}


def test_names_cannot_steer_the_terminal(fitserve, trained, houses):
    explained = fitserve("explain", "My-houses", stdin=f"kind,{HOSTILE}\na,10\n").stdout
    uploaded = fitserve("datasets", "upload", houses).stdout

    for output in (explained, uploaded):
        assert r"size \x1b[2J[bold]" in output
        assert "\x1b" not in output


def test_a_key_is_made_used_and_revoked(fitserve, trained, houses):
    key = json.loads(fitserve("keys", "create", "shop", "--days", "1", "--json").stdout)

    fitserve("predict", "My-houses", houses, FITSERVE_API_KEY=key["key"])
    fitserve("jobs", FITSERVE_API_KEY=key["key"], status=4)
    fitserve("keys", "revoke", key["id"])
    fitserve("predict", "My-houses", houses, FITSERVE_API_KEY=key["key"], status=4)


def test_deleting_asks_first(fitserve, houses):
    dataset = json.loads(fitserve("datasets", "upload", houses, "--json").stdout)["id"]

    fitserve("datasets", "delete", dataset, stdin="n\n", status=1)
    fitserve("datasets", "show", dataset)
    fitserve("datasets", "delete", dataset, "--yes")
    fitserve("datasets", "show", dataset, status=1)


def test_errors_are_one_line_with_a_status_for_their_kind(fitserve, houses):
    wrong = fitserve("train", houses, "--target", "Price", status=1)
    absent = fitserve("predict", "My-houses", "nowhere.csv", status=2)
    away = fitserve("models", "--url", f"http://127.0.0.1:{free_port()}", status=3)

    assert wrong.stderr.splitlines()[-1] == "Error: The dataset has no column 'Price'. Did you mean 'price'?"
    assert [len(result.stderr.splitlines()) for result in (absent, away)] == [1, 1]


def test_only_a_loopback_address_is_given_the_local_key():
    assert all(map(is_loopback, ["http://127.0.0.1:8000", "http://localhost", "https://[::1]:1"]))
    assert not any(map(is_loopback, ["http://a.invalid", "http://127.0.0.1.invalid", "http://localhost@a.invalid"]))


def test_help_loads_no_heavy_library():
    code = "import sys, app.cli.commands; print(*{'httpx', 'numpy', 'pydantic', 'sqlalchemy'} & set(sys.modules))"

    assert not subprocess.check_output([sys.executable, "-c", code]).strip()


def test_explore_prints_its_findings_as_plain_text_and_saves_them(fitserve, server, houses):
    done = fitserve("explore", houses, "kmeans", "--set", "k=2", "--set", "against=kind", "--save")

    assert done.stdout.splitlines()[0].split() == ["k", "inertia", "silhouette", "adjusted_rand"]
    assert "size \\x1b[2J[bold] is high" in done.stdout
    saved = done.stderr.split()[-1].rstrip(".")
    assert server.call("GET", f"/datasets/{saved}")["columns"][-1]["name"] == "cluster"
