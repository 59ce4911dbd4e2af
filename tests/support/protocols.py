"""The same rows through every format and protocol. Each way gives the predictions, and probabilities if it has them."""

import io
import struct
from functools import partial

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from tests.support.api import as_csv, ok

CSV, PARQUET, ARROW = "text/csv", "application/vnd.apache.parquet", "application/vnd.apache.arrow.stream"
READERS = {
    CSV: pyarrow.csv.read_csv,
    PARQUET: pyarrow.parquet.read_table,
    ARROW: lambda file: pa.ipc.open_stream(file).read_all(),
}


def columns_of(rows):
    return {name: [row[name] for row in rows] for name in rows[0]}


def as_file(rows, media_type):
    if media_type == CSV:
        return as_csv(rows).encode()
    table, file = pa.table(columns_of(rows)), io.BytesIO()
    with (pyarrow.parquet.ParquetWriter if media_type == PARQUET else pa.ipc.new_stream)(file, table.schema) as writer:
        writer.write_table(table)
    return file.getvalue()


def table_in(reply):
    assert reply.status_code == 200, reply.text
    return READERS[reply.headers["content-type"].partition(";")[0]](pa.BufferReader(reply.content))


def by_rows(api, model, rows):
    reply = api.predict(rows, model)
    return reply["predictions"], reply.get("probabilities")


def by_columns(api, model, rows):
    reply = ok(api.post("/predict", json={"model": model, "columns": columns_of(rows)}))
    return reply["predictions"], reply.get("probabilities")


def by_file(media_type, api, model, rows):
    headers = {"Content-Type": media_type, "Accept": media_type}
    table = table_in(api.post(f"/predict?model={model}", content=as_file(rows, media_type), headers=headers))
    predictions, *probabilities = table.to_pydict().values()
    return predictions, [list(row) for row in zip(*probabilities, strict=True)] or None


def by_oip(binary, api, model, rows):
    inputs, blobs = [], []
    for name, cells in columns_of(rows).items():
        is_text = any(isinstance(cell, str) for cell in cells)
        tensor = {"name": name, "shape": [len(cells)], "datatype": "BYTES" if is_text else "FP64"}
        if binary and is_text:
            blobs.append(b"".join(struct.pack("<I", len(b)) + b for b in ((cell or "").encode() for cell in cells)))
        elif binary:
            blobs.append(np.array(cells, "<f8").tobytes())
        inputs.append(tensor | ({"parameters": {"binary_data_size": len(blobs[-1])}} if binary else {"data": cells}))
    header = orjson.dumps({"inputs": inputs})
    headers = {"Inference-Header-Content-Length": str(len(header))} if binary else {}
    reply = ok(api.post(f"/v2/models/{model}/infer", content=header + b"".join(blobs), headers=headers))
    predict, *proba = reply["outputs"]
    return predict["data"], np.reshape(proba[0]["data"], proba[0]["shape"]).tolist() if proba else None


def by_mlflow(layout, api, model, rows):
    split = {"columns": list(rows[0]), "data": [[row[name] for name in rows[0]] for row in rows]}
    data = {"dataframe_split": split, "inputs": columns_of(rows)}.get(layout, rows)
    return ok(api.post(f"/mlflow/{model}/invocations", json={layout: data}))["predictions"], None


WAYS = {
    "rows": by_rows,
    "columns": by_columns,
    **{media_type: partial(by_file, media_type) for media_type in READERS},
    "v2": partial(by_oip, False),
    "v2 binary": partial(by_oip, True),
    **{name: partial(by_mlflow, name) for name in ("dataframe_split", "dataframe_records", "instances", "inputs")},
}
