"""Excel and OpenDocument workbooks."""

import io
from collections.abc import Sequence
from itertools import islice

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from app.errors import Invalid, suggestion
from app.limits import Limits
from app.notices import Notice
from app.tables.cells import text_of
from app.tables.guards import check_shape, unreadable
from app.tables.layout import HEAD_ROWS, find_layout, tidy
from app.tables.options import ReadOptions
from app.tables.records import to_array
from app.tables.sheet_sizes import check_sheet


def read_workbook(
    data: bytes, options: ReadOptions, limits: Limits, expected: Sequence[str]
) -> tuple[pa.Table, list[Notice]]:
    try:
        sheet, notices = _choose_sheet(data, options.sheet, limits, expected)
    except CalamineError as error:
        raise unreadable(f"The workbook cannot be opened ({error}). Save it again, without a password.") from error
    last_row, last_column = sheet.end or (0, 0)
    check_shape(last_row - HEAD_ROWS, last_column + 1, limits)
    first_column = sheet.start[1] if sheet.start else 0
    rows = [row[first_column:] for row in sheet.to_python(skip_empty_area=False)]  # Numbered as the user sees them.
    head = [[text_of(cell) or "" for cell in row] for row in rows[: HEAD_ROWS + (options.header_row or 0)]]
    layout = find_layout(head, options.header_row, expected)
    body = rows[layout.start :]
    columns = [to_array([None if row[n] == "" else row[n] for row in body]) for n in range(len(layout.names))]
    cells, remarks = tidy(pa.table(columns, names=layout.names), layout, options.keep_blank_rows)
    return cells, notices + remarks


def _choose_sheet(
    data: bytes, name: str | None, limits: Limits, expected: Sequence[str]
) -> tuple[CalamineSheet, list[Notice]]:
    """The named sheet; else, of the visible ones, that with the expected columns or with the most cells."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))

    def load(title: str) -> CalamineSheet:
        check_sheet(data, title, limits)
        return book.get_sheet_by_name(title, load_merged_cells=False)

    if name is not None:
        if name not in book.sheet_names:
            known = ", ".join(map(repr, book.sheet_names))
            message = f"The workbook has no sheet {name!r}, only {known}.{suggestion(name, book.sheet_names)}"
            raise Invalid.at("unknown_sheet", message, field="sheet")
        return load(name), []
    shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    titles = [each.name for each in book.sheets_metadata if (each.typ, each.visible) == shown]
    sheets = [sheet for sheet in map(load, titles) if sheet.height]
    if not sheets:
        raise Invalid("empty_file", "Every visible sheet of the workbook is empty.")

    def promise(sheet: CalamineSheet) -> tuple[int, int]:
        found = max(len(set(expected).intersection(map(text_of, row))) for row in islice(sheet.iter_rows(), HEAD_ROWS))
        return found, sheet.height * sheet.width

    chosen = max(sheets, key=promise)
    message = f"Of {len(sheets)} sheets, only {chosen.name!r} was read. Set sheet to read another."
    return chosen, [Notice("sheet_chosen", message)] if len(sheets) > 1 else []
