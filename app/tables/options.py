from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

from app.errors import Invalid
from app.tables.columns import Column, ColumnType
from app.tables.dates import by_format


@dataclass(frozen=True)
class ReadOptions:
    """What a caller says about a file. Whatever is left unset is worked out from the file itself."""

    types: Mapping[str, ColumnType] = field(default_factory=dict)
    delimiter: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    header_row: int | None = None  # Counted from 1; 0 for a file without a header.
    sheet: str | None = None
    like: tuple[Column, ...] = ()
    keep_blank_rows: bool = False
    from_folders: bool = False  # Set by the reader of a zip of images.

    def __post_init__(self) -> None:
        object.__setattr__(self, "types", {name: ColumnType(kind) for name, kind in self.types.items()})
        if self.delimiter in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter and (len(self.delimiter.encode()) != 1 or self.delimiter in '"\r\n\0'):
            raise _bad("delimiter", "one ASCII character other than a quote or a line end, or 'tab'")
        if self.decimal not in (None, ".", ","):
            raise _bad("decimal", "'.' or ','")
        if self.header_row is not None and self.header_row < 0:
            raise _bad("header_row", "a row number from 1, or 0 for a file without a header")
        if self.date_format and not _is_date_format(self.date_format):
            raise _bad("date_format", "a strptime pattern with a year, such as '%d/%m/%Y'")


def _is_date_format(pattern: str) -> bool:
    moment = datetime(2001, 2, 3, tzinfo=UTC)
    read_back = by_format(moment.strftime(pattern), pattern)
    return read_back is not None and read_back.year == moment.year


def _bad(option: str, wanted: str) -> Invalid:
    message = f"The option {option} must be {wanted}."
    return Invalid.at("bad_option", message, field=option)
