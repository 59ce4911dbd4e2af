"""Sweeping, retention and verifying."""

import os
import time
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
from sqlalchemy import update

from app.errors import NotFound
from app.models import Dataset, Job, Version
from app.models.base import now
from app.services.context import Context
from app.services.sweeping import sweep
from app.services.verifying import verify
from app.settings import Settings
from tests.support.api import ok, refused


def files(api):
    return {key for area in ("datasets", "versions", "jobs", "scratch") for key in api.context.storage.listing(area)}


def age_files(api, days):
    for path in api.context.settings.data_dir.rglob("*"):
        os.utime(path, (time.time() - days * 86400,) * 2)


def age_jobs(api, days):
    with api.context.db.write() as session:
        session.execute(update(Job).values(ended_at=now() - timedelta(days)))


def test_only_old_files_of_ours_with_no_record_are_swept(api, quick):
    version = api.train(**quick)
    batch = api.run("/predict/batch", model="m", dataset=quick["dataset"])
    storage = api.context.storage
    storage.write("datasets/mine/notes.txt", b"Not Fitserve's.")
    kept = files(api)
    for key in (
        f"versions/{Version.new_id()}/bundle.zip",
        f"versions/{version['id']}/report.1234.partial",
        f"jobs/{batch['id']}/output-0.csv",
        "scratch/abc/matrix",
    ):
        storage.write(key, b"left over")
    age_files(api, 2)
    storage.write(uploading := f"datasets/{Dataset.new_id()}/table.parquet", b"Its record is on the way.")

    sweep(api.context)

    assert files(api) == kept | {uploading}


@pytest.mark.sqlite_only
def test_a_store_is_not_swept_by_another_database(api, start_api, shop, tmp_path):
    sweep(api.context)
    age_files(api, 2)

    sweep(start_api(database_url=f"sqlite:///{tmp_path}/empty.db").context)

    ok(api.get(f"/datasets/{shop}/rows"))


def test_outputs_and_then_jobs_expire_while_versions_stay(api, quick):
    api.train(**quick)
    batch = api.run("/predict/batch", model="m", dataset=quick["dataset"])
    assert api.get(batch["output"]).status_code == 200

    age_jobs(api, 8)
    sweep(api.context)
    refused(api.get(batch["output"]), 404, "output_expired")
    assert api.context.storage.listing("jobs") == {}

    age_jobs(api, 91)
    waiting = api.submit("/train", **quick)
    sweep(api.context)
    assert [job["id"] for job in ok(api.get("/jobs"))["items"]] == [waiting["id"]]
    assert api.predict([{"visits": 1}])["version"] == 1


@pytest.mark.sqlite_only
def test_verify_names_damaged_versions_and_writes_nothing(api, quick, tmp_path):
    versions = [api.train(**quick | {"model": model}) for model in ("cut", "gone", "whole")]
    cut, gone, _ = (Path(api.context.storage.url, "versions", item["id"], "bundle.zip") for item in versions)
    cut.write_bytes(cut.read_bytes()[:-200])
    gone.unlink()

    def stored():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.suffix in (".db", ".zip")}

    before = stored()
    verdicts = [(item.model, item.error and item.error.code) for item in verify(api.context)]

    assert verdicts == [("cut", "damaged_bundle"), ("gone", "missing_file"), ("whole", None)]
    assert stored() == before
    refused(api.post("/predict", json={"model": "cut", "rows": [{"visits": 1}]}), 500, "damaged_bundle")
    assert api.predict([{"visits": 1}], "whole")["version"] == 1


def test_verify_makes_no_database_where_there_is_none(tmp_path):
    with closing(Context(Settings(data_dir=tmp_path / "typo"))) as context, pytest.raises(NotFound):
        list(verify(context))

    assert list(tmp_path.iterdir()) == []
