from datetime import datetime
from typing import Annotated, Any, Literal

import orjson
from pydantic import Field, field_validator

from app.notices import Notice
from app.schemas.common import In, Out
from app.tables.columns import ColumnType, Label
from app.tables.summary import ColumnSummary

Short = Annotated[str, Field(max_length=255, pattern=r"^[^\x00]*$")]


class UploadOptions(In):
    """All are optional: what is left unset is worked out from the file, and reported in `notices`."""

    name: Short | None = Field(None, description="Default: the file's name without its endings.")
    types: str | None = Field(
        None,
        description="A JSON object from column to `number`, `category`, `boolean`, `datetime`, `text` or `image`.",
        examples=['{"zip": "category"}'],
    )
    delimiter: Short | None = Field(None, description="One character, or `tab`.", examples=[";"])
    encoding: Short | None = Field(None, description="Of a text file.", examples=["shift_jis"])
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    date_format: Short | None = Field(None, description="A strptime pattern.", examples=["%d/%m/%Y"])
    header_row: int | None = Field(None, ge=0, le=10_000, description="Counted from 1; 0 if there is no header.")
    sheet: Short | None = Field(None, description="The name of a workbook's sheet.")
    like: Short | None = Field(None, description="The id of a dataset whose typing to reuse.")

    @field_validator("*", mode="before")
    @classmethod
    def _unset_if_empty(cls, value: Any) -> Any:
        return None if value == "" else value  # As a form sends the fields that nobody filled.

    @field_validator("types")
    @classmethod
    def _valid_types(cls, types: str | None) -> str | None:
        _parse_types(types)
        return types

    @property
    def column_types(self) -> dict[str, ColumnType]:
        return _parse_types(self.types)


def _parse_types(text: str | None) -> dict[str, ColumnType]:
    try:
        return {name: ColumnType(kind) for name, kind in orjson.loads(text or "{}").items()}
    except (ValueError, AttributeError) as error:
        raise ValueError(f"Send a JSON object from column name to one of {', '.join(ColumnType)}") from error


class DatasetOut(Out):
    id: str = Field(examples=["ds_06c1f3a2b4d5e67a1b2c3d4e"])
    name: str = Field(examples=["churn"])
    rows: int
    size_bytes: int = Field(description="Of the file as it was uploaded.")
    created_at: datetime
    notices: list[Notice]
    columns: list[ColumnSummary]


class RowsOut(Out):
    rows: list[dict[str, Label | None]] = Field(examples=[[{"tenure": 5, "plan": "basic", "since": "2026-03-04"}]])
