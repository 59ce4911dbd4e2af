"""What training made of a table is what serving makes of a row."""

import pytest

from tests.support.api import ok
from tests.support.protocols import WAYS

QUICK = {"cv": {"method": "none"}, "split": {"test_size": 0.2}}


def train(api, model, rows, algorithm="logistic_regression", **recipe):
    return api.train(api.upload(rows), "y", model, algorithm=algorithm, **QUICK, **recipe)


@pytest.mark.parametrize("labels", [(False, True), (-1, 1), ("01", "02"), ("no", "yes"), ("None", "Mild"), (0.5, 2)])
def test_labels_come_back_with_their_own_value_and_type(served, labels):
    rows = [
        {"x": n % 2 + n / 500, "y": str(labels[n % 2]).replace("True", "true").replace("False", "false")}
        for n in range(60)
    ]
    model = f"labels{labels[0]}"
    train(served, model, rows, task="classification")

    predictions = served.predict([{"x": 0.0}, {"x": 1.0}], model)["predictions"]

    assert [(label, type(label)) for label in predictions] == [(label, type(label)) for label in labels]
    for name in WAYS.keys() - {"text/csv"}:
        assert WAYS[name](served, model, [{"x": 0.0}, {"x": 1.0}])[0] == list(labels), name


def test_awkward_column_names_work_and_are_kept(served):
    names = ["size [cm]", "a b", "a_b", "größe", "model_config", 'say "x",\ny']
    rows = [
        {name: (n * (at + 3)) % 11 + n % 2 * 20 for at, name in enumerate(names)} | {"y": n % 2 > 0} for n in range(80)
    ]
    version = train(served, "names", rows, "random_forest", features=names)

    assert [column["name"] for column in version["signature"]] == names
    assert list(ok(served.get("/models/names/openapi.json"))["components"]["schemas"]["Row"]["properties"]) == names
    for name, way in WAYS.items():
        assert way(served, "names", rows)[0] == [row["y"] for row in rows], name


@pytest.mark.parametrize("algorithm", ["lightgbm", "hist_gradient_boosting"])
def test_numbers_that_float32_cannot_tell_apart_stay_apart(served, algorithm):
    rows = [{"x": 16777216 + n % 2, "y": n % 2} for n in range(200)]
    train(served, algorithm, rows, algorithm)

    assert served.predict([{"x": 16777216}, {"x": 16777217}], algorithm)["predictions"] == [0, 1]


@pytest.mark.parametrize("algorithm", ["baseline", "linear_regression", "ridge", "random_forest", "lightgbm"])
def test_null_works_where_training_had_none(served, algorithm):
    rows = [
        {"x": n % 17, "kind": "ab"[n % 2], "day": f"2020-01-{n % 28 + 1:02}", "y": n % 17 + n / 99} for n in range(80)
    ]
    train(served, f"null-{algorithm}", rows, algorithm)

    (value,) = served.predict([dict.fromkeys(rows[0])], f"null-{algorithm}")["predictions"]

    assert 0 <= value <= 17


def test_date_alone_is_read_in_the_order_that_training_showed(served):
    rows = [{"day": f"{n % 28 + 1:02}/{3 + n % 2:02}/2026", "y": ["March", "April"][n % 2]} for n in range(100)]
    train(served, "dates", rows, "random_forest")

    for name, way in WAYS.items():
        assert way(served, "dates", [{"day": "04/03/2026"}]) == way(served, "dates", [{"day": "2026-03-04"}]), name
    assert served.predict([{"day": "04/03/2026"}], "dates")["predictions"] == ["March"]


def test_prediction_that_overflows_is_refused_and_not_sent_as_null(served):
    train(served, "counts", [{"x": n / 20, "y": 1.3 ** (n / 10)} for n in range(100)], "poisson")

    reply = served.post("/predict", json={"model": "counts", "rows": [{"x": 1}, {"x": 1e20}]})

    assert ok(reply, 422)["errors"][0]["row"] == 1
