"""A table out of the gzip or zip that it came in."""

import gzip
import io
import re
import zipfile
from typing import IO

from app.limits import MB, Limits
from app.tables.guards import check_bytes, unreadable
from app.tables.image_folders import is_picture
from app.tables.options import ReadOptions as ReadOptions

PACKED_TYPES = ("application/gzip", "application/x-gzip", "application/zip", "application/x-zip-compressed")

_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"
_WORKBOOK_PARTS = {"[Content_Types].xml", "META-INF/manifest.xml"}
_BESIDE_THE_TABLE = re.compile(r"(^|/)(__MACOSX/|\.|readme|licen[cs]e|metadata)|/$|\.(md|pdf|names)$", re.IGNORECASE)


def unpack(data: bytes, limits: Limits) -> bytes | zipfile.ZipFile:
    """Out of gzip or zip, twice at most: a zipped workbook is a zip in a zip. A zip of no one table stays as it is."""
    for _ in range(2):
        if data.startswith(_GZIP):
            data = _read_within(gzip.GzipFile(fileobj=io.BytesIO(data)), limits)
        if data.startswith(_ZIP):
            archive = zipfile.ZipFile(io.BytesIO(data))
            check_bytes(sum(member.file_size for member in archive.infolist()), limits)
            if _WORKBOOK_PARTS.intersection(archive.namelist()):
                return data
            names = members(archive)
            if len(names) != 1 or is_picture(archive, archive.getinfo(names[0])):
                return archive
            data = _read_within(archive.open(names[0]), limits)
    if data.startswith(_ZIP):
        raise unreadable("The file is an archive within archives. Unpack it first.")
    return data


def members(archive: zipfile.ZipFile) -> list[str]:
    return [name for name in archive.namelist() if not _BESIDE_THE_TABLE.search(name)] or archive.namelist()


def _read_within(file: IO[bytes] | gzip.GzipFile, limits: Limits) -> bytes:
    """Measured before it is kept, so that a small file cannot take memory by being large unpacked."""
    while file.read(MB):
        check_bytes(file.tell(), limits)
    size = file.tell()
    file.seek(0)
    return file.read(size)
