"""From a file's bytes to a table. The format is told from the content, never from a name."""

import base64
import re
import unicodedata
import zipfile
import zlib
from codecs import BOM_UTF8
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from app.errors import Invalid
from app.limits import Limits
from app.notices import Notice
from app.tables.cells import is_numeric, plain
from app.tables.column_types import conform
from app.tables.columns import Column, ColumnType
from app.tables.delimited import find_delimiter, read_delimited
from app.tables.formats import BINARY_FORMATS, FORMATS, TEXT_FORMATS
from app.tables.guards import check_cell_lengths, check_names, check_shape, unreadable
from app.tables.image_columns import surveyed, with_images_surveyed
from app.tables.image_folders import FILE, IMAGE, read_image_folders
from app.tables.images import bytes_as_text, is_image
from app.tables.options import ReadOptions
from app.tables.percents import has_percents, refuse_shares
from app.tables.records import to_array
from app.tables.table import Table, from_cells
from app.tables.unpacking import members, unpack

_USUAL = (pa.float64(), pa.string(), pa.int64(), pa.large_string(), pa.bool_())
_NOT_A_TABLE = re.compile(rb"(?i)\s*<(!doctype|html|\?xml)|%PDF-|([^\x00-\x08]{0,200}[\x00-\x08]){2}")
_FENCE = re.compile(rb"\s*+```\w*+(?=[\r\n])")  # Around a table that was copied from Markdown.
# What the libraries raise for a file that is cut short or damaged.
_DAMAGE = (
    pa.ArrowException,
    zipfile.BadZipFile,
    zlib.error,
    OSError,
    EOFError,
    ValueError,
    OverflowError,
    RuntimeError,
)


def read_table(source: Path | bytes, options: ReadOptions, limits: Limits) -> Table:
    """A file as a typed table with at least one row."""
    cells, options, notices = _read(source, options, limits, [column.name for column in options.like])
    if not cells.num_rows:
        raise Invalid("no_rows", "The table has no rows. Send at least one under the header.")
    return with_images_surveyed(from_cells(cells, options, notices), options.from_folders, limits)


def read_cells(
    source: Path | bytes, options: ReadOptions, limits: Limits, expected: Sequence[Column] = ()
) -> tuple[pa.Table, list[Notice]]:
    """A file's cells for the `expected` columns, a model's signature, to read. An image file is one row.

    A row of empty cells stays, or the predictions after it would no longer line up with the caller's rows.
    """
    source = source.read_bytes() if isinstance(source, Path) else source
    pictured = [column.name for column in expected if column.type is ColumnType.IMAGE]
    if len(pictured) == 1 and is_image(source):
        return pa.table({pictured[0]: [bytes_as_text(source)]}), []
    options = replace(options, keep_blank_rows=True)
    cells, options, notices = _read(source, options, limits, [column.name for column in expected])
    if options.from_folders:  # So that a fault is told by its file, and not by its row.
        surveyed(Column(IMAGE, ColumnType.IMAGE), cells[IMAGE], cells[FILE], limits)
        notices = [notice for notice in notices if {column.name for column in expected} >= set(notice.columns)]
    in_percent = [column for column in expected if column.scale == "percents" and column.name in cells.column_names]
    unsigned = [column for column in in_percent if not has_percents(column, cells[column.name])]
    cells, remarks = conform(cells, expected, options)
    for column in unsigned:
        refuse_shares(column, column, cells[column.name])
    return cells, notices + remarks


def _read(
    source: Path | bytes, options: ReadOptions, limits: Limits, expected: Sequence[str]
) -> tuple[pa.Table, ReadOptions, list[Notice]]:
    try:
        cells, options, notices = _split(source, options, limits, expected)
        columns = [_flat(column) for column in cells.columns]
        cells = pa.table(columns, names=_names(cells.column_names))
    except FileNotFoundError:
        raise
    except _DAMAGE as error:
        reason = str(error).strip().partition("\n")[0][:200]
        raise unreadable(f"The file is damaged or cut short ({reason}). Save or send it again.") from error
    check_shape(cells.num_rows, cells.num_columns, limits)
    check_names(cells.column_names)
    check_cell_lengths(cells.drop_columns([IMAGE]) if options.from_folders else cells, limits)
    return cells, options, notices


def _split(
    source: Path | bytes, options: ReadOptions, limits: Limits, expected: Sequence[str]
) -> tuple[pa.Table, ReadOptions, list[Notice]]:
    data = unpack(source.read_bytes() if isinstance(source, Path) else source, limits)
    if isinstance(data, zipfile.ZipFile):
        if pictures := read_image_folders(data, options, limits):
            return pictures
        names = members(data)
        raise unreadable(
            f"The zip file must hold one table, but has {len(names)} files: {names[:5]}. "
            "Images need one folder for each label."
        )
    for format in BINARY_FORMATS:
        if format.start.match(data):
            cells, notices = format.read(data, options, limits, expected)
            return cells, options, notices
    data, notices = _to_utf8(data, options.encoding)
    if fence := _FENCE.match(data):
        data = data[fence.end() :].rstrip().removesuffix(b"```")
    if _NOT_A_TABLE.match(data):
        *others, last = (format.name for format in FORMATS)
        raise unreadable(
            f"The file is not CSV, {', '.join(others)} or {last}, plain or in gzip or zip. "
            "If it is text in UTF-16 without a byte order mark, set encoding."
        )
    for format in TEXT_FORMATS:
        if format.start.match(data):
            cells, remarks = format.read(data, options, limits, expected)
            return cells, options, notices + remarks
    if not options.delimiter:
        options = replace(options, delimiter=find_delimiter(data, expected))
        if options.delimiter != ",":
            notices.append(Notice("delimiter", f"Cells were split at {options.delimiter!r}. Set delimiter otherwise."))
    cells, remarks = read_delimited(data, options, limits, expected)
    if cells.num_columns == 1 and not expected and re.search(r"[\s,;:|]", cells.column_names[0]):
        remarks.append(Notice("one_column", "The file was read as one column. If it has more, set delimiter."))
    return cells, options, notices + remarks


def _to_utf8(data: bytes, encoding: str | None) -> tuple[bytes, list[Notice]]:
    from bs4 import UnicodeDammit

    if encoding:
        try:
            return data.decode(encoding).removeprefix("\ufeff").encode(), []
        except (LookupError, ValueError) as error:
            message = f"The file cannot be decoded as {encoding!r}: {error}. Correct the option encoding."
            raise Invalid.at("bad_option", message, field="encoding") from error
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    if data and decoded.contains_replacement_characters:
        raise unreadable("The file is not text in UTF-8, UTF-16 or Windows-1252. If it is a table, set encoding.")
    if decoded.original_encoding in (None, "utf-8"):
        return data.removeprefix(BOM_UTF8), []
    message = f"The file was decoded as {decoded.original_encoding}. Set encoding if its letters look wrong."
    return (decoded.unicode_markup or "").encode(), [Notice("encoding", message)]


def _flat(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text, numbers, booleans and timestamps stay as they are; whatever else becomes one of those."""
    if column.type in _USUAL:
        return column
    column = plain(column)
    if column.type in _USUAL or is_numeric(column) or pa.types.is_timestamp(column.type):
        return column
    return pa.chunked_array([to_array(_with_images_as_text(column.to_pylist()))])


def _with_images_as_text(cells: list[object]) -> Sequence[object]:
    """Binary cells, alone or beside their path as Hugging Face's datasets hold them. A broken one is named later."""
    files = [cell.get("bytes") if isinstance(cell, dict) else cell for cell in cells]
    if not any(isinstance(file, bytes) and is_image(file) for file in files):
        return cells
    return [base64.b64encode(file).decode() if isinstance(file, bytes) else file for file in files]


def _names(names: Sequence[str]) -> list[str]:
    cleaned = [unicodedata.normalize("NFC", name.strip()) for name in names]
    return [name or f"Unnamed: {position}" for position, name in enumerate(cleaned)]
