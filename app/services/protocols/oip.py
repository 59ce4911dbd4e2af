"""The Open Inference Protocol, with Triton's extension for binary tensors."""

import base64
import math
import struct
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from app.errors import Invalid, Malformed
from app.inference.framed_texts import unframe
from app.inference.signature import Signature
from app.inference.tasks import AnyTask, Classification, Task, named_tasks
from app.limits import Limits
from app.schemas.oip import (
    Datatype,
    InferParameters,
    InferRequest,
    InputTensor,
    ModelMetadata,
    TensorMetadata,
    WantedOutput,
)
from app.schemas.predictions import ScoringOptions
from app.services.answers import Answer, Part
from app.services.loaded import Served
from app.services.protocols.exchange import Address, Exchange, Reply, dumps, json_object, named, validated
from app.services.raw_rows import Rows
from app.tables.cells import LARGEST_EXACT, Cells, text_of
from app.tables.columns import ColumnType
from app.tables.images import bytes_as_text

HEADER_LENGTH = "Inference-Header-Content-Length"
PREDICT, PREDICT_PROBA = "predict", "predict_proba"
DTYPES = {
    "BOOL": "?",
    **{f"UINT{8 * size}": f"<u{size}" for size in (1, 2, 4, 8)},
    **{f"INT{8 * size}": f"<i{size}" for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": f"<f{size}" for size in (2, 4, 8)},
}
INPUT_TYPES: dict[ColumnType, Datatype] = {ColumnType.NUMBER: "FP64", ColumnType.BOOLEAN: "BOOL"}
WRAPPINGS: dict[str | None, Callable[[str], object]] = {
    "pd_json": orjson.loads,
    "base64": lambda cell: bytes_as_text(base64.b64decode(cell, validate=True)),
}
LENGTH = struct.Struct("<I")
FEW_ROWS = 64
DEFAULTS = InferParameters()


def metadata(served: Served, versions: Sequence[int]) -> ModelMetadata:
    inputs = [
        TensorMetadata(name=item.column.name, datatype=INPUT_TYPES.get(item.column.type, "BYTES"), shape=[-1, 1])
        for item in served.bundle.signature.inputs
    ]
    outputs = [
        TensorMetadata(name=name, datatype=datatype, shape=[-1, width])
        for name, (datatype, width, *_) in _outputs(served.bundle.task).items()
    ]
    return ModelMetadata(name=served.ref.model, versions=list(map(str, versions)), inputs=inputs, outputs=outputs)


class Inference(Exchange):
    """`header_length` is that of the JSON, where binary tensors follow it."""

    def __init__(self, address: Address, header_length: str | None) -> None:
        self._address = address
        self._header_length = header_length

    def address(self, body: bytes) -> Address:
        return self._address

    def read(self, body: bytes, signature: Signature, limits: Limits) -> tuple[Rows, ScoringOptions]:
        length = self._header_length or str(len(body))
        if not (length.isdecimal() and len(length) < 20 and (at := int(length)) <= len(body)):
            raise Malformed("bad_tensor", f"{HEADER_LENGTH} must be a number of bytes within the body.")
        self._request = validated(InferRequest, json_object(body[:at], allow_nan=True))
        tensors, flat, media = self._request.inputs, [], bool(signature.media_seconds)
        for tensor in tensors:
            size = tensor.parameters.binary_data_size if tensor.parameters else None
            data = _from_json(tensor) if size is None else _from_binary(tensor, body[at : (at := at + size)], media)
            flat.append(_unwrapped(tensor, data))
        if at != len(body):
            raise Malformed("bad_tensor", f"The tensors end at byte {at:,}, but the body has {len(body):,}.")
        return _rows(tensors, flat, signature.names), self._request.parameters or DEFAULTS

    def write(self, rows: Rows, answer: Answer) -> Reply:
        request, known = self._request, _outputs(answer.task)
        tensors, blobs = [], []
        for wanted in _wanted(request, known):
            datatype, width, kind, place = known[wanted.name]
            data = _output_data(answer.parts[place], kind, datatype)
            parameters: dict[str, object] = {"content_type": "str" if datatype == "BYTES" else "np"}
            tensor = {"name": wanted.name, "datatype": datatype, "shape": [rows.count, width], "parameters": parameters}
            binary = wanted.parameters and wanted.parameters.binary_data
            if (request.parameters or DEFAULTS).binary_data_output if binary is None else binary:
                blobs.append(_to_binary(data, datatype))
                parameters["binary_data_size"] = len(blobs[-1])
            else:
                tensor["data"] = data
            tensors.append(tensor)
        reply = {"model_name": answer.ref.model, "model_version": str(answer.ref.number)}
        if request.id is not None:
            reply["id"] = request.id
        header = dumps(reply | {"parameters": _parameters(answer), "outputs": tensors})
        if not blobs:
            return Reply(header)
        return Reply(b"".join([header, *blobs]), "application/octet-stream", {HEADER_LENGTH: str(len(header))})


def _bad(tensor: InputTensor, what: str) -> Invalid:
    message = f"The tensor {tensor.name!r}, of {tensor.datatype} and shape {tensor.shape}, {what}."
    return Invalid.at("bad_tensor", message, column=tensor.name)


def _from_json(tensor: InputTensor) -> list[Any]:
    data = tensor.data
    if type(data) is not list:
        raise _bad(tensor, "needs a list as its `data`")
    if data and type(data[0]) is list:
        if any(type(row) is not list or [len(row)] != tensor.shape[1:] for row in data):
            raise _bad(tensor, "has rows of another length")
        data = list(chain.from_iterable(data))
    if len(data) != math.prod(tensor.shape):
        raise _bad(tensor, f"has {len(data):,} values")
    return data


def _from_binary(tensor: InputTensor, blob: bytes, may_be_images: bool) -> Any:
    count = math.prod(tensor.shape)
    if tensor.datatype != "BYTES":
        dtype = np.dtype(DTYPES[tensor.datatype])
        if len(blob) != count * dtype.itemsize:
            raise _bad(tensor, f"has {len(blob):,} bytes")
        return np.frombuffer(blob, dtype)
    if count > FEW_ROWS and not (may_be_images or _unwrapping(tensor)) and (array := unframe(blob, count)):
        return array
    texts, at, as_text = [], 0, bytes_as_text if may_be_images else bytes.decode
    try:
        while at < len(blob):
            start = at + LENGTH.size
            at = start + LENGTH.unpack_from(blob, at)[0]
            texts.append(as_text(blob[start:at]))
    except (struct.error, UnicodeDecodeError) as error:
        raise _bad(tensor, "must hold UTF-8 texts or image files, each after its length in four bytes") from error
    if at != len(blob) or len(texts) != count:
        raise _bad(tensor, f"has {len(texts):,} texts in {len(blob):,} bytes")
    return texts


def _unwrapping(tensor: InputTensor) -> Callable[[str], object] | None:
    """MLServer's codecs wrap each cell of some columns, and say so in `content_type`."""
    return WRAPPINGS.get(tensor.parameters.content_type) if tensor.parameters else None


def _unwrapped(tensor: InputTensor, data: Any) -> Any:
    unwrap = _unwrapping(tensor)
    try:
        return [None if cell is None else unwrap(cell) for cell in data] if unwrap else data
    except (ValueError, TypeError) as error:
        raise _bad(tensor, "has a cell that is not what its `content_type` says") from error


def _rows(tensors: Sequence[InputTensor], flat: Sequence[Any], names: Sequence[str]) -> Rows:
    """A tensor for each column, or one for all of them in the signature's order."""
    widths = [math.prod(tensor.shape[1:]) for tensor in tensors]
    if len(tensors) == 1 and widths[0] == len(names) and (len(names) > 1 or tensors[0].name not in names):
        return named([_cells(flat[0][start :: len(names)]) for start in range(len(names))], names)
    for tensor, width in zip(tensors, widths, strict=True):
        if width != 1:
            raise _bad(tensor, f"must be one column, or the only tensor and have all {len(names)} in order")
    return named(list(map(_cells, flat)), [tensor.name for tensor in tensors])


def _cells(data: Any) -> Cells:
    return data if type(data) is list else data.tolist() if len(data) <= FEW_ROWS else pa.array(data)


def _outputs(task: AnyTask) -> dict[str, tuple[Datatype, int, str, int]]:
    """The datatype, width and kind of each, and the place of its target."""
    return {
        prefix + kind: (datatype, width, kind, place)
        for place, (prefix, own) in enumerate(named_tasks(task))
        for kind, (datatype, width) in _own_outputs(own).items()
    }


def _own_outputs(task: Task) -> dict[str, tuple[Datatype, int]]:
    if not isinstance(task, Classification):
        return {PREDICT: ("FP64", 1)}
    kinds = set(map(type, task.classes))
    datatype: Datatype = "BOOL" if kinds == {bool} else "INT64" if kinds == {int} else "BYTES"
    if float in kinds and all(not isinstance(label, str) and abs(label) <= LARGEST_EXACT for label in task.classes):
        datatype = "FP64"
    return {PREDICT: (datatype, 1), PREDICT_PROBA: ("FP64", len(task.classes))}


def _wanted(request: InferRequest, known: Mapping[str, object]) -> list[WantedOutput]:
    by_name = {output.name: output for output in request.outputs or ()}
    for name in by_name.keys() - known.keys():
        raise Invalid("unknown_output", f"The model has no output {name!r}; it has {' and '.join(known)}.")
    return list(by_name.values()) or [WantedOutput(name=name) for name in known]


def _output_data(part: Part, kind: str, datatype: Datatype) -> Any:
    if kind == PREDICT_PROBA and isinstance(part.task, Classification):
        return part.task.probabilities(part.outputs).ravel()
    labels = part.task.predictions(part.outputs)
    return [label if type(label) is str else text_of(label) for label in labels] if datatype == "BYTES" else labels


def _to_binary(data: Any, datatype: Datatype) -> bytes:
    if datatype != "BYTES":
        return np.asarray(data, DTYPES[datatype]).tobytes()
    framed = {text: LENGTH.pack(len(text.encode())) + text.encode() for text in set(data)}
    return b"".join(map(framed.__getitem__, data))


def _parameters(answer: Answer) -> dict[str, str]:
    """The protocol allows only scalars here, so lists go as JSON text."""
    lists: dict[str, Sequence[object]] = {
        f"{part.prefix}classes": part.task.classes for part in answer.parts if isinstance(part.task, Classification)
    }
    lists["notices"] = answer.notices
    return {name: dumps(items).decode() for name, items in lists.items() if items}
