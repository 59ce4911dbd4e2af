"""The Open Inference Protocol, by hand and through Triton's own client."""

import numpy as np
import orjson
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException

from tests.support.api import ADMIN_KEY, bearer, ok
from tests.support.customers import FEATURES, unlabelled
from tests.support.protocols import columns_of

ROWS = unlabelled(12)
KEY = bearer(ADMIN_KEY)
DTYPES = {"BYTES": object, "FP64": np.float64, "BOOL": bool}


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(server.url.removeprefix("http://")) as client:
        yield client


def test_triton_client_reads_health_and_metadata(client):
    metadata = client.get_model_metadata("tier", "1", headers=KEY)

    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("tier", headers=KEY)
    assert not client.is_model_ready("tier", "7", headers=KEY)
    assert client.get_server_metadata(KEY)["extensions"] == ["binary_tensor_data"]
    assert (metadata["versions"], [tensor["name"] for tensor in metadata["inputs"]]) == (["1"], FEATURES)
    assert [(tensor["datatype"], tensor["shape"]) for tensor in metadata["outputs"]] == [
        ("INT64", [-1, 1]),
        ("FP64", [-1, 3]),
    ]
    with pytest.raises(InferenceServerException, match="There is no model 'other'"):
        client.get_model_metadata("other", headers=KEY)


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("model", ["churn", "tier", "spend"])
def test_triton_client_gets_the_answers_of_predict(served, client, model, binary):
    expected, inputs = served.predict(ROWS, model), []
    metadata = client.get_model_metadata(model, headers=KEY)
    for tensor, cells in zip(metadata["inputs"], columns_of(ROWS).values(), strict=True):
        inputs.append(triton.InferInput(tensor["name"], [len(ROWS), 1], tensor["datatype"]))
        inputs[-1].set_data_from_numpy(np.array(cells, DTYPES[tensor["datatype"]])[:, None], binary)
    outputs = None if binary else [triton.InferRequestedOutput(tensor["name"], False) for tensor in metadata["outputs"]]

    result = client.infer(model, inputs, "1", outputs, request_id="r-1", headers=dict(KEY))  # It adds to them.

    labels = [label.decode() if isinstance(label, bytes) else label for label in result.as_numpy("predict")[:, 0]]
    assert labels == expected["predictions"]
    assert result.get_response()["id"] == "r-1"
    if model != "spend":
        assert result.as_numpy("predict_proba").tolist() == expected["probabilities"]


@pytest.mark.parametrize("nested", [True, False])
def test_one_tensor_holds_all_columns_in_signature_order(served, nested):
    data = np.array([list(row.values()) for row in ROWS], object)
    tensor = {
        "name": "x",
        "shape": data.shape,
        "datatype": "BYTES",
        "data": (data if nested else data.ravel()).tolist(),
    }

    reply = ok(served.post("/v2/models/spend/infer", json={"inputs": [tensor]}))

    assert reply["outputs"][0]["data"] == served.predict(ROWS, "spend")["predictions"]


AGE = {"name": "age", "shape": [2], "datatype": "FP64"}


@pytest.mark.parametrize(
    ("request_", "binary", "words"),
    [
        ({"inputs": [AGE | {"data": [1]}]}, b"", "has 1 values"),
        ({"inputs": [AGE]}, b"", "needs a list"),
        ({"inputs": [AGE | {"data": [1, 2]}] * 2}, b"", "given twice"),
        ({"inputs": [AGE | {"data": [1, 2], "shape": [1, 2]}]}, b"", "all 7 in order"),
        ({"inputs": [AGE | {"data": [[1], [2, 3]], "shape": [2, 1]}]}, b"", "another length"),
        ({"inputs": [AGE | {"data": [1, 2], "datatype": "FLOAT"}]}, b"", "datatype"),
        ({"inputs": [AGE | {"data": [1, float("inf")]}], "outputs": [{"name": "y"}]}, b"", "no output 'y'"),
        ({"inputs": [AGE | {"parameters": {"binary_data_size": 16}}]}, bytes(9), "has 9 bytes"),
        ({"inputs": [AGE | {"parameters": {"binary_data_size": 16}}]}, bytes(17), "tensors end at"),
        ({"inputs": [AGE | {"datatype": "BYTES", "parameters": {"binary_data_size": 5}}]}, b"\x09\0\0\0a", "texts"),
        ({"inputs": [AGE | {"datatype": "BYTES", "parameters": {"binary_data_size": 5}}]}, b"\x01\0\0\0\xff", "UTF-8"),
    ],
)
def test_error_has_the_protocols_shape(served, request_, binary, words):
    header = orjson.dumps(request_ | {"parameters": {"allow_absent": True}})
    headers = {"Inference-Header-Content-Length": str(len(header))}

    reply = served.post("/v2/models/churn/infer", content=header + binary, headers=headers)

    assert reply.headers["content-type"] == "application/json"
    assert list(ok(reply, 400)) == ["error"]
    assert words in reply.json()["error"]
