"""Checks every image of a column, and decides the shape that they are all read at."""

import math
from collections.abc import Callable
from dataclasses import replace
from statistics import median_low

import pyarrow as pa

from app.errors import Invalid
from app.limits import MB, Limits
from app.tables import images
from app.tables.columns import Column, ColumnType
from app.tables.guards import check_image_count
from app.tables.image_folders import FILE, SPLIT
from app.tables.table import Table

SIDE = 32
MOST_PIXELS_READ = SIDE * SIDE


def with_images_surveyed(table: Table, from_folders: bool, limits: Limits) -> Table:
    """A file's path or split folder says nothing of new images, so like a row index it is no feature."""
    files = table.cells[FILE] if from_folders else None
    columns = (surveyed(*pair, files, limits) for pair in zip(table.columns, table.cells.columns, strict=True))
    marked = (replace(one, is_index=True) if from_folders and one.name in (FILE, SPLIT) else one for one in columns)
    return replace(table, columns=tuple(marked))


def surveyed(column: Column, cells: pa.ChunkedArray, files: pa.ChunkedArray | None, limits: Limits) -> Column:
    """`files` are the rows' names in a zip. A column that is typed like another keeps that one's shape."""
    if column.type is not ColumnType.IMAGE:
        return column
    positions, texts = column.read_distinct(cells)
    check_image_count(len(texts), limits)

    def each[T](read: Callable[[str], T]) -> list[T]:
        results = []
        for position, text in enumerate(texts):
            try:
                results.append(read(str(text)))
            except ValueError as error:
                row = int((positions == position).argmax())
                place = f"Row {row} of column {column.name!r}" if files is None else f"The file {files[row].as_py()!r}"
                code = "too_many_pixels" if isinstance(error, images.TooManyPixels) else "bad_image"
                message = f"{place} cannot be read. {error}"
                raise Invalid.at(code, message, column=column.name, row=row) from error
        return results

    def described(text: str) -> tuple[int, int, bool]:
        image = images.opened(text, limits.max_image_pixels)
        longest, seen = max(image.size), images.as_seen(image, SIDE)
        reduced = longest / max(seen.size)
        return round(seen.height * reduced), round(seen.width * reduced), images.has_colour(seen)

    # Headers first: a few bytes can stand for very many pixels.
    pixels = sum(each(lambda text: math.prod(images.opened(text, limits.max_image_pixels).size)))
    if pixels > limits.max_unpacked_mb * MB:
        message = f"The images have {pixels:,} pixels in all, which count as a byte each. Shrink them."
        raise Invalid("too_many_pixels", f"{message} {limits.describe('max_unpacked_mb')}")
    found = each(described) or [(1, 1, False)]
    return replace(column, shape=column.shape or _shape(found), most_pixels=limits.max_image_pixels)


def _shape(found: list[tuple[int, int, bool]]) -> tuple[int, int, int]:
    """The middle size, shrunk in proportion if it is large; in colour if any image has some."""
    heights, widths, colours = zip(*found, strict=True)
    height, width = median_low(heights), median_low(widths)
    scale = min(math.sqrt(MOST_PIXELS_READ / (height * width)), MOST_PIXELS_READ / max(height, width), 1)
    return max(round(height * scale), 1), max(round(width * scale), 1), 3 if any(colours) else 1
