"""CSV and its kin, with every cell as text. Arrow splits regular files; Python's csv module takes the others."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from app.errors import Fault, Invalid
from app.limits import MB, Limits
from app.notices import Notice
from app.tables.cells import holds, quote
from app.tables.guards import check_shape, gather, unreadable
from app.tables.layout import HEAD_ROWS, find_layout, tidy
from app.tables.options import ReadOptions

_SAMPLE_BYTES = 4096
_BLOCK_BYTES = 8 * MB
_BATCH_CELLS = 500_000
_DECLARED = re.compile(rb'"?sep=([ -~\t])"?[,;]*[\r\n]')  # Excel's own first line.


@dataclass(frozen=True)
class _Record:
    fields: list[str]
    line: int
    end: int  # The offset of the byte after it.


def find_delimiter(data: bytes, expected: Sequence[str]) -> str:
    if declared := _DECLARED.match(data):
        return declared[1].decode()
    sample = data[:_SAMPLE_BYTES].decode(errors="ignore")
    if expected and {name.strip('"\r') for name in sample.partition("\n")[0].split(",")}.issuperset(expected):
        return ","  # Detection would cost more than the prediction that the file is sent for.
    import clevercsv

    dialect = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=[",", ";", "\t", "|"])
    return (dialect and dialect.delimiter) or ","


def read_delimited(
    data: bytes, options: ReadOptions, limits: Limits, expected: Sequence[str]
) -> tuple[pa.Table, list[Notice]]:
    """`data` is UTF-8, and `options` name the delimiter."""
    delimiter = options.delimiter or ","
    head = list(islice(_records(data, delimiter), HEAD_ROWS + min(options.header_row or 0, 10_000)))
    if _DECLARED.match(data):
        head[0] = replace(head[0], fields=[])
    check_shape(0, max((len(record.fields) for record in head), default=0), limits)
    layout = find_layout([[cell.strip() for cell in record.fields] for record in head], options.header_row, expected)
    start = head[layout.start - 1].end if layout.start else 0
    cells = _split_regular(data, start, delimiter, len(layout.names), limits)
    if cells is None:
        schema = _schema(len(layout.names))
        rows = _regular_rows(islice(_records(data, delimiter), layout.start, None), layout.names)
        cells = gather(_batches(rows, schema), schema, limits)
    return tidy(cells, layout, options.keep_blank_rows)


def _schema(width: int) -> pa.Schema:
    return pa.schema([(str(position), pa.string()) for position in range(width)])


def _split_regular(data: bytes, start: int, delimiter: str, width: int, limits: Limits) -> pa.Table | None:
    """None unless every row has `width` fields, and each quote that opens a cell stands right at its start."""
    quoted = data.find(b'"', start) >= 0
    if delimiter == " " or (quoted and data.find(f'{delimiter} "'.encode(), start, start + MB) >= 0):
        return None
    schema = _schema(width)
    lines = (data.count(b"\n", start) or data.count(b"\r", start)) + (not data.endswith((b"\n", b"\r")))
    arguments = (
        pa.BufferReader(pa.py_buffer(data)[start:]),
        pyarrow.csv.ReadOptions(column_names=schema.names, block_size=_BLOCK_BYTES, use_threads=len(data) > MB),
        pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=quoted),
        pyarrow.csv.ConvertOptions(column_types=schema, null_values=[""], strings_can_be_null=True),
    )
    try:
        if lines > limits.max_rows:  # In batches, which is slower but stops at the limit.
            cells = gather(pyarrow.csv.open_csv(*arguments), schema, limits)
        else:
            cells = pyarrow.csv.read_csv(*arguments)
    except pa.ArrowInvalid:
        return None
    if quoted and lines != cells.num_rows and any(holds(column, "[\r\n]") for column in cells.itercolumns()):
        for _ in _records(data, delimiter):  # Only to see that no stray quote has swallowed rows.
            pass
    return cells


def _records(data: bytes, delimiter: str) -> Iterator[_Record]:
    csv.field_size_limit(2**31 - 1)  # Our own limit on a cell is checked later, and named.
    held: list[str] = []

    def lines() -> Iterator[str]:
        for text in io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""):
            held.append(text)
            yield text

    line, end = 1, 0
    for fields in csv.reader(lines(), delimiter=delimiter, skipinitialspace=True):
        if len(held) > 1:
            _check_quotes(held, delimiter, line)
        end += len("".join(held).encode())
        yield _Record(fields, line, end)
        line += len(held)
        held.clear()


def _check_quotes(lines: list[str], delimiter: str, line: int) -> None:
    try:
        next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error as error:
        message = f'A quote opens a cell on line {line} and does not close it. Inside a quoted cell, write " as "".'
        raise unreadable(message, line) from error


def _regular_rows(records: Iterable[_Record], names: list[str]) -> Iterator[list[str]]:
    """Blank fields may be spare, and unnamed ones absent. Only notes at the very end may be shorter still."""
    width = len(names)
    needed = max(position for position, name in enumerate(names, 1) if name)
    note = None
    for record in records:
        fields = record.fields
        if not fields or (len(fields) == 1 < width and not fields[0].strip()):
            continue
        if any(field.strip() for field in fields[width:]):
            raise _ragged(record, width)
        if len(fields) == 1 < needed and " " in fields[0].strip():
            note = note or record
            yield [""] * width
        elif any(fields) and (note or len(fields) < needed):
            raise _ragged(note or record, width)
        yield fields[:width] + [""] * (width - len(fields))


def _ragged(record: _Record, width: int) -> Invalid:
    spare = next(filter(str.strip, record.fields[width:]), None)
    advice = (
        f"{quote(spare)} has no column. Quote cells that hold the delimiter, or set delimiter or header_row."
        if spare
        else "Write an empty field for a missing value, and check that the file is whole."
    )
    message = f"Line {record.line} has {len(record.fields)} fields, but the table has {width} columns. {advice}"
    return Invalid("ragged_row", message, [Fault(message, line=record.line)])


def _batches(rows: Iterator[list[str]], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    while batch := list(islice(rows, _BATCH_CELLS // len(schema) + 1)):
        columns = [pa.array([cell or None for cell in column], pa.string()) for column in zip(*batch, strict=True)]
        yield pa.record_batch(columns, schema=schema)
