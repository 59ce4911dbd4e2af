import gzip
import json

import orjson
import pytest

from tests.support.api import ok, refused
from tests.support.customers import FEATURES, customers, unlabelled
from tests.support.protocols import ARROW, CSV, PARQUET, as_file, table_in

ROW = unlabelled(1)[0]


def post(api, model="churn", **body):
    return api.post("/predict", json={"model": model, **body})


def test_classifier_gives_labels_and_probabilities_and_has_learnt(served):
    rows = customers(200, seed=5)

    reply = served.predict(rows, "churn")

    assert list(reply) == ["model", "version", "predictions", "classes", "probabilities", "notices"]
    assert (reply["model"], reply["version"], reply["classes"], reply["notices"]) == ("churn", 1, ["no", "yes"], [])
    assert reply["predictions"] == ["yes" if yes > 0.5 else "no" for _, yes in reply["probabilities"]]
    assert sum(label == row["left"] for label, row in zip(reply["predictions"], rows, strict=True)) > 140


def test_regressor_gives_values_alone(served):
    assert list(served.predict([ROW], "spend")) == ["model", "version", "predictions", "notices"]


@pytest.mark.parametrize("model", ["churn", "tier", "spend"])
@pytest.mark.parametrize("body", [{"rows": []}, {"columns": {name: [] for name in FEATURES}}])
def test_no_rows_give_no_predictions(served, model, body):
    assert ok(post(served, model, **body))["predictions"] == []


def test_threshold_moves_the_labels_and_not_the_probabilities(served):
    rows = unlabelled(50)

    usual, strict = served.predict(rows, "churn"), served.predict(rows, "churn", threshold=0.8)

    assert strict["probabilities"] == usual["probabilities"]
    assert strict["predictions"] == ["yes" if yes > 0.8 else "no" for _, yes in usual["probabilities"]]
    assert strict["predictions"] != usual["predictions"]
    refused(post(served, "tier", rows=rows, threshold=0.8), 422, "threshold_not_applicable")


def test_absent_column_is_refused_with_its_near_match_unless_allowed(served):
    row = {"Income" if name == "income" else name: cell for name, cell in ROW.items()}

    problem = refused(post(served, rows=[ROW, row]), 422, "absent_column")

    assert "'Income'" in problem["detail"]
    assert [(fault["row"], fault["column"]) for fault in problem["errors"]] == [(1, "income")]
    assert served.predict([row], "tier", allow_absent=True) == served.predict([ROW | {"income": None}], "tier")


def test_unseen_categories_share_one_bucket_and_get_a_notice(served):
    reply = served.predict([ROW | {"plan": "tin"}, ROW | {"plan": "lead"}], "tier")

    assert reply["probabilities"][0] == reply["probabilities"][1]
    assert [(notice["code"], notice["columns"]) for notice in reply["notices"]] == [("unseen_category", ["plan"])]


@pytest.mark.parametrize(
    ("column", "same", "other"),
    [
        ("zone", [1, 1.0, "1"], "01"),
        ("member", [False, "false", "no", "0", 0], True),
        ("age", [30, 30.0, "30"], 31),
        ("joined", ["2021-03-04T12:00:00+01:00", "2021-03-04T13:00:00+02:00"], "2022-03-04"),
    ],
)
def test_spellings_of_one_value_give_one_answer(served, column, same, other):
    first, *rest, last = served.predict([ROW | {column: cell} for cell in (*same, other)], "tier")["probabilities"]

    assert rest == [first] * len(rest)
    assert last != first


@pytest.mark.parametrize("others", [0, 40])
@pytest.mark.parametrize(
    ("column", "cell"),
    [
        *(("age", cell) for cell in (1e39, True, [1], "abc", "Infinity")),
        ("member", "maybe"),
        ("plan", {}),
        ("note", []),
    ],
)
def test_bad_cell_is_refused_with_its_place(served, column, cell, others):
    problem = refused(post(served, rows=[*[ROW] * others, ROW | {column: cell}]), 422, "bad_cell")

    assert [(fault["row"], fault["column"]) for fault in problem["errors"]] == [(others, column)]


@pytest.mark.parametrize("padding", [0, 600_000])
@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        ('{"model": "churn", "rows": [{"age": NaN}]}', 400, "invalid_json"),
        ('{"model": "churn", "rows": [{"age": Infinity}]}', 400, "invalid_json"),
        ("", 400, "invalid_json"),
        ("[]", 422, "invalid_request"),
        ('{"model": "churn"}', 422, "invalid_request"),
        ('{"model": "churn", "rows": [], "columns": {}}', 422, "invalid_request"),
        ('{"model": "churn", "rows": [], "verison": 2}', 422, "invalid_request"),
        ('{"model": "churn", "rows": {"age": 1}}', 422, "invalid_request"),
        ('{"model": "churn", "rows": [[1]]}', 422, "invalid_request"),
        ('{"model": "churn", "columns": {"age": 1}}', 422, "invalid_request"),
        ('{"model": "churn", "columns": {"age": [1], "plan": []}}', 422, "uneven_columns"),
        ('{"model": "other", "rows": []}', 404, "model_not_found"),
        ('{"model": "churn", "version": 9, "rows": []}', 404, "version_not_found"),
    ],
)
def test_bad_request_is_refused_at_any_size(served, body, status, code, padding):
    refused(served.post("/predict", content=body + " " * padding), status, code)


@pytest.mark.parametrize("copies", [1, 5000])
def test_only_the_bodys_own_model_field_names_the_model(served, copies):
    """The two ends of a large body are searched for a guess, which a column called `model` must not mislead."""
    columns = {"model": ["spend"] * copies} | {name: [cell] * copies for name, cell in ROW.items()}
    body = orjson.dumps({"columns": columns}).removesuffix(b"}") + b', "mod\\u0065l": "tier"}'
    twice = b'{"model": "spend", ' + body[1:]

    for content in (body, twice):
        assert ok(served.post("/predict", content=content))["model"] == "tier"
        refused(served.post("/predict", content=content, headers=served.key("predict", models=["spend"])), 403)


def test_query_may_name_the_model_of_a_json_body_but_not_contradict_it(served):
    assert ok(served.post("/predict?model=tier&version=1", json={"rows": [ROW]}))["model"] == "tier"
    refused(served.post("/predict?model=tier", json={"model": "churn", "rows": [ROW]}), 422)


def test_ids_are_echoed_as_they_were_sent(served):
    ids = ["007", 9007199254740993, None, "=cmd()"]
    rows = [ROW | {"id": cell} for cell in ids]

    assert served.predict(rows, "churn", id_column="id")["ids"] == ids
    as_csv = served.post("/predict", json={"model": "spend", "rows": rows, "id_column": "id"}, headers={"Accept": CSV})
    assert [line.split(",")[0] for line in as_csv.text.splitlines()] == [
        '"id"',
        '"007"',
        '"9007199254740993"',
        "",
        '"\'=cmd()"',
    ]
    refused(post(served, rows=[*rows, ROW], id_column="id"), 422, "absent_column")
    refused(post(served, rows=[ROW | {"id": [1]}], id_column="id"), 422)


@pytest.mark.parametrize("media_type", [CSV, PARQUET, ARROW])
def test_file_reply_names_its_columns_and_carries_version_and_notices(served, media_type):
    body = as_file([ROW | {"plan": "tin", "id": "a7"}], media_type)
    headers = {"Content-Type": media_type, "Accept": f"application/json;q=0.5, {media_type}"}

    reply = served.post("/predict?model=churn&id_column=id", content=body, headers=headers)

    assert table_in(reply).column_names == ["id", "prediction", "probability_no", "probability_yes"]
    assert reply.headers["Fitserve-Version"] == "1"
    assert json.loads(reply.headers["Fitserve-Notices"])[0]["columns"] == ["plan"]
    as_json = served.post("/predict?model=churn&id_column=id", content=body, headers={"Content-Type": media_type})
    assert ok(as_json)["ids"] == ["a7"]
    refused(served.post("/predict", content=body, headers=headers), 422, "invalid_request")


@pytest.mark.parametrize("media_type", [PARQUET, ARROW])
def test_file_that_is_cut_short_is_refused(served, media_type):
    body = as_file(unlabelled(50), media_type)[:-300]

    assert served.post("/predict?model=churn", content=body, headers={"Content-Type": media_type}).is_client_error


def test_limits_refuse_what_a_small_body_can_stand_for(serve, served):
    with serve(max_request_rows=100_000, max_request_mb=1) as api:
        refused(post(api, rows=[{}] * 100_001, allow_absent=True), 413, "too_many_rows")
        refused(post(api, rows=[{}] * 50_000, allow_absent=True), 413, "too_many_rows")
        packed = gzip.compress(as_file([ROW] * 20_000, CSV))
        refused(api.post("/predict?model=churn", content=packed, headers={"Content-Type": CSV}), 413)


def test_key_for_predicting_sees_the_signatures_of_its_own_models(served):
    key = served.key("predict", models=["churn"])

    signature = ok(served.get("/models/churn/signature", headers=key))

    assert [column["name"] for column in signature["signature"]] == FEATURES
    assert (signature["classes"], signature["positive_label"]) == (["no", "yes"], "yes")
    for path in ("/models/tier/signature", "/models/tier/openapi.json", "/v2/models/tier", "/mlflow/tier/ping"):
        assert served.get(path, headers=key).status_code == 403
