import pytest

from app.tables.table import ROW_GROUP
from tests.support.api import as_csv, refused
from tests.support.customers import unlabelled
from tests.support.protocols import table_in

ROWS = [{"id": f"c{number}"} | row for number, row in enumerate(unlabelled(40))]


@pytest.mark.parametrize("format", ["csv", "parquet", "arrow"])
def test_output_has_the_kept_columns_and_the_answers_of_predict(served, format):
    rows = [*ROWS, ROWS[0] | {"plan": "tin"}]
    expected = served.predict(rows, "churn", threshold=0.7)

    job = served.run(
        "/predict/batch",
        model="churn",
        dataset=served.upload(rows),
        id_column="id",
        keep=["plan"],
        format=format,
        threshold=0.7,
    )

    assert job["result"] == {"model": "churn", "version": 1, "rows": 41}
    assert job["notices"] == expected["notices"]
    assert table_in(served.get(job["output"])).to_pydict() == {
        "id": [row["id"] for row in rows],
        "plan": [row["plan"] for row in rows],
        "prediction": expected["predictions"],
        "probability_no": [no for no, _ in expected["probabilities"]],
        "probability_yes": [yes for _, yes in expected["probabilities"]],
    }


def test_what_is_known_to_be_wrong_is_refused_before_there_is_a_job(served):
    def submit(rows, **options):
        return served.post("/predict/batch", json={"model": "spend", "dataset": served.upload(rows), **options})

    refused(submit([{"age": 3}]), 422, "absent_column")
    refused(submit(ROWS, keep=["ID"]), 422, "unknown_column")
    refused(submit(ROWS, threshold=0.5), 422, "threshold_not_applicable")
    refused(submit([ROWS[0] | {"prediction": 1}], keep=["prediction"]), 422, "column_name_taken")


def test_many_parts_keep_their_order_and_count_rows_from_the_start(served):
    count = ROW_GROUP + 50
    text = as_csv([{"id": number, "age": number % 70} for number in range(count)])
    options = {"model": "spend", "allow_absent": True, "keep": ["id"], "format": "parquet"}
    expected = served.predict([{"age": age} for age in range(70)], "spend", allow_absent=True)["predictions"]

    output = table_in(served.get(served.run("/predict/batch", dataset=served.upload(text), **options)["output"]))
    failed = served.run(
        "/predict/batch", dataset=served.upload(text + "x,1e39\n", types='{"age": "category"}'), **options
    )

    assert list(map(int, output["id"].to_pylist())) == list(range(count))
    assert output["prediction"].to_pylist() == [expected[number % 70] for number in range(count)]
    assert failed["state"] == "failed"
    assert f"Row {count} of column 'age'" in failed["error"]["message"]


def test_job_scores_the_version_that_its_alias_meant_at_submission(served):
    dataset = served.upload([{"x": n % 13, "y": n % 13 + n / 70} for n in range(50)])
    for _ in range(2):
        served.train(dataset, "y", "moving", algorithm="ridge", cv={"method": "none"})
    job = served.submit("/predict/batch", model="moving", dataset=dataset)

    served.put("/models/moving/aliases/production", json={"version": 2}).raise_for_status()
    served.worker.run_once()

    assert served.job(job["id"])["result"]["version"] == 1
