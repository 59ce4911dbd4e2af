import pytest

from tests.support.api import as_csv, ok
from tests.support.customers import unlabelled

ROWS = unlabelled(5)
LISTS = [list(row.values()) for row in ROWS]
PATH = "/mlflow/spend/invocations"


@pytest.mark.parametrize(
    "request_",
    [
        {"json": {"instances": LISTS}},
        {"json": {"inputs": LISTS, "params": {}}},
        {"json": {"inputs": ROWS}},
        {"json": {"dataframe_split": {"data": LISTS, "index": list(range(5))}}},
        {"content": as_csv(ROWS), "headers": {"Content-Type": "application/csv"}},
        {"content": as_csv(ROWS), "headers": {"Content-Type": "text/csv; charset=utf-8"}},
    ],
)
def test_every_layout_gives_the_answers_of_predict(served, request_):
    assert ok(served.post(PATH, **request_)) == {"predictions": served.predict(ROWS, "spend")["predictions"]}


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"inputs": ROWS, "instances": ROWS},
        {"inputs": [[1, 2]]},
        {"inputs": [LISTS[0], [1]]},
        {"inputs": "text"},
        {"dataframe_records": LISTS},
        {"dataframe_split": {"columns": 3, "data": LISTS}},
        {"dataframe_split": {"columns": ["age"]}},
        {"inputs": ROWS, "params": {"temperature": 1}},
    ],
)
def test_error_has_the_protocols_shape(served, body):
    error = ok(served.post(PATH, json=body), 400)

    assert (list(error), error["error_code"]) == (["error_code", "message"], "BAD_REQUEST")


def test_health_routes_answer_for_a_model_that_exists(served):
    for name in ("ping", "health", "version"):
        assert served.get(f"/mlflow/spend/{name}").status_code == 200
        assert ok(served.get(f"/mlflow/other/{name}"), 404)["error_code"] == "RESOURCE_DOES_NOT_EXIST"
