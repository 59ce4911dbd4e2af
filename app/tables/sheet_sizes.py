"""A sheet is loaded as one rectangle, so a single cell far from the table can ask for more memory than there is."""

import io
import re
import zipfile
from xml.etree import ElementTree

from app.errors import Invalid
from app.limits import MB, Limits
from app.tables.guards import check_shape
from app.tables.layout import HEAD_ROWS

_SMALL = 5_000_000  # Cells that a rectangle may have however empty it is.
_EMPTIEST = 100  # Beyond that, it may have so many for each that is filled.
_INDEXES = ("workbook.xml", "_rels/workbook.xml.rels")
_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_FILLED = re.compile(rb'<(?:\w+:)?c (?:[^<>]* )?r="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)><(?!/)')


def check_sheet(data: bytes, name: str, limits: Limits) -> None:
    """Measures a sheet of an xlsx workbook before it is loaded. The other formats' readers bound their sheets."""
    if not data.startswith(b"PK"):
        return
    archive = zipfile.ZipFile(io.BytesIO(data))
    if (part := _part_of(archive, name)) is None:
        return
    rows = columns = filled = 0
    with archive.open(part) as file:
        block = file.read(MB)
        # The declared size also counts cells that are merely formatted, so it can acquit but not convict.
        if (declared := _DIMENSION.search(block)) and _position(declared[1]) * int(declared[2]) <= _SMALL:
            return
        while block:
            if cells := _FILLED.findall(block):
                letters, numbers = zip(*cells, strict=True)
                rows, columns = max(rows, *map(int, numbers)), max(columns, *map(_position, set(letters)))
                filled += len(cells)
            block = (more := file.read(MB)) and block[-200:] + more
    if rows * columns > max(_SMALL, _EMPTIEST * filled):
        message = (
            f"The sheet {name!r} reaches to row {rows:,} and column {columns:,}, but is nearly empty. "
            "Clear the cells that lie far from the table (Ctrl+End leads there), or set sheet to read another."
        )
        raise Invalid("stray_cell", message)
    check_shape(rows - HEAD_ROWS, columns, limits)


def _part_of(archive: zipfile.ZipFile, name: str) -> str | None:
    try:
        book, links = (ElementTree.fromstring(archive.read(f"xl/{part}")) for part in _INDEXES)
    except KeyError, ElementTree.ParseError:
        return None
    sheets = [sheet for sheet in book.iterfind(".//{*}sheet") if sheet.get("name") == name]
    ids = {value for sheet in sheets for key, value in sheet.items() if key.endswith("}id")}
    targets = [link.get("Target", "") for link in links if link.get("Id") in ids]
    parts = [target[1:] if target.startswith("/") else f"xl/{target}" for target in targets]
    return next((part for part in parts if part in archive.namelist()), None)


def _position(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
