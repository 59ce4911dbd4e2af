"""From one machine with SQLite to Postgres, a bucket and a Dask cluster."""

import subprocess
from contextlib import ExitStack

import pytest
import s3fs

from app.cli.sample import CUSTOMER, sample
from benchmarks.service import PROGRAMS, as_variables, running_service
from tests.support.bucket import s3_server
from tests.support.cluster import DaskCluster

SEARCH = {"algorithm": "lightgbm", "search": {"strategy": "grid", "space": {"num_leaves": [4, 8, 16]}}}


@pytest.fixture
def bucket(need, tmp_path_factory, monkeypatch):
    need("weed")
    with s3_server(tmp_path_factory.mktemp("s3")) as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        s3fs.S3FileSystem(skip_instance_cache=True).mkdir("models")
        yield "s3://models/fitserve"


def fitserve(*words, **settings):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in as_variables(settings).items():
            patch.setenv(name, value)
        return subprocess.run([PROGRAMS / "fitserve", *words], check=True, stdout=subprocess.PIPE, text=True).stdout


def searched(service, dataset):
    job = service.train(dataset, "left", "churn", **SEARCH)
    trials = service.call("GET", f"/jobs/{job['id']}/trials")["items"]
    return {trial["params"]["num_leaves"]: (trial["mean"], trial["folds"]) for trial in trials}


def test_restored_service_predicts_and_searches_as_it_did_on_one_machine(tmp_path, postgres, bucket):
    with running_service(folder=tmp_path / "small") as service:
        dataset = service.upload(sample(1000))
        local_trials = searched(service, dataset)
        before = service.predict("churn", [CUSTOMER])
        fitserve("backup", tmp_path / "backup", data_dir=service.data_dir)

    large = {"database_url": postgres.new_database(), "storage_url": bucket}
    assert "1 datasets, 1 versions" in fitserve("restore", tmp_path / "backup", data_dir=tmp_path / "none", **large)

    with ExitStack() as stack:
        dask = stack.enter_context(DaskCluster(tmp_path))
        dask.start_scheduler()
        dask.start_worker()
        dask.start_worker()
        service = stack.enter_context(running_service(**large, **dask.settings))

        assert service.predict("churn", [CUSTOMER]) == before
        assert len(local_trials) == 3
        assert searched(service, dataset) == local_trials
        assert service.predict("churn", [CUSTOMER], version=2)["probabilities"] == before["probabilities"]

    fitserve("backup", tmp_path / "second", data_dir=tmp_path / "none", **large)
    assert "Versions that pass: 2." in fitserve("verify", data_dir=tmp_path / "second")
