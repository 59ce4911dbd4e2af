"""Binary tensors: what is well formed reads back as it was sent, and all else is refused with a reason."""

import struct

import numpy as np
import orjson
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from app.errors import Invalid, Malformed
from app.inference.signature import Input, Signature
from app.limits import Limits
from app.services.protocols.oip import DTYPES, WRAPPINGS, Inference
from app.tables.columns import Column, ColumnType

SIGNATURE = Signature((Input(Column("a", ColumnType.NUMBER)), Input(Column("b", ColumnType.CATEGORY), ("1", "x"))))
SIZES = st.sampled_from([0, 1, 2, 3, 70, 2**31, 2**64 - 1])


@st.composite
def tensors(draw, name, shape):
    """A tensor's description, its bytes and its values."""
    datatype, count = draw(st.sampled_from([*DTYPES, "BYTES", "BYTES"])), int(np.prod(shape))
    if datatype == "BYTES":
        values = (draw(st.lists(st.text(max_size=5), min_size=1, max_size=3)) * count)[:count]
        blob = b"".join(struct.pack("<I", len(text.encode())) + text.encode() for text in values)
    else:
        array = draw(arrays(DTYPES[datatype], count))
        blob, values = array.tobytes(), array.tolist()
    described = {"name": name, "datatype": datatype, "shape": shape, "parameters": {"binary_data_size": len(blob)}}
    return described, blob, values


@st.composite
def requests(draw):
    """The tensors' descriptions, their bytes, and the values of each column."""
    rows = draw(st.sampled_from([1, 2, 70]))
    if draw(st.booleans()):
        described, blob, values = draw(tensors("x", [rows, 2]))
        return [described], blob, [values[::2], values[1::2]]
    described, blobs, columns = zip(draw(tensors("a", [rows])), draw(tensors("b", [rows, 1])), strict=True)
    return list(described), b"".join(blobs), list(columns)


def parsed(inputs, blob, slip=0):
    header = orjson.dumps({"inputs": inputs})
    return Inference(("m", None), str(len(header) + slip)).read(header + blob, SIGNATURE, Limits())[0]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(requests())
def test_tensors_read_back_as_they_were_sent(request_):
    inputs, blob, columns = request_
    rows = parsed(inputs, blob)

    for name, values in zip(SIGNATURE.names, columns, strict=True):
        cells = rows.column(name)
        assert repr(cells if isinstance(cells, list) else cells.to_pylist()) == repr(values)


CHANGES = st.fixed_dictionaries(
    {},
    optional={
        "shape": st.lists(SIZES, max_size=3),
        "datatype": st.sampled_from([*DTYPES, "BYTES"]),
        "parameters": st.fixed_dictionaries({"binary_data_size": SIZES}),
    },
)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(requests(), st.just({}) | CHANGES, st.sampled_from([None, None, *WRAPPINGS]), st.data())
def test_damaged_tensors_are_read_or_refused_and_never_crash(request_, changes, wrapping, data):
    inputs, blob, _ = request_
    inputs[0] |= changes
    inputs[0]["parameters"] = inputs[0]["parameters"] | {"content_type": wrapping}
    at, patch = data.draw(st.integers(0, len(blob))), data.draw(st.binary(max_size=4))
    end = at + data.draw(st.sampled_from([len(patch), len(patch), 0, 5]))

    try:
        rows = parsed(inputs, blob[:at] + patch + blob[end:], data.draw(st.sampled_from([0, 0, 0, -1, 1])))
        values = SIGNATURE.read_columns({name: rows.column(name) for name in SIGNATURE.names}, rows.count)
    except Invalid, Malformed:
        return
    assert len(values.numbers) == inputs[0]["shape"][0]
