"""The same rows as each interface takes them, and the labels in its reply."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import httpx
import numpy as np
import orjson
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from app.tables.writing import MEDIA_TYPES, Format, to_bytes
from benchmarks.serving.cases import Row
from benchmarks.serving.load import Call


@dataclass(frozen=True)
class Interface:
    call: Callable[[str, list[Row]], Call]
    labels: Callable[[httpx.Response], list[Any]] = lambda reply: reply.json()["predictions"]


def columns_of(rows: list[Row]) -> dict[str, list[Any]]:
    return {name: [row[name] for row in rows] for name in rows[0]}


def oip_call(model: str, rows: list[Row]) -> Call:
    """As MLServer's codec for data frames writes it."""
    inputs = [
        {**_tensor(name, cells), "data": cells, "parameters": {"content_type": "str" if _is_text(cells) else "np"}}
        for name, cells in columns_of(rows).items()
    ]
    return Call(f"/v2/models/{model}/infer", orjson.dumps({"parameters": {"content_type": "pd"}, "inputs": inputs}))


def split_body(rows: list[Row]) -> bytes:
    return orjson.dumps({"dataframe_split": {"columns": list(rows[0]), "data": [list(row.values()) for row in rows]}})


def _is_text(cells: list[Any]) -> bool:
    return any(isinstance(cell, str) for cell in cells)


def _tensor(name: str, cells: list[Any]) -> dict[str, Any]:
    return {"name": name, "shape": [len(cells), 1], "datatype": "BYTES" if _is_text(cells) else "FP64"}


def _binary_oip_call(model: str, rows: list[Row]) -> Call:
    inputs, blobs = [], []
    for name, cells in columns_of(rows).items():
        if _is_text(cells):
            blobs.append(b"".join(struct.pack("<I", len(text)) + text for text in ((c or "").encode() for c in cells)))
        else:
            blobs.append(np.array(cells, "<f8").tobytes())
        inputs.append({**_tensor(name, cells), "parameters": {"binary_data_size": len(blobs[-1])}})
    header = orjson.dumps({"inputs": inputs})
    return Call(
        f"/v2/models/{model}/infer", header + b"".join(blobs), {"Inference-Header-Content-Length": str(len(header))}
    )


def _file(format: Format, read: Callable[[pa.BufferReader], pa.Table]) -> Interface:
    headers = {"Content-Type": MEDIA_TYPES[format], "Accept": MEDIA_TYPES[format]}
    return Interface(
        lambda model, rows: Call(f"/predict?model={model}", to_bytes(pa.table(columns_of(rows)), format), headers),
        lambda reply: read(pa.BufferReader(reply.content))["prediction"].to_pylist(),
    )


OIP = Interface(oip_call, lambda reply: reply.json()["outputs"][0]["data"])
INTERFACES = {
    "JSON rows": Interface(lambda model, rows: Call("/predict", orjson.dumps({"model": model, "rows": rows}))),
    "JSON columns": Interface(
        lambda model, rows: Call("/predict", orjson.dumps({"model": model, "columns": columns_of(rows)}))
    ),
    "Arrow": _file("arrow", lambda file: pa.ipc.open_stream(file).read_all()),
    "Parquet": _file("parquet", pyarrow.parquet.read_table),
    "CSV": _file("csv", pyarrow.csv.read_csv),
    "V2 JSON": OIP,
    "V2 binary": Interface(_binary_oip_call, OIP.labels),
    "MLflow protocol": Interface(lambda model, rows: Call(f"/mlflow/{model}/invocations", split_body(rows))),
}
