"""Refusals that every format shares."""

from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from app.errors import Fault, Invalid, TooLarge
from app.limits import MB, Limits
from app.tables.cells import is_text


def unreadable(message: str, line: int | None = None) -> Invalid:
    return Invalid("unreadable_file", message, [] if line is None else [Fault(message, line=line)])


def check_bytes(size: int, limits: Limits) -> None:
    if size > limits.max_unpacked_mb * MB:
        raise TooLarge("file_too_large", f"Unpacked, the file has too many MB. {limits.describe('max_unpacked_mb')}")


def check_shape(rows: int, columns: int, limits: Limits) -> None:
    if rows > limits.max_rows:
        raise Invalid("too_many_rows", f"The table has too many rows. {limits.describe('max_rows')}")
    if columns > limits.max_columns:
        raise Invalid("too_many_columns", f"The table has {columns:,} columns. {limits.describe('max_columns')}")
    check_bytes(rows * columns, limits)  # Sparse and compressed formats can name far more cells than they hold.


def check_image_count(count: int, limits: Limits) -> None:
    if count > limits.max_images:
        raise Invalid("too_many_images", f"The file has {count:,} images. {limits.describe('max_images')}")


def check_names(names: Sequence[str]) -> None:
    positions: dict[str, int] = {}
    for position, name in enumerate(names, 1):
        if (first := positions.setdefault(name, position)) != position:
            message = f"Columns {first} and {position} are both named {name!r}. Rename one of them."
            raise Invalid.at("duplicate_column", message, column=name)


def check_cell_lengths(cells: pa.Table, limits: Limits) -> None:
    if cells.get_total_buffer_size() <= limits.max_cell_chars:
        return
    for name, column in zip(cells.column_names, cells.columns, strict=True):
        if is_text(column) and column.get_total_buffer_size() > limits.max_cell_chars:
            row = pc.index(pc.greater(pc.utf8_length(column), limits.max_cell_chars), True).as_py()
            if row >= 0:
                message = f"Row {row} of column {name!r} has too many characters. {limits.describe('max_cell_chars')}"
                raise Invalid.at("cell_too_long", message, column=name, row=row)


def is_too_deep(documents: Iterable[object], limits: Limits) -> bool:
    """Of parsed JSON."""
    level: list[Any] = [document for document in documents if isinstance(document, (list, dict))]
    for _ in range(limits.max_json_depth):
        members = (item.values() if isinstance(item, dict) else item for item in level)
        level = [value for values in members for value in values if isinstance(value, (list, dict))]
    return bool(level)


def gather(batches: Iterable[pa.RecordBatch], schema: pa.Schema, limits: Limits) -> pa.Table:
    """The batches as one table. Reading stops as soon as it passes a limit."""
    check_shape(0, len(schema), limits)
    kept, rows, size = [], 0, 0
    for batch in batches:
        rows += batch.num_rows
        size += batch.get_total_buffer_size() // 4  # Arrow's offsets take up to four times the bytes of short cells.
        check_shape(rows, len(schema), limits)
        check_bytes(size, limits)
        kept.append(batch)
    return pa.Table.from_batches(kept, schema)
