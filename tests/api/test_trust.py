"""What clients send stays data."""

import csv
import io
import json
import logging
import pickle
import re
from xml.etree import ElementTree

import pytest
from prometheus_client.parser import text_string_to_metric_families

from app.services.logs import JsonFormatter
from tests.support.api import ok
from tests.support.protocols import ARROW, CSV, PARQUET

pytestmark = pytest.mark.sqlite_only

NAMES = ["<script>alert(1)</script>", "=cmd()", 'two\r\nSet-Cookie: a="b"']


class Marker:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_pickle_is_refused_by_every_route_that_takes_a_file(api, quick, tmp_path):
    api.train(**quick)
    content = pickle.dumps(Marker(tmp_path / "unpickled"))
    paths = ("/datasets", "/predict?model=m", "/explain?model=m", "/mlflow/m/invocations", "/v2/models/m/infer")

    replies = [api.post("/datasets", files={"file": ("data.csv", content)})] + [
        api.post(path, content=content, headers={"Content-Type": kind})
        for path in paths
        for kind in (CSV, PARQUET, ARROW, "application/octet-stream")
    ]

    assert {reply.status_code // 100 for reply in replies} == {4}
    assert not (tmp_path / "unpickled").exists()


def test_stored_files_are_named_by_our_ids_alone(api, quick, tmp_path):
    content = "visits,spend\n" + "".join(f"{n},{2.5 * n}\n" for n in range(30))
    dataset = ok(api.post("/datasets", files={"file": ("../x", content)}, data={"name": "../../x"}), 201)["id"]
    api.train(**quick | {"dataset": dataset, "model": "x..y"})
    assert api.run("/predict/batch", model="x..y", dataset=dataset)["state"] == "succeeded"

    assert [path for path in tmp_path.rglob("*") if re.match(r"x\b", path.name)] == []


def test_no_route_takes_a_path_or_a_url(api):
    document, taken, pending = ok(api.get("/openapi.json")), set(), []
    for operation in (operation for path in document["paths"].values() for operation in path.values()):
        taken |= {parameter["name"] for parameter in operation.get("parameters", ())}
        pending.append(operation.get("requestBody"))
    schemas = document["components"]["schemas"]
    while pending:
        if isinstance(part := pending.pop(), dict):
            taken |= set(part.get("properties", ()))
            pending += [*part.values(), schemas.pop(str(part.get("$ref")).rpartition("/")[2], None)]
        elif isinstance(part, list):
            pending += part

    assert {"dataset", "test_size", "cursor"} <= taken
    assert [name for name in taken if re.search(r"(?i)(^|_)(path|url|uri|folder|dir|filename|host)(_|$)", name)] == []


def test_odd_columns_and_labels_stay_text_wherever_they_are_shown(api, caplog):
    caplog.set_level(logging.INFO, "app")
    caplog.handler.setFormatter(JsonFormatter())
    rows = [{name: n * (3 + at) % 17 for at, name in enumerate(NAMES)} | {"y": NAMES[n % 3]} for n in range(60)]
    dataset = api.upload(json.dumps(rows), name=NAMES[2])
    api.train(dataset, "y", algorithm="decision_tree", cv={"folds": 2})
    api.predict(rows)
    job = api.run("/predict/batch", model="m", dataset=dataset, keep=NAMES)
    api.get("/models/m/versions/1/effects", params={"column": f"{NAMES[2]}?"})
    api.context.watcher.flush()

    downloads = [api.get(job["output"]), api.get("/models/m/versions/1/predictions", headers={"Accept": CSV})]
    plot, metrics = api.get("/models/m/versions/1/plots/importance.svg"), api.get("/metrics")

    for reply in downloads:
        cells = {cell for line in csv.reader(io.StringIO(reply.text, newline="")) for cell in line}
        assert {NAMES[0], "'=cmd()", NAMES[2]} <= cells
        assert "=cmd()" not in cells
        assert "set-cookie" not in str(reply.headers).lower()
    drawing = ElementTree.fromstring(plot.content)
    assert NAMES[0] in set(drawing.itertext())
    assert not [part for part in drawing.iter() if part.tag.endswith("script")]
    samples = [
        item for family in text_string_to_metric_families(metrics.text.replace("\r", "")) for item in family.samples
    ]
    assert {item.labels["column"] for item in samples if item.name == "fitserve_drifted"} == {
        name.replace("\r", "") for name in NAMES
    }
    assert all(type(json.loads(line)) is dict for line in caplog.text.splitlines())
