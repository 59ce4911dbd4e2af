import gzip
import json
import resource
import signal
from contextlib import contextmanager

import anyio
import numpy as np
import pandas as pd
import pytest
from scipy.stats.contingency import association

from tests.support.api import ADMIN_KEY, ok, refused

PLANS = "tenure,plan,since,left\n5,basic,2026-03-04,yes\n,gold,2026-03-05,no\n10,basic,,no\n"


def send(api, content=PLANS, filename="plans.csv", headers=None, **options):
    return api.post("/datasets", files={"file": (filename, content)}, data=options, headers=headers)


def leftovers(api):
    root = api.context.settings.data_dir
    return [path for area in ("datasets", "scratch") for path in (root / area).rglob("*")]


def test_upload_is_summarised_listed_shown_and_deleted(api):
    reply = send(api, gzip.compress(PLANS.encode()), "plans.csv.gz")
    dataset = ok(reply, 201)
    tenure, plan, since, left = dataset["columns"]

    assert (dataset["name"], dataset["rows"], dataset["notices"]) == ("plans", 3, [])
    assert tenure.items() >= {"type": "number", "missing": 1, "distinct": 2, "mean": 7.5, "min": 5, "max": 10}.items()
    assert plan["top"] == [{"value": "basic", "count": 2}, {"value": "gold", "count": 1}]
    assert (since["type"], since["min"], left["type"]) == ("datetime", "2026-03-04", "boolean")
    assert ok(api.get(reply.headers["location"])) == dataset
    assert ok(api.get("/datasets")) == {"items": [dataset], "next": None}
    assert ok(api.get(f"/datasets/{dataset['id']}/rows?offset=1&limit=1")) == {
        "rows": [{"tenure": None, "plan": "gold", "since": "2026-03-05", "left": "no"}]
    }
    assert ok(api.get(f"/datasets/{dataset['id']}/rows?offset=99")) == {"rows": []}

    ok(api.delete(f"/datasets/{dataset['id']}"), 204)

    refused(api.get(f"/datasets/{dataset['id']}/rows"), 404, "dataset_not_found")
    assert leftovers(api) == []


def test_repeated_upload_makes_one_dataset(api):
    key = {"Idempotency-Key": "once"}
    first = ok(send(api, headers=key), 201)

    assert ok(send(api, headers=key), 201) == first
    refused(send(api, PLANS + "1,gold,,no\n", headers=key), 422, "idempotency_key_reused")
    assert len(ok(api.get("/datasets"))["items"]) == 1


def test_dataset_of_an_unfinished_job_is_kept(api):
    dataset = api.upload([{"x": n, "y": n % 2} for n in range(40)])
    job = api.submit("/train", dataset=dataset, target="y", model="m", algorithm="baseline")

    refused(api.delete(f"/datasets/{dataset}"), 409, "dataset_in_use")
    api.post(f"/jobs/{job['id']}/cancel")
    ok(api.delete(f"/datasets/{dataset}"), 204)


@pytest.mark.sqlite_only
def test_raw_body_takes_its_options_from_the_query(api):
    options = {"name": "n", "date_format": "%d/%m/%Y", "decimal": ",", "types": json.dumps({"zip": "category"})}
    dataset = ok(api.post("/datasets", content="day;pay;zip\n04/03/2026;1.500;12\n", params=options), 201)

    assert [column["type"] for column in dataset["columns"]] == ["datetime", "number", "category"]
    assert ok(api.get(f"/datasets/{dataset['id']}/rows"))["rows"] == [{"day": "2026-03-04", "pay": 1500, "zip": 12}]


@pytest.mark.sqlite_only
def test_like_settles_what_a_small_file_cannot(api):
    march = api.upload("day,code\n25/03/2026,007\n04/03/2026,12\n")
    april = "day,code\n01/04/2026,12\n"

    assert refused(send(api, april), 422, "ambiguous_date")["errors"][0]["column"] == "day"
    assert ok(api.get(f"/datasets/{api.upload(april, like=march)}/rows"))["rows"] == [
        {"day": "2026-04-01", "code": "12"}
    ]


@pytest.mark.sqlite_only
def test_bad_uploads_say_why_and_leave_nothing(start_api):
    api = start_api(max_upload_mb=1, max_rows=3)

    assert refused(send(api, "a,b\n1,2\n3,4,5\n"), 422, "ragged_row")["errors"][0]["line"] == 3
    assert "FITSERVE_MAX_ROWS" in refused(send(api, PLANS + "1,gold,,no\n"), 422)["detail"]
    assert "FITSERVE_MAX_UPLOAD_MB" in refused(send(api, "a\n" * 2**20), 413)["detail"]
    assert "'plan'" in refused(send(api, types='{"Plan": "text"}'), 422, "unknown_column")["detail"]
    refused(api.post("/datasets", content=iter([b"a\n" * 2**20])), 413)
    refused(api.post("/datasets"), 422, "empty_file")
    refused(api.post("/datasets", files={"table": ("t.csv", PLANS)}), 422)
    refused(api.post("/datasets?separator=,", content=PLANS), 422)
    refused(send(api, like="ds_none"), 404)
    for option in ("types", "delimiter", "encoding", "decimal", "date_format", "header_row", "separator"):
        assert refused(send(api, **{option: "nonsense"}), 422)["errors"][0]["field"] == option
    assert leftovers(api) == []
    assert ok(api.get("/datasets"))["items"] == []


@pytest.mark.sqlite_only
def test_form_without_its_end_is_refused(api):
    body = f'--b\r\nContent-Disposition: form-data; name="file"; filename="t.csv"\r\n\r\n{PLANS}'
    reply = api.post("/datasets", content=body, headers={"Content-Type": "multipart/form-data; boundary=b"})

    assert reply.status_code in (400, 422)
    assert leftovers(api) == []


@pytest.mark.sqlite_only
def test_interrupted_upload_leaves_nothing(api):
    messages = iter([{"type": "http.request", "body": PLANS.encode(), "more_body": True}, {"type": "http.disconnect"}])
    headers = [(b"authorization", f"Bearer {ADMIN_KEY}".encode())]
    scope = {"type": "http", "method": "POST", "path": "/datasets", "query_string": b"", "headers": headers}
    sent = []

    async def receive():
        return next(messages)

    async def record(message):
        sent.append(message)

    anyio.run(api.app, scope, receive, record)

    assert sent[0]["status"] == 400
    assert leftovers(api) == []
    assert ok(api.get("/datasets"))["items"] == []


@contextmanager
def files_limited_to(size):
    """Writes past this size fail as they do on a full disk."""
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.sqlite_only
def test_full_disk_leaves_nothing_and_harms_nothing(api):
    kept = api.upload(PLANS)
    before, large = leftovers(api), "a,b\n" + "1,2\n" * 2**23

    with files_limited_to(2**24):
        replies = [send(api, large), api.post("/datasets", content=large)]

    for reply in replies:
        refused(reply, 503, "storage_unavailable")
    assert leftovers(api) == before
    assert len(ok(api.get(f"/datasets/{kept}/rows"))["rows"]) == 3


@pytest.mark.sqlite_only
def test_names_stay_text(api):
    names = ["<script>", "=cmd()", "two\nlines", "model_config", "größe"]
    dataset = ok(send(api, json.dumps([dict.fromkeys(names, 1)]), "../../x.json"), 201)

    assert [column["name"] for column in dataset["columns"]] == names
    assert {path.name for path in leftovers(api)} == {dataset["id"], "table.parquet"}


@pytest.mark.sqlite_only
def test_profile_agrees_with_pandas(api):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(1e9, 1, 300), "plan": random.choice(["a", "b", "c"], 300), "same": 0.1})
    frame["y"] = (frame.x - 1e9 + (frame.plan == "a")).mask(frame.index < 30)
    frame["left"] = frame.y > 1
    url = f"/datasets/{api.upload(frame.to_csv(index=False))}/profile"

    by_number, by_class = ok(api.get(url, params={"target": "y"})), ok(api.get(url, params={"target": "left"}))

    x, plan = by_number["columns"][:2]
    means = frame.groupby("plan").y.mean()
    assert x["histogram"]["counts"] == np.histogram(frame.x, 20)[0].tolist()
    assert plan["against_target"]["means"] == pytest.approx(means[plan["histogram"]["values"]].tolist())
    assert by_number["correlations"]["columns"] == ["x", "same", "y", "left"]
    assert by_number["correlations"]["matrix"][0][1:3] == [None, pytest.approx(frame.x.corr(frame.y))]
    assert by_class["classes"] == [False, True]
    cramers_v = association(pd.crosstab(frame.plan, frame.left))
    assert by_class["columns"][1]["against_target"]["strength"] == pytest.approx(cramers_v)
    refused(api.get(url, params={"target": "z"}), 422, "unknown_column")
