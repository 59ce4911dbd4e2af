import threading
import time

import pytest
from sklearn.metrics import log_loss, root_mean_squared_error
from sqlalchemy import func, select

from app.models import Logged
from app.services.sweeping import sweep
from tests.support.api import ok, refused
from tests.support.customers import FEATURES, customers, unlabelled
from tests.support.operating import codes, configure, inputs, monitoring, shoppers, train
from tests.support.protocols import WAYS


def logged(api, **query):
    return ok(api.get("/models/m/log", params={"limit": 1000, **query}))["items"]


def feedback(api, **body):
    return ok(api.post("/feedback", json={"model": "m", **body}))


def stored_rows(api):
    with api.context.db.read() as session:
        return session.scalar(select(func.count()).select_from(Logged))


@pytest.mark.sqlite_only
def test_nothing_is_logged_unless_asked(api, dataset):
    train(api, dataset)
    api.predict(shoppers(5), id_column="customer")

    assert logged(api) == []
    refused(api.post("/feedback", json={"model": "m", "ids": ["c0-0"], "labels": [1]}), 409, "log_off")
    refused(api.post("/models/m/log/dataset"), 409, "no_labelled_rows")
    refused(api.put("/models/m/monitoring", json={"log": True}, headers=api.key("write")), 403)


@pytest.mark.sqlite_only
def test_every_protocol_logs_the_same_row(api):
    dataset = api.upload(customers(100))
    train(api, dataset, features=FEATURES)
    configure(api, log=True, id_column="customer")
    (row,) = unlabelled(1)

    for name, way in WAYS.items():
        way(api, "m", [row | {"customer": name, "secret": "x"}])
    reply = api.post("/predict", json={"model": "m", "rows": [row, row]})

    items = logged(api)[::-1]
    assert [item["id"] for item in items] == [*WAYS, *(f"{reply.headers['X-Request-ID']}/{n}" for n in (0, 1))]
    assert [item["inputs"] for item in items] == [*(row | {"customer": name} for name in WAYS), row, row]
    assert {item["prediction"] for item in items} == {reply.json()["predictions"][0]}
    job = api.run("/predict/batch", model="m", dataset=dataset)
    assert logged(api)[0]["id"] == f"{job['id']}/99"


def test_late_labels_score_each_version_and_become_a_dataset_to_retrain_on(api, start_api):
    columns = ("customer", "visits", "age", "plan", "left")
    first = api.upload([{name: row[name] for name in columns} for row in shoppers(300)])
    for algorithm in ("logistic_regression", "naive_bayes"):
        api.train(first, "left", algorithm=algorithm, cv={"folds": 2})
    configure(api, log=True)
    ok(api.put("/models/m/traffic", json={"shadow": 2}))
    rows, other = shoppers(120, seed=1), start_api()
    replies = {2: api.predict(rows, version=2), 1: other.predict(rows, id_column="customer")}
    other.context.watcher.flush()

    joined = feedback(api, rows=[*rows[:100], {"customer": "nobody", "left": "no"}], id_column="customer")

    assert (joined["matched"], joined["unmatched_ids"]) == (100, ["nobody"])
    live = {item["version"]: (item["rows"], item["metrics"]["log_loss"]) for item in monitoring(api)["live"]}
    truth = [row["left"] for row in rows[:100]]
    assert live == {n: (100, pytest.approx(log_loss(truth, r["probabilities"][:100]))) for n, r in replies.items()}
    made = ok(api.post("/models/m/log/dataset"), 201)["id"]
    assert ok(api.get(f"/datasets/{made}/rows?limit=200"))["rows"] == [
        {n: row[n] for n in columns} for row in rows[:100]
    ]
    job = api.run("/models/m/retrain", dataset=[first, made], promote=True)
    retrained = ok(api.get("/models/m/versions/production"))
    assert (job["result"]["version"], retrained["algorithm"]) == (3, "logistic_regression")
    assert (retrained["rows"]["train"] + retrained["rows"]["test"], len(retrained["signature"])) == (400, 3)


def test_a_label_joins_the_latest_prediction_and_can_be_corrected(api, dataset):
    train(api, dataset)
    configure(api, log=True, id_column="id")
    rows = [row | {"id": 7} for row in inputs(shoppers(3))]
    odd_ids = ["007", "a\0b", "x" * 5000]

    predicted = api.predict(rows[:2])["predictions"]
    feedback(api, ids=["7"], labels=[1])
    feedback(api, ids=[7.0], labels=["1.5"])
    predicted += api.predict(rows[2:])["predictions"]
    feedback(api, dataset=api.upload("id,spend\n7,2\n"))

    assert [item["label"] for item in logged(api, id=7)] == [2, 1.5, None]
    assert monitoring(api)["live"][0]["metrics"]["rmse"] == pytest.approx(
        root_mean_squared_error([1.5, 2], predicted[1:])
    )
    api.predict([rows[0] | {"id": name} for name in odd_ids])
    assert feedback(api, ids=odd_ids, labels=[1, 2, 3])["matched"] == 3


@pytest.mark.sqlite_only
def test_bad_feedback_is_refused_whole(api, dataset):
    train(api, dataset)
    configure(api, log=True)
    api.predict([row | {"n": n} for n, row in enumerate(shoppers(2))], id_column="n")
    bad = [
        ({"ids": [0, 1], "labels": [1]}, "invalid_request"),
        ({"ids": 0, "labels": 1}, "invalid_request"),
        ({"ids": [0, None], "labels": [1, 1]}, "missing_id"),
        ({"ids": [0, [1]], "labels": [1, 1]}, "missing_id"),
        ({"ids": [0, 0], "labels": [1, 2]}, "conflicting_labels"),
        ({"ids": [0, 1], "labels": [1, "many"]}, None),
        ({"rows": [{"id": 0, "Spend": 1}]}, "absent_column"),
        ({"dataset": dataset}, "unknown_column"),
    ]

    for body, code in bad:
        refused(api.post("/feedback", json={"model": "m", **body}), 422, code)

    assert monitoring(api)["live"] == []
    assert codes(feedback(api, ids=[0, 1], labels=[1, None])) == ["unlabelled_rows"]


def test_logged_rows_expire_and_go_with_their_model(api, dataset):
    train(api, dataset)
    configure(api, log=True)
    api.predict(shoppers(1200))
    logged(api)

    sweep(api.context)
    assert stored_rows(api) == 1200
    assert configure(api, retention_days=1e-9)["log"]
    assert logged(api) == []
    sweep(api.context)
    assert stored_rows(api) == 0

    configure(api, retention_days=1)
    api.predict(shoppers(5))
    assert len(logged(api)) == 5
    ok(api.delete("/models/m"), 204)
    sweep(api.context)
    assert stored_rows(api) == 0


@pytest.mark.sqlite_only
def test_a_large_batch_is_logged_whole_while_other_writers_keep_their_turn(api, dataset):
    train(api, dataset)
    configure(api, log=True)
    api.predict(inputs(shoppers(10_000)))
    flushing, seen = threading.Thread(target=api.context.watcher.flush), set()

    flushing.start()
    while flushing.is_alive():
        with api.context.db.write() as session:
            seen.add(session.scalar(select(func.count()).select_from(Logged)))
        time.sleep(0.01)

    assert stored_rows(api) == 10_000
    assert len(seen - {0, 10_000}) >= 2
