"""Bodies that other libraries wrote for one data frame. They are kept as files, since the libraries' pins conflict."""

from pathlib import Path

import pytest

from tests.support.api import ok
from tests.support.customers import FEATURES

RECORDED = Path(__file__).with_name("recorded")
ROWS = [
    dict(zip(FEATURES, cells, strict=True))
    for cells in (
        [30, None, "gold", "01", True, "2021-03-04", "größe refund"],
        [61, 20.5, "NA", 2, False, "2022-01-01", "great"],
    )
]


@pytest.mark.parametrize("name", ["mlserver-1.7-pandas-codec", "mlflow-3.19-client", "mlflow-3.19-serving-example"])
def test_recorded_request_gets_the_answers_of_predict(served, name):
    path = "/v2/models/spend/infer" if name.startswith("mlserver") else "/mlflow/spend/invocations"

    reply = ok(served.post(path, content=(RECORDED / f"{name}.json").read_bytes()))

    assert (reply.get("predictions") or reply["outputs"][0]["data"]) == served.predict(ROWS, "spend")["predictions"]
    assert "notices" not in reply.get("parameters", reply)
