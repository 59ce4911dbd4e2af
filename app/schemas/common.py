from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StrictInt, StringConstraints

from app.errors import Fault, Invalid

MOST_FAULTS = 20
SCHEMA_PATH = "#/components/schemas/{model}"
MODEL_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]*$"
ALIAS_NAME = r"^[A-Za-z][A-Za-z0-9_.-]*$"
# By the type of pydantic's error, or the pattern that was not matched.
WORDING = {
    "extra_forbidden": "There is no such field",
    "missing": "This is required",
    MODEL_NAME: "Use only A-Z, a-z, digits, `_`, `.` and `-`, and start with a letter or digit",
    ALIAS_NAME: "Use only A-Z, a-z, digits, `_`, `.` and `-`, and start with a letter",
}

ModelName = Annotated[
    str,
    StringConstraints(pattern=MODEL_NAME, max_length=128),
    Field(description="Letters, digits, `_`, `.` and `-`, starting with a letter or digit.", examples=["churn"]),
]
VersionChoice = Annotated[StrictInt | str, Field(description="A number, an alias, or `latest`.")]
Datasets = Annotated[
    str | Annotated[list[str], Field(min_length=1, max_length=1000)],
    Field(description="A dataset's id, or a list of those to stack."),
]


class In(BaseModel):
    """A request body."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Out(BaseModel):
    """A reply."""

    model_config = ConfigDict(from_attributes=True)


class Page[T](Out):
    items: list[T]
    next: str | None = Field(description="Send as `cursor` for the next page; null on the last.")


class ProblemPlace(Out):
    """Rows count from 0; lines of a file from 1."""

    message: str
    column: str | None = None
    row: int | None = None
    line: int | None = None
    field: str | None = None


class Problem(Out):
    """An error, as in RFC 9457."""

    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable: programs may rely on it.", examples=["unknown_column"])
    detail: str = Field(description="What is wrong, where, and what to do.")
    errors: list[ProblemPlace]


def listed(datasets: str | list[str]) -> list[str]:
    return [datasets] if isinstance(datasets, str) else datasets


def invalid_fields(failures: Sequence[Mapping[str, Any]]) -> Invalid:
    """From the `errors()` of a pydantic ValidationError."""
    faults = [Fault(_wording(item), field=_field(item["loc"])) for item in failures[:MOST_FAULTS]]
    detail = " ".join(f"{fault.field}: {fault.message.rstrip('.')}." for fault in faults)
    return Invalid("invalid_request", detail, faults)


def _wording(failure: Mapping[str, Any]) -> str:
    kind = failure.get("ctx", {}).get("pattern", failure["type"])
    return WORDING.get(kind) or str(failure["msg"]).removeprefix("Value error, ")


def _field(location: Sequence[str | int]) -> str:
    return ".".join(map(str, location)) or "body"
