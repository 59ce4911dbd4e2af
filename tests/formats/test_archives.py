"""What each released format stored opens, whole, and answers as it did. An archive is never made again."""

import json
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import select

from app.db import Database
from app.inference.packing import FORMAT
from app.models import Base
from app.services.backup import restore
from app.services.migrating import migrate
from app.services.verifying import verify
from app.settings import Settings
from tests.support.api import ok
from tests.support.customers import customers


@pytest.fixture(params=range(1, FORMAT + 1))
def folder(request, tmp_path):
    with tarfile.open(Path(__file__).with_name(f"format-{request.param}.tar.xz")) as archive:
        archive.extractall(tmp_path / "archive")
    return tmp_path / "archive"


@pytest.fixture
def upgraded(folder, backend, database_url, start_api, tmp_path):
    """With SQLite the archive is the data folder, migrated in place. With Postgres it is restored as a backup."""
    if backend == "postgres":
        restore(Settings(data_dir=tmp_path / "data", database_url=database_url), folder)
        return start_api()
    with closing(Database(url := f"sqlite:///{folder}/fitserve.db")) as database:
        migrate(database)
    return start_api(data_dir=folder, database_url=url)


def assert_holds(found, expected, place):
    """A later release may add fields."""
    if isinstance(expected, dict):
        for name, part in expected.items():
            assert_holds(found[name], part, f"{place}: {name}")
    elif isinstance(expected, list):
        for item, part in zip(found, expected, strict=True):
            assert_holds(item, part, place)
    else:
        assert found == (pytest.approx(expected, rel=1e-5, abs=1e-9) if type(expected) is float else expected), place


def test_every_record_and_file_opens_and_every_call_gets_its_reply(upgraded, folder):
    for call in json.loads((folder / "calls.json").read_text()):
        assert_holds(ok(upgraded.request(**call["request"])), call["reply"], str(call["request"])[:100])

    assert {verdict.error for verdict in verify(upgraded.context)} == {None}
    with upgraded.context.db.read() as session:
        filled = {name for name, table in Base.metadata.tables.items() if session.execute(select(table)).all()}
    assert {"logged", "windows", "job_tallies"} <= filled


@pytest.mark.sqlite_only
def test_stored_versions_can_be_reported_on_and_renewed(upgraded):
    dataset = upgraded.upload(customers(60, seed=2))

    for model in ("m", "auto.left", "lightgbm.regression", "several", "crf"):
        assert ok(upgraded.get(f"/models/{model}/versions/1/report"))["metrics"]
    for path in ("/models/m/retrain", "/models/m/update"):
        assert upgraded.run(path, dataset=dataset)["state"] == "succeeded"
