"""What a rule for a type is given, and what it answers."""

from dataclasses import dataclass, field

import pyarrow as pa

from app.arrays import Ints
from app.tables.cells import (
    Arrow,
)
from app.tables.columns import Column, ColumnType

MOST_STRAYS = 100  # Distinct cells of another kind that a column of numbers or dates may have.
SAMPLE = 1000


@dataclass(frozen=True)
class Clues:
    """A column's cells, and what the caller has said about it."""

    name: str
    cells: Arrow
    wanted: ColumnType | None
    date_format: str | None
    texts: pa.Array  # The cells that are not blank, in order of appearance; each once, unless few repeat.
    counts: Ints


@dataclass(frozen=True)
class Verdict:
    """The readings that fit a column: several, if its cells leave the decimal mark or the date order open."""

    readings: tuple[Column, ...]
    proven: bool = False  # The cells rule out every other decimal mark or date order.
    example: str = ""  # A cell on which the readings differ.
    remarks: dict[str, str] = field(default_factory=dict)  # Notices, by code.
