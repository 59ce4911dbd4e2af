import csv
import io
import struct

import numpy as np
import orjson
import pytest
from PIL import Image
from sklearn.linear_model import LogisticRegression

from app.cli.score import score
from app.limits import Limits
from tests.support.api import ADMIN_KEY, ok, refused
from tests.support.media import as_base64, bars
from tests.tables.support import as_zip
from tests.web.conftest import Visitor

FILES, NEW = bars(40), dict(sorted(bars(4, seed=1).items()))
ROWS = [{"image": as_base64(file)} for file in NEW.values()]
LABELS = ["flat", "flat", "upright", "upright"]
ZIP = {"Content-Type": "application/zip"}


@pytest.fixture(scope="module")
def dataset(service):
    dataset = service.upload(as_zip(FILES | {"unlabelled/1.png": NEW["flat/000.png"]}))
    recipe = {"split": {"test_size": 0}, "cv": {"method": "none"}, "params": {"tol": 1e-8}}
    service.train(dataset, "label", algorithm="logistic_regression", **recipe)
    return dataset


def matrix(files):
    return np.array([np.ravel(Image.open(io.BytesIO(file))) for file in files.values()], float)


def test_the_features_are_the_pixels_on_one_scale(service, dataset):
    fitted = matrix(FILES)
    mean, spread = fitted.mean(axis=0), np.sqrt(fitted.var(axis=0).mean())
    model = LogisticRegression(tol=1e-8).fit((fitted - mean) / spread, [path.split("/")[0] for path in FILES])

    answer = service.predict(ROWS)

    assert ok(service.get("/models/m/versions/1"))["signature"] == [{"name": "image", "type": "image"}]
    assert np.allclose(answer["probabilities"], model.predict_proba((matrix(NEW) - mean) / spread), atol=1e-4)


def test_the_report_lists_no_effect_curves(service, dataset):
    plots = ok(service.get("/models/m/versions/1/report"))["plots"]

    assert {"importance", "effects"} & set(plots) == {"importance"}


def test_every_way_in_gives_one_answer(service, dataset, tmp_path):
    expected = service.predict(ROWS)["probabilities"]
    (tmp_path / "m.zip").write_bytes(service.get("/models/m/versions/1/export").content)
    (tmp_path / "new.zip").write_bytes(content := as_zip(NEW))

    zipped = ok(service.post("/predict?model=m&id_column=file", content=content, headers=ZIP))
    alone = ok(service.post("/predict?model=m", content=NEW["flat/000.png"], headers={"Content-Type": "image/png"}))
    job = service.run("/predict/batch", model="m", dataset=service.upload(content))
    score(tmp_path / "m.zip", tmp_path / "new.zip", tmp_path / "out.csv", [], {}, Limits())

    assert (zipped["probabilities"], zipped["ids"], zipped["notices"]) == (expected, list(NEW), [])
    assert alone["probabilities"] == expected[:1]
    for text in (service.get(job["output"]).text, (tmp_path / "out.csv").read_text()):
        assert [float(row["probability_flat"]) for row in csv.DictReader(io.StringIO(text))] == [p for p, _ in expected]
    assert ok(service.post("/mlflow/m/invocations", json={"dataframe_records": ROWS}))["predictions"] == LABELS
    assert ok(service.post("/evaluate?model=m", content=content, headers=ZIP))["metrics"]["accuracy"] == 1


def test_a_binary_tensor_holds_the_files_themselves(service, dataset):
    blob = b"".join(struct.pack("<I", len(file)) + file for file in NEW.values())
    tensor = {"name": "image", "datatype": "BYTES", "shape": [4], "parameters": {"binary_data_size": len(blob)}}
    head = orjson.dumps({"inputs": [tensor]})

    reply = service.post(
        "/v2/models/m/infer", content=head + blob, headers={"Inference-Header-Content-Length": str(len(head))}
    )

    assert ok(reply)["outputs"][0]["data"] == LABELS


@pytest.mark.parametrize("cell", ["cat.png", "aGVsbG8=", 5, ROWS[0]["image"][:80]], ids=range(4))
def test_a_bad_cell_is_told_by_its_row(service, dataset, cell):
    problem = refused(service.post("/predict", json={"model": "m", "rows": [ROWS[0], {"image": cell}]}), 422)

    assert (problem["errors"][0]["row"], problem["errors"][0]["column"]) == (1, "image")


def test_a_missing_image_is_scored_as_the_mean_one(service, dataset):
    assert service.predict([{"image": None}])["probabilities"][0] == pytest.approx([0.5, 0.5], abs=0.05)


def test_the_regions_that_tell_the_labels_apart_explain_most(service, dataset):
    asked = {"model": "m", "rows": ROWS[:1], "methods": ["contributions", "similar"], "label": "flat"}

    [why] = ok(service.post("/explain", json=asked))["explanations"]

    regions, bar = np.array(why["regions"]["image"]), np.zeros((8, 8), bool)
    bar[3:5] = True
    assert regions[bar ^ bar.T].min() > np.abs(regions[bar == bar.T]).max()
    nearest = why["similar"]["neighbours"][0]
    assert [nearest["outcome"]] == service.predict([nearest["row"]])["predictions"] == ["flat"]


def test_what_cannot_apply_is_refused(service, dataset):
    for method in ("rule", "surrogate", "counterfactual", "what_if"):
        refused(service.post("/explain", json={"model": "m", "rows": ROWS, "methods": [method]}), 422, "not_for_images")
    refused(service.post("/evaluate", json={"model": "m", "dataset": dataset, "slices": ["image"]}), 422)
    refused(service.post("/train", json={"model": "x", "dataset": dataset, "target": "image"}), 422, "bad_target")
    refused(service.post("/predict", json={"model": "m", "rows": ROWS * 13}), 413)


def test_the_console_shows_images_and_takes_one(service, dataset):
    visitor = Visitor(service)
    visitor.sign_in(ADMIN_KEY)

    assert visitor.get(f"/ui/datasets/{dataset}").text.count('src="data:image/png;base64,') == 10
    assert 'type="file"' in visitor.get("/ui/models/m/try").text
    answer = visitor.post("/ui/models/m/versions/1/try", json={"cells": [f"data:image/png;base64,{ROWS[2]['image']}"]})
    assert '<p class="big">upright</p>' in answer.text
    assert "Regions of image" in answer.text
