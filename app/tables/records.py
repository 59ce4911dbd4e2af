"""JSON, JSON Lines and ARFF."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from app.errors import Invalid
from app.limits import Limits
from app.tables.cells import LARGEST_EXACT, text_of
from app.tables.guards import check_bytes, check_names, check_shape, is_too_deep, unreadable
from app.tables.numerals import parse_number

_GAP = rb"(?:\s++|(?://|#)[^\r\n]*+|/\*(?s:.{0,10000}?)\*/)*+"  # With comments, so that the refusal can name them.
JSON_START = re.compile(rb'%b(\[%b[\[\]{]|\{%b["}])' % (_GAP, _GAP, _GAP))
ARFF_START = re.compile(rb"(\s*+%[^\r\n]*+)*+\s*+@relation\b", re.IGNORECASE)

_SPACE = re.compile(r"\s*")
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{\s*({_QUOTED}|[^,}}]*)|\w*)", re.IGNORECASE)
_ENTRY = re.compile(rf"\s*+(\d{{1,9}})\s++({_QUOTED}|[^,]*+)\s*+,")
_NO_ZERO = ("string", "date")
_VALUE = re.compile(rf"\s*+({_QUOTED}|[^,]*+)\s*+,")


def to_array(cells: Sequence[object]) -> pa.Array:
    """Python values as one Arrow column: numbers or booleans if all are, else text. Nested values become JSON."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds in ({str}, {bool}, {float}):
        return pa.array(cells)
    if kinds and kinds <= {int, float} and all(abs(cell) <= LARGEST_EXACT for cell in cells if isinstance(cell, int)):
        return pa.array(cells)
    if {str, float} <= kinds and any(_has_decimal_comma(cell) for cell in cells if isinstance(cell, str)):
        # Beside typed-in 2,5 the number 1.234 must not come to look like a thousand.
        cells = [str(cell).replace(".", ",") if isinstance(cell, float) and cell % 1 > 0 else cell for cell in cells]
    nested = (list, dict, tuple)
    return pa.array([json.dumps(c, default=str) if isinstance(c, nested) else text_of(c) for c in cells], pa.string())


def _has_decimal_comma(text: str) -> bool:
    return "," in text and parse_number(text, ".") is None and parse_number(text, ",") is not None


def read_json(data: bytes, limits: Limits) -> pa.Table:
    try:
        documents = list(_documents(data.decode()))
    except json.JSONDecodeError as error:
        advice = " JSON has no comments: remove them." if error.doc.startswith(("//", "/*", "#"), error.pos) else ""
        raise unreadable(f"The file is not valid JSON: {error}.{advice}", error.lineno) from error
    except RecursionError as error:
        raise _too_deep(limits) from error
    if is_too_deep(documents, limits):
        raise _too_deep(limits)
    columns = _columns(documents[0] if len(documents) == 1 else documents, limits)
    return pa.table([to_array(cells) for cells in columns.values()], names=list(columns))


def read_arff(data: bytes, limits: Limits) -> pa.Table:
    """Declared types are set aside, so that a table is typed alike in every format."""
    names: list[str] = []
    zeros: list[str] = []
    rows: list[list[str]] | None = None
    for number, line in enumerate(map(str.strip, map(bytes.decode, data.splitlines())), 1):
        if not line or line.startswith("%"):
            continue
        if rows is not None:
            rows.append(_sparse_row(line, zeros) if line.startswith("{") else _dense_row(line))
            if len(rows[-1]) != len(names):
                raise unreadable(f"Line {number} does not fit the file's {len(names)} attributes.", number)
            check_shape(len(rows), len(names), limits)
            check_bytes(8 * len(rows) * len(names), limits)  # What a sparse row takes once it is filled up.
        elif attribute := _ATTRIBUTE.match(line):
            name, kind, first_label = attribute.groups()
            names.append(_unquote(name))
            zeros.append(_unquote(first_label.strip()) if first_label else "" if kind.lower() in _NO_ZERO else "0")
        elif line.lower().startswith("@data"):
            rows = []
    return pa.table([pa.array([row[n] for row in rows or ()], pa.string()) for n in range(len(names))], names=names)


def _dense_row(line: str) -> list[str]:
    return [_unquote(value.strip()) for value in _VALUE.findall(line.removesuffix(",") + ",")]


def _sparse_row(line: str, zeros: list[str]) -> list[str]:
    """What is left out is not missing: it is 0, or a nominal attribute's first label. Empty if the line is faulty."""
    row, entries, at = zeros.copy(), line[1:-1].strip().removesuffix(",") + ",", 0
    while (entry := _ENTRY.match(entries, at)) and int(entry[1]) < len(row):
        row[int(entry[1])], at = _unquote(entry[2].strip()), entry.end()
    return row if line.endswith("}") and entries[at:] in ("", ",") else []


def _unquote(value: str) -> str:
    if len(value) < 2 or value[0] not in "'\"" or value[-1] != value[0]:
        return value
    return re.sub(r"\\(.)", lambda escape: {"n": "\n", "r": "\r", "t": "\t"}.get(escape[1], escape[1]), value[1:-1])


def _documents(text: str) -> Iterator[object]:
    """One for JSON, many for JSON Lines. orjson would round whole numbers of more than 64 bits."""
    decoder, position = json.JSONDecoder(object_pairs_hook=_object), 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        document, position = decoder.raw_decode(text, space.end())
        yield document


def _object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        check_names([name for name, _ in pairs])
    return fields


def _columns(document: Any, limits: Limits) -> Mapping[str, Sequence[object]]:
    """From records, alone or under one key; from lists by column; or from pandas' "split" and default forms."""
    match document:
        case {"columns": list(names), "data": list(rows)} if _all(list, rows):
            if all(len(row) == len(names) for row in rows):
                return _columns([_object(list(zip(map(str, names), row, strict=True))) for row in rows], limits)
        case dict():
            values = list(document.values())
            tables = [value for value in values if isinstance(value, list) and value and _all(dict, value)]
            if len(tables) == 1:
                return _columns(tables[0], limits)
            if _all(list, values) and len(set(map(len, values))) == 1:
                return document
            if _all(dict, values) and len(set(map(tuple, values))) == 1:
                return {name: list(cells.values()) for name, cells in document.items()}
            if not _all(list, values):
                return _columns([document], limits)
        case list() if _all(dict, document):
            keys = dict.fromkeys(name for record in document for name in record)
            check_shape(len(document), len(keys), limits)
            return {name: [record.get(name) for record in document] for name in keys}
    raise unreadable('The JSON holds no table. Send a list of records, such as [{"age": 30}, {"age": 41}].')


def _all(kind: type, values: Sequence[object]) -> bool:
    return all(isinstance(value, kind) for value in values)


def _too_deep(limits: Limits) -> Invalid:
    return Invalid("json_too_deep", f"The JSON is nested too deeply. {limits.describe('max_json_depth')}")
