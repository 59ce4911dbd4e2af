"""MLflow's scoring protocol."""

from collections.abc import Sequence
from typing import Any

from app.inference.signature import Signature
from app.limits import Limits
from app.schemas.predictions import ScoringOptions
from app.services.answers import Answer
from app.services.protocols.exchange import Address, Exchange, Reply, dumps, file_rows, json_object, named, validated
from app.services.raw_rows import Rows, misshapen

LAYOUTS = ("dataframe_split", "dataframe_records", "instances", "inputs")


class Invocation(Exchange):
    def __init__(self, address: Address, is_csv: bool) -> None:
        self._address = address
        self._is_csv = self.is_slow = is_csv

    def address(self, body: bytes) -> Address:
        return self._address

    def read(self, body: bytes, signature: Signature, limits: Limits) -> tuple[Rows, ScoringOptions]:
        if self._is_csv:
            return file_rows(body, signature, limits), ScoringOptions()
        fields = json_object(body, allow_nan=True)  # Its clients write pandas' missing values so.
        options = validated(ScoringOptions, fields.pop("params", None) or {})
        if len(fields) != 1 or (layout := next(iter(fields))) not in LAYOUTS:
            raise misshapen("body", f"an object with exactly one of {', '.join(LAYOUTS)}, and optionally params")
        return _rows(layout, fields[layout], signature.names), options

    def write(self, rows: Rows, answer: Answer) -> Reply:
        reply: dict[str, object] = {"predictions": answer.predictions}
        return Reply(dumps(reply | {"notices": answer.notices} if answer.notices else reply))


def _rows(layout: str, data: Any, names: Sequence[str]) -> Rows:
    if layout == "dataframe_split":
        if not isinstance(data, dict) or not {"columns", "data", "index"}.issuperset(data):
            raise misshapen(layout, "an object with `columns` and `data`")
        columns = data.get("columns", names)
        if not isinstance(columns, list | tuple):
            raise misshapen(f"{layout}.columns", "a list of names")
        return _lists(data.get("data"), [str(name) for name in columns], f"{layout}.data")
    if layout != "dataframe_records" and isinstance(data, dict):
        return Rows.of_columns({name: cells if type(cells) is list else [cells] for name, cells in data.items()})
    if layout != "dataframe_records" and isinstance(data, list) and data and not isinstance(data[0], dict):
        return _lists(data, names, layout) if isinstance(data[0], list) else named([data], names)
    return Rows.of_records(data, layout)


def _lists(rows: Any, names: Sequence[str], field: str) -> Rows:
    if type(rows) is not list or not {list}.issuperset(map(type, rows)) or len(set(map(len, rows))) > 1:
        raise misshapen(field, "a list with one list for each row, all equally long")
    return named(list(map(list, zip(*rows, strict=True))) if rows else [[] for _ in names], names)
