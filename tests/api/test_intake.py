"""Files and limits, alike on every route that takes rows."""

import gzip
import json
from itertools import product

import pyarrow as pa
import pytest

from tests.support.api import as_csv, ok, refused
from tests.support.customers import customers
from tests.tables.support import as_arrow, as_ods, as_parquet, as_xls, as_xlsx, as_zip

pytestmark = pytest.mark.sqlite_only

NAMES = ["age", "income", "zone", "member", "joined", "left"]
ROWS = [{name: row[name] for name in NAMES} for row in customers(40)]
GRID = [NAMES, *(list(row.values()) for row in ROWS)]
CSV, TABLE = as_csv(ROWS), pa.Table.from_pylist(ROWS)
RECIPE = {"algorithm": "logistic_regression", "cv": {"method": "none"}}
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def test_every_format_is_predicted_and_evaluated_alike(api):
    api.train(api.upload(ROWS), "left", **RECIPE)
    expected = api.predict(ROWS)["probabilities"]
    metrics = ok(api.post("/evaluate", json={"model": "m", "rows": ROWS}))["metrics"]
    attributes = "".join(f"@attribute {name} string\n" for name in NAMES)
    files = [
        ("text/csv", CSV.replace(",", ";").replace(".", ",").encode("utf-16"), {"decimal": ","}),
        ("text/tab-separated-values", CSV.replace(",", "\t"), {}),
        (XLSX, as_xlsx(other=GRID[:5], data=[["Title"], *GRID]), {"sheet": "data", "header_row": 2}),
        ("application/vnd.ms-excel", as_xls(GRID), {}),
        ("application/vnd.oasis.opendocument.spreadsheet", as_ods(GRID), {}),
        ("application/vnd.apache.parquet", as_parquet(TABLE), {}),
        ("application/vnd.apache.arrow.file", as_arrow(TABLE, pa.ipc.new_file), {}),
        ("application/octet-stream", json.dumps(ROWS), {}),
        ("application/x-ndjson", "\n".join(map(json.dumps, ROWS)), {}),
        ("text/x-arff", f"@relation r\n{attributes}@data\n" + CSV.partition("\n")[2].replace(",,", ",?,"), {}),
        ("application/gzip", gzip.compress(CSV.encode()), {}),
        ("application/zip", as_zip({"rows.csv": CSV}), {}),
    ]
    for media_type, content, options in files:
        request = {"content": content, "headers": {"Content-Type": media_type}, "params": {"model": "m", **options}}

        assert ok(api.post("/predict", **request))["probabilities"] == expected, media_type
        assert ok(api.post("/evaluate", **request))["metrics"] == metrics, media_type


def test_each_limit_refuses_before_a_job_exists_and_names_its_setting(start_api):
    api = start_api(max_classes=3, max_candidates=3, max_request_rows=3, max_json_depth=5, max_queued_jobs=1)
    job = {"dataset": api.upload(ROWS), "target": "left", "model": "m", **RECIPE}
    api.train(job["dataset"], "left", **RECIPE)
    deep = [[[[[[1]]]]]]
    file = {"content": CSV, "headers": {"Content-Type": "text/csv"}, "params": {"model": "m"}}
    search = {"cv": {"folds": 2}, "search": {"strategy": "grid", "space": {"C": [1, 2, 3, 4]}}}
    requests = [
        ("CLASSES", 422, "/train", {"json": job | {"target": "zone"}}),
        ("CANDIDATES", 422, "/tune", {"json": job | search}),
        ("JSON_DEPTH", 400, "/train", {"json": job | {"params": {"C": deep}}}),
        ("JSON_DEPTH", 422, "/datasets", {"content": json.dumps([{"a": deep}])}),
        *(("REQUEST_ROWS", None, path, file) for path in ("/predict", "/evaluate", "/explain")),
        *(("REQUEST_ROWS", None, path, {"json": {"model": "m", "rows": ROWS}}) for path in ("/predict", "/evaluate")),
    ]
    for limit, status, path, request in requests:
        problem = refused(api.post(path, **request), status or 413)
        assert f"FITSERVE_MAX_{limit}" in problem["detail"], path

    for depth, path in product((1000, 100_000), ("/predict", "/evaluate", "/explain", "/mlflow/m/invocations")):
        rows = json.dumps([ROWS[0] | {"age": "here", "zone": "here"}]).replace('"here"', "[" * depth + "]" * depth)
        start = '"dataframe_records"' if "mlflow" in path else '"model": "m", "rows"'
        assert api.post(path, content=f"{{{start}: {rows}}}").status_code in (400, 422), (depth, path)

    api.submit("/train", **job)
    assert "FITSERVE_MAX_QUEUED_JOBS" in refused(api.post("/train", json=job), 429)["detail"]
