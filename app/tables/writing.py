"""Tables as files for users to download."""

import io
from collections.abc import Callable, Iterable
from itertools import chain
from typing import IO, Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as csv
import pyarrow.parquet as pq

from app.tables.cells import Arrow, is_text, plain

Format = Literal["csv", "parquet", "arrow"]

MEDIA_TYPES: dict[Format, str] = {
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "arrow": "application/vnd.apache.arrow.stream",
}
_WRITERS: dict[Format, Callable[[IO[bytes], pa.Schema], Any]] = {
    "csv": csv.CSVWriter,
    "parquet": pq.ParquetWriter,
    "arrow": pa.ipc.new_stream,
}


def to_bytes(table: pa.Table, format: Format) -> bytes:
    file = io.BytesIO()
    write_batches([table], file, format)
    return file.getvalue()


def write_batches(batches: Iterable[pa.Table], file: IO[bytes], format: Format) -> None:
    """One or more tables with the same schema, as one file. Only one is held at a time."""
    tables = map(_disarm, batches) if format == "csv" else iter(batches)
    first = next(tables)
    with _WRITERS[format](file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _disarm(table: pa.Table) -> pa.Table:
    names = _as_inert_text(pa.array(table.column_names, pa.string())).to_pylist()
    return pa.table([_as_inert_text(plain(cells)) for cells in table.columns], names=names)


def _as_inert_text(cells: Arrow) -> Arrow:
    """An apostrophe before whatever a spreadsheet would run as a formula. A signed number is none."""
    if not is_text(cells):
        return cells
    number = pc.match_substring_regex(cells, r"^[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
    return pc.if_else(number, cells, pc.replace_substring_regex(cells, r"^(\s*[-+=@]|[\t\r])", r"'\1"))
