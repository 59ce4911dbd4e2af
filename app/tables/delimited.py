"""CSV and its kin, with every cell as text. Arrow splits regular files; Python's csv module takes the others."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched, islice

import pyarrow as pa
import pyarrow.csv

from app.errors import Invalid
from app.limits import MB, Limits
from app.notices import Notice
from app.tables.cells import holds, quote
from app.tables.guards import check_shape, gather, unreadable
from app.tables.layout import HEAD_ROWS, TOTAL, Layout, extent, find_layout, tidy
from app.tables.options import ReadOptions
from app.tables.short_rows import ShortRow, first_doubtful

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
    top = [[cell.strip().lstrip("\ufeff") for cell in record.fields] for record in head]
    layout = find_layout(top, options.header_row, expected)
    start = head[layout.start - 1].end if layout.start else 0
    cells = _split_regular(data, start, delimiter, len(layout.names), limits)
    if cells is None:
        cells, notices = _split_irregular(data, delimiter, layout, limits)
        layout = replace(layout, notices=layout.notices + notices)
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
        fields = next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error as error:
        message = f'A quote opens a cell on line {line} and does not close it. Inside a quoted cell, write " as "".'
        raise unreadable(message, line) from error
    if _may_be_rows(lines, delimiter, len(fields)):
        message = f"Quotes join lines {line} to {line + len(lines) - 1} into one row, though each looks like a row."
        raise unreadable(f'{message} Write a cell that is a quote as """", or use JSON Lines or Parquet.', line)


def _may_be_rows(lines: list[str], delimiter: str, width: int) -> bool:
    """Tokens, or ditto marks, that are quotes pair up by chance. Texts have commas, but seldom tabs."""
    if width == 1 or any(text.count(delimiter) != width - 1 for text in lines if text.strip()):
        return False
    return delimiter == "\t" or all('"' in text.rstrip("\r\n").split(delimiter) for text in (lines[0], lines[-1]))


def _split_irregular(data: bytes, delimiter: str, layout: Layout, limits: Limits) -> tuple[pa.Table, list[Notice]]:
    """Blank fields may be spare, and unnamed ones absent."""
    width, needed = len(layout.names), extent(layout.names)
    short: list[ShortRow] = []

    def rows() -> Iterator[list[str]]:
        records = islice(_records(data, delimiter), layout.start, None)
        for row, record in enumerate(_body(records, width, needed)):
            fields = record.fields
            if len(fields) < needed and any(fields) and not _is_note(fields) and not TOTAL.fullmatch(fields[0]):
                is_cut = record.end == len(data) and not data.endswith((b"\n", b"\r"))
                short.append(ShortRow(row, len(fields), record.line, is_cut))
            yield fields[:width] + [""] * (width - len(fields))

    schema = _schema(width)
    cells = gather(_batches(rows(), schema), schema, limits)
    if not short:
        return cells, []
    if doubtful := first_doubtful(cells, short, needed):
        advice = "Write an empty field for a missing value, and check that the file is whole."
        raise _ragged(doubtful.line, doubtful.fields, width, advice)
    message = f"Rows that end early were read with their last cells missing: {len(short):,}, from line {short[0].line}."
    return cells, [Notice("short_rows", message)]


def _body(records: Iterable[_Record], width: int, needed: int) -> Iterator[_Record]:
    """Without empty lines, and with an empty row before each note. Notes may stand only at the very end."""
    note = None
    for record in records:
        fields = record.fields
        if not fields or (len(fields) == 1 < width and not fields[0].strip()):
            continue
        if spare := next(filter(str.strip, fields[width:]), None):
            advice = (
                f"{quote(spare)} has no column. Quote cells that hold the delimiter, or set delimiter or header_row."
            )
            raise _ragged(record.line, len(fields), width, advice)
        if needed > 1 and _is_note(fields):
            note = note or record
            yield replace(record, fields=[])
        elif note and any(fields):
            raise _ragged(note.line, 1, width, "Remove it if it is a note, or write an empty field for each column.")
        yield record


def _is_note(fields: list[str]) -> bool:
    return len(fields) == 1 and " " in fields[0].strip()


def _ragged(line: int, fields: int, width: int, advice: str) -> Invalid:
    message = f"Line {line} has {fields} fields, but the table has {width} columns. {advice}"
    return Invalid.at("ragged_row", message, line=line)


def _batches(rows: Iterator[list[str]], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    for batch in batched(rows, _BATCH_CELLS // len(schema) + 1, strict=False):
        columns = [pa.array([cell or None for cell in column], pa.string()) for column in zip(*batch, strict=True)]
        yield pa.record_batch(columns, schema=schema)
