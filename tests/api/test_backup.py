import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.cli.sample import CUSTOMER, sample
from app.errors import Conflict, Damaged, Invalid
from app.services.backup import back_up, restore
from app.settings import Settings
from tests.support.api import ok


def start_restored(start_api, backup, folder):
    restore(Settings(data_dir=folder), backup)
    return start_api(data_dir=folder, database_url=None)


def test_restored_service_has_the_same_records_keys_and_answers(api, start_api, tmp_path):
    dataset = api.upload(sample(300))
    api.train(dataset, "left", algorithm="logistic_regression")
    ok(api.post("/evaluate", json={"model": "m", "dataset": dataset}))
    key = api.key("read")
    unfinished = api.submit("/train", dataset=dataset, target="left", model="m", algorithm="baseline")

    back_up(api.context.settings, tmp_path / "backup")
    restored = start_restored(start_api, tmp_path / "backup", tmp_path / "restored")

    for path in ("/datasets", f"/datasets/{dataset}/rows", "/models", "/models/m/versions", "/evaluations"):
        assert ok(restored.get(path, headers=key)) == ok(api.get(path))
    assert restored.predict([CUSTOMER]) == api.predict([CUSTOMER])
    assert restored.worker.run_once()
    assert restored.job(unfinished["id"])["result"]["version"] == 2


def test_backup_is_whole_while_datasets_come_and_go(api, start_api, tmp_path):
    datasets = [api.upload("x\n1\n2\n") for _ in range(8)]
    done = threading.Event()

    def churn():
        while not done.is_set():
            ok(api.delete(f"/datasets/{datasets.pop(0)}"), 204)
            datasets.append(api.upload("x\n1\n2\n"))

    with ThreadPoolExecutor() as pool:
        churning = pool.submit(churn)
        try:
            back_up(api.context.settings, tmp_path / "backup")
        finally:
            done.set()
        churning.result()

    restored = start_restored(start_api, tmp_path / "backup", tmp_path / "restored")
    kept = [item["id"] for item in ok(restored.get("/datasets"))["items"]]
    assert len(kept) in (7, 8)
    assert all(ok(restored.get(f"/datasets/{dataset}/rows"))["rows"] == [{"x": 1}, {"x": 2}] for dataset in kept)


@pytest.mark.sqlite_only
def test_nothing_is_overwritten(api, tmp_path):
    api.upload("x\n1\n2\n")
    settings = api.context.settings
    back_up(settings, tmp_path / "backup")
    (other := tmp_path / "other/datasets/ds_1").mkdir(parents=True)
    (other / "table.parquet").touch()

    with pytest.raises(Conflict, match="not an empty folder"):
        back_up(settings, tmp_path / "backup")
    with pytest.raises(Conflict, match="already holds records"):
        restore(settings, tmp_path / "backup")
    with pytest.raises(Conflict, match="another installation"):
        restore(Settings(data_dir=tmp_path / "other"), tmp_path / "backup")


@pytest.mark.sqlite_only
def test_file_that_the_store_has_lost_is_named(api, tmp_path):
    dataset = api.upload("x\n1\n2\n")
    api.context.storage.delete(f"datasets/{dataset}")

    with pytest.raises(Damaged, match=dataset):
        back_up(api.context.settings, tmp_path / "backup")


def test_wrong_folders_are_refused(tmp_path):
    with pytest.raises(Invalid, match="no database"):
        back_up(Settings(data_dir=tmp_path / "typo"), tmp_path / "backup")
    with pytest.raises(Invalid, match="not a finished backup"):
        restore(Settings(data_dir=tmp_path / "new"), tmp_path)
    assert list(tmp_path.iterdir()) == []
