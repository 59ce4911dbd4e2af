"""The log loses no row unnoticed, and costs no prediction its answer."""

import threading

import pyarrow as pa
import pytest

from app.db import DatabaseDown
from app.services.operating import watching
from tests.support.api import ok
from tests.support.operating import codes, configure, inputs, monitoring, shoppers, train
from tests.support.protocols import ARROW, columns_of


def logged(api):
    return ok(api.get("/models/m/log", params={"limit": 1000}))["items"]


@pytest.mark.postgres_only
def test_rows_and_counts_wait_out_a_database_outage(api, dataset, postgres):
    train(api, dataset)
    configure(api, log=True, id_column="customer")
    rows = shoppers(150, seed=1)
    api.predict(rows[:50])

    postgres.stop("immediate")
    try:
        for part in (rows[50:100], rows[100:]):
            api.predict(part)
            for flush in (api.context.watcher.flush, api.context.watcher.windows.flush):
                with pytest.raises(DatabaseDown):
                    flush()
    finally:
        postgres.start()

    assert [item["id"] for item in logged(api)] == [row["customer"] for row in reversed(rows)]
    assert (monitoring(api)["rows"], codes(monitoring(api))) == (150, [])


@pytest.mark.sqlite_only
def test_rows_that_find_no_room_are_answered_and_counted_as_missing(api, dataset, monkeypatch):
    train(api, dataset)
    configure(api, log=True)
    rows = inputs(shoppers(120))

    with monkeypatch.context() as patch:
        patch.setattr(watching, "LOG_BYTES", 0)
        assert len(api.predict(rows)["predictions"]) == 120
    api.predict(rows[:7])

    assert len(logged(api)) == 7
    [notice] = monitoring(api)["notices"]
    assert (notice["code"], notice["message"][-4:]) == ("log_incomplete", "120.")


@pytest.mark.sqlite_only
def test_a_column_that_nothing_uses_cannot_keep_rows_out_of_the_log(api, dataset):
    train(api, dataset)
    configure(api, log=True)
    rows = inputs(shoppers(3))
    beyond_python = pa.array([2**62] * 3, pa.int64()).cast(pa.timestamp("us"))
    table, file = pa.table(columns_of(rows) | {"never": beyond_python}), pa.BufferOutputStream()
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table)

    api.predict(rows)
    ok(api.post("/predict?model=m", content=file.getvalue().to_pybytes(), headers={"Content-Type": ARROW}))

    assert len(logged(api)) == 6


@pytest.mark.postgres_only
def test_a_batch_job_waits_out_an_outage_and_logs_each_row_once(api, dataset, postgres, monkeypatch):
    train(api, dataset)
    configure(api, log=True)
    note, restart = api.context.watcher.note, threading.Timer(0.5, postgres.start)

    def note_as_the_database_goes(*seen):
        monkeypatch.undo()
        postgres.stop("immediate")
        restart.start()
        note(*seen)

    monkeypatch.setattr(api.context.watcher, "note", note_as_the_database_goes)
    job = api.run("/predict/batch", model="m", dataset=dataset)
    restart.join()

    assert (job["state"], job["attempts"], len(logged(api))) == ("succeeded", 1, 600)
