"""A workbook's cell that shows 12% holds 0.12, and is saved to CSV as `12%`, which is read as 12.

So one column can come on two scales. A signature notes which of them training had, and the other is refused.
"""

from dataclasses import replace

import numpy as np

from app.arrays import Floats
from app.errors import Invalid
from app.tables.cells import Arrow, holds, is_text
from app.tables.columns import Column, ColumnType

HEAD_ROWS = 1000
FEWEST_SHARES = 10


def has_percents(column: Column, cells: Arrow) -> bool:
    return column.type is ColumnType.NUMBER and is_text(cells) and holds(cells[:HEAD_ROWS], "%")


def with_scale(column: Column, cells: Arrow, numbers: Floats) -> Column:
    """`numbers` are the cells as the column reads them."""
    if column.type is not ColumnType.NUMBER:
        return column
    sizes = _sizes(numbers)
    if has_percents(column, cells):
        return replace(column, scale="percents") if len(sizes) and np.median(sizes) > 1 else column
    return replace(column, scale="shares") if _are_shares(sizes) else column


def refuse_shares(model: Column, own: Column, cells: Arrow) -> None:
    """A few small numbers may well be percentages without their sign; a whole column of them is in doubt."""
    if model.type is own.type is ColumnType.NUMBER and model.scale == "percents" and not has_percents(own, cells):
        sizes = _sizes(own.read_numbers(cells))
        if len(sizes) >= FEWEST_SHARES and _are_shares(sizes):
            message = (
                f"Column {model.name!r} has only shares, such as {sizes.min():g}, where other data had percentages. "
                "Write it with % signs, as a spreadsheet does when it saves as CSV."
            )
            raise Invalid.at("ambiguous_percent", message, column=model.name)


def _sizes(numbers: Floats) -> Floats:
    sizes: Floats = np.abs(numbers)
    return sizes[sizes > 0]


def _are_shares(sizes: Floats) -> bool:
    return len(sizes) > 0 and bool(sizes.min() < 1 and sizes.max() <= 1)
