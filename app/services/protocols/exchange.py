"""What a protocol gives to `dispatch`, and the parts that protocols share."""

import json
from abc import ABC, abstractmethod
from codecs import BOM_UTF8
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson
from pydantic import BaseModel, ValidationError

from app.errors import Invalid, Malformed
from app.inference.signature import Signature
from app.limits import Limits
from app.schemas.common import invalid_fields
from app.schemas.predictions import ScoringOptions
from app.services.answers import Answer
from app.services.operating.observing import Watch
from app.services.raw_rows import Rows, misshapen
from app.tables.cells import Cells, text_of
from app.tables.options import ReadOptions
from app.tables.reading import read_cells

JSON = "application/json"

type Address = tuple[str, int | str | None]  # A model, and the choice of its version.


@dataclass(slots=True)
class Reply:
    body: bytes
    media_type: str = JSON
    headers: dict[str, str] = field(default_factory=dict)


class Exchange(ABC):
    """One request. Its methods are called in this order, on the event loop, in a thread or in a helper process."""

    is_slow = False  # Never on the event loop: a file's size says little about the time that it takes to read.
    needs_helper = False  # Never in a thread either, since it would hold the GIL for long.
    is_traffic = True  # It may go to a canary, and is monitored.
    watch: Watch | None = None  # Set once its version is chosen.

    def likely_address(self, head: bytes, tail: bytes) -> Address | None:
        """Where `address` has to parse the body: a guess from its two ends, which saves parsing a large one twice."""
        return self.address(b"")

    @abstractmethod
    def address(self, body: bytes) -> Address: ...

    @abstractmethod
    def read(self, body: bytes, signature: Signature, limits: Limits) -> tuple[Rows, ScoringOptions]: ...

    @abstractmethod
    def write(self, rows: Rows, answer: Answer) -> Reply: ...


def json_object(body: bytes, allow_nan: bool = False) -> dict[str, Any]:
    try:
        try:
            value = orjson.loads(body.removeprefix(BOM_UTF8))
        except orjson.JSONDecodeError:
            if not allow_nan:
                raise
            value = json.loads(body)
            orjson.dumps(value)  # Refuses what only this parser lets in, such as half a surrogate pair.
    except (ValueError, RecursionError, TypeError) as error:
        advice = "Send null for a missing value, and a file with its own Content-Type, such as text/csv."
        raise Malformed("invalid_json", f"The body is not valid JSON: {error}. {advice}") from error
    if type(value) is not dict:
        raise misshapen("body", "a JSON object")
    return value


def dumps(value: object) -> bytes:
    return orjson.dumps(value, text_of, orjson.OPT_SERIALIZE_NUMPY)


def validated[M: BaseModel](shape: type[M], fields: object) -> M:
    try:
        checked: M = shape.__pydantic_validator__.validate_python(fields)
    except ValidationError as error:
        raise invalid_fields(error.errors()) from None
    return checked


def file_rows(body: bytes, signature: Signature, limits: Limits, options: ReadOptions | None = None) -> Rows:
    if limits.max_unpacked_mb > limits.max_request_mb:
        limits = limits.model_copy(update={"max_unpacked_mb": limits.max_request_mb})
    return Rows.of_table(*read_cells(body, options or ReadOptions(), limits, signature.columns))


def named(columns: Sequence[Cells], names: Sequence[str]) -> Rows:
    """Columns that came apart from their names."""
    if len(columns) != len(names):
        message = f"Each row has {len(columns):,} values, but needs {len(names):,}: {', '.join(map(repr, names[:50]))}."
        raise Invalid("wrong_width", message)
    by_name = dict(zip(names, columns, strict=True))
    if len(by_name) < len(names):
        seen: set[str] = set()
        for name in names:
            if name in seen:
                message = f"The column {name!r} is given twice."
                raise Invalid.at("duplicate_column", message, column=name)
            seen.add(name)
    return Rows.of_columns(by_name)
