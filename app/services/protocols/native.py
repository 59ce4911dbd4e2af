"""`POST /predict`: JSON or a file in, JSON or a file out."""

import json
import re
from dataclasses import asdict, replace
from typing import ClassVar

from app.errors import Invalid
from app.inference.records import with_records
from app.inference.signature import Signature
from app.inference.tasks import Classification, MultiOutput
from app.limits import Limits
from app.schemas.predictions import FileOptions, PredictOptions, PredictRequest
from app.services.answers import Answer, Part, as_array
from app.services.protocols.exchange import Address, Exchange, Reply, dumps, file_rows, json_object, validated
from app.services.raw_rows import Rows, misshapen
from app.tables.cells import Cells
from app.tables.writing import MEDIA_TYPES, Format, to_bytes

MODEL, VERSION = (re.compile(rb'"%b"\s*:\s*"?([\w.-]+)' % name) for name in (b"model", b"version"))
OPTIONS = tuple(PredictOptions.model_fields)
COLUMNS_IN_HEADER = 10


class _Native(Exchange):
    """`reply_format` is None for JSON."""

    options: PredictOptions

    def __init__(self, query: dict[str, str], reply_format: Format | None) -> None:
        self.query = query
        self.reply_format = reply_format

    def write(self, rows: Rows, answer: Answer) -> Reply:
        name = self.options.id_column
        if self.reply_format is not None:
            table = answer.table({} if name is None else {name: rows.column(name)})
            return Reply(to_bytes(table, self.reply_format), MEDIA_TYPES[self.reply_format], _headers(answer))
        return Reply(dumps(self.fields(rows, answer)))

    def fields(self, rows: Rows, answer: Answer) -> dict[str, object]:
        reply: dict[str, object] = {
            "model": answer.ref.model,
            "version": answer.ref.number,
            "predictions": answer.predictions,
        }
        if isinstance(answer.task, MultiOutput):
            reply["targets"] = {part.task.target.name: _with_certainty({}, part) for part in answer.parts}
        else:
            _with_certainty(reply, answer.parts[0])
        if self.options.id_column is not None:
            reply["ids"] = _ids(rows.column(self.options.id_column))
        reply["notices"] = answer.notices
        return reply


class JsonExchange(_Native):
    shape: ClassVar[type[PredictRequest]] = PredictRequest
    options: PredictRequest

    def likely_address(self, head: bytes, tail: bytes) -> Address | None:
        ends = head.partition(b"[")[0] + b" " + tail.rpartition(b"]")[2]
        model, version = (match and match[1].decode() for match in (MODEL.search(ends), VERSION.search(ends)))
        model, version = self.query.get("model", model), self.query.get("version", version)
        return (model, version) if model else None

    def address(self, body: bytes) -> Address:
        fields = with_records(body, OPTIONS) or json_object(body)
        for name, value in self.query.items():
            if str(fields.setdefault(name, value)).lower() != value.lower():
                message = f"The query and the body disagree about `{name}`. Give it once."
                raise Invalid.at("invalid_request", message, field=name)
        self.options = validated(self.shape, fields)
        return self.options.model, self.options.version

    def read(self, body: bytes, signature: Signature, limits: Limits) -> tuple[Rows, PredictOptions]:
        request = self.options
        if request.rows is None:
            return Rows.of_lists(request.columns, "columns"), request
        return Rows.of_records(request.rows, "rows"), request


class FileExchange(_Native):
    is_slow = True
    shape: ClassVar[type[FileOptions]] = FileOptions
    options: FileOptions

    def address(self, body: bytes) -> Address:
        self.options = validated(self.shape, self.query)
        return self.options.model, self.options.version

    def read(self, body: bytes, signature: Signature, limits: Limits) -> tuple[Rows, PredictOptions]:
        return file_rows(body, signature, limits, self.options.reading), self.options


def _with_certainty(reply: dict[str, object], part: Part) -> dict[str, object]:
    if isinstance(task := part.task, Classification):
        reply["classes"], reply["probabilities"] = task.classes, task.probabilities(part.outputs)
    if part.cover:
        reply[part.cover.field] = part.cover.as_json()
    return reply


def _ids(cells: Cells) -> object:
    if not isinstance(cells, list):
        return as_array(cells).to_pylist()
    if not {dict, list}.isdisjoint(map(type, cells)):
        raise misshapen("id_column", "a column of single values")
    return cells


def _headers(answer: Answer) -> dict[str, str]:
    """What a JSON reply has beside its rows. `json` escapes all that is not printable ASCII."""
    notices = [asdict(replace(notice, columns=notice.columns[:COLUMNS_IN_HEADER])) for notice in answer.notices]
    return {
        "Fitserve-Model": answer.ref.model,
        "Fitserve-Version": str(answer.ref.number),
        "Fitserve-Notices": json.dumps(notices),
    }
