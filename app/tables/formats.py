"""Every file format that shows itself by how it starts. Any other text is taken as CSV."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from app.limits import Limits
from app.notices import Notice
from app.tables.columnar import read_arrow, read_parquet
from app.tables.options import ReadOptions
from app.tables.records import ARFF_START, JSON_START, read_arff, read_json
from app.tables.workbooks import read_workbook

# The last argument has the names that a header is expected to have, if any are known.
type Reader = Callable[[bytes, ReadOptions, Limits, Sequence[str]], tuple[pa.Table, list[Notice]]]


@dataclass(frozen=True)
class FileFormat:
    """`media_types` only tell a file from a JSON request, as the body of `/predict`. Its `start` tells its format."""

    name: str
    start: re.Pattern[bytes]
    read: Reader
    media_types: tuple[str, ...]


def without_options(read: Callable[[bytes, Limits], pa.Table]) -> Reader:
    """For a format that names its own columns, and so leaves nothing to guess or to report."""
    return lambda data, options, limits, expected: (read(data, limits), [])


BINARY_FORMATS = (
    FileFormat(
        "Excel",
        re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0"),
        read_workbook,
        (
            "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
            "application/vnd.ms-excel",
            "application/vnd.oasis.opendocument.spreadsheet",
        ),
    ),
    FileFormat(
        "Parquet",
        re.compile(rb"PAR1\x15"),
        without_options(read_parquet),
        ("application/vnd.apache.parquet", "application/x-parquet"),
    ),
    FileFormat(
        "Arrow",
        re.compile(rb"ARROW1\0\0|\xff{4}"),
        without_options(read_arrow),
        ("application/vnd.apache.arrow.stream", "application/vnd.apache.arrow.file"),
    ),
)
# These are decoded first, and given to their readers in UTF-8.
TEXT_FORMATS = (
    FileFormat("JSON", JSON_START, without_options(read_json), ("application/x-ndjson", "application/jsonl")),
    FileFormat("ARFF", ARFF_START, without_options(read_arff), ("text/x-arff",)),
)
FORMATS = (*BINARY_FORMATS, *TEXT_FORMATS)
