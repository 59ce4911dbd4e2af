"""Stored tables as a fit's process reads them. It imports this module, so this imports no database code."""

from collections.abc import Sequence
from dataclasses import replace

from app.learning.results import Card
from app.storage import Storage
from app.tables.cells import Arrow, holds, is_text
from app.tables.columns import Column, ColumnType
from app.tables.table import Table, load, stack


def load_table(
    storage: Storage, key: str, names: Sequence[str] | None = None, offset: int = 0, limit: int | None = None
) -> Table:
    with storage.open(key) as file:
        return load(file, names, offset, limit)


def load_stacked(storage: Storage, keys: Sequence[str]) -> Table:
    return stack([load_table(storage, key) for key in keys])


def load_like(storage: Storage, keys: Sequence[str], serving: Card | None) -> Table:
    """For a version that reads requests as the serving one does, as far as the table leaves that open.

    Otherwise next month's export could change the meaning of rows sent by position, or of a date such as 04/03/26.
    """
    table = load_stacked(storage, keys)
    if serving is None:
        return table
    places = {column.name: place for place, column in enumerate(serving.signature)}
    notations = {(column.name, column.type): serving.notations.get(column.name) for column in serving.signature}
    columns = tuple(
        _written_as(column, table.cells[column.name], notations[key])
        if (key := (column.name, column.type)) in notations
        else column
        for column in sorted(table.columns, key=lambda column: places.get(column.name, len(places)))
    )
    return Table(table.cells_for(columns).select([column.name for column in columns]), columns, table.notices)


def _written_as(column: Column, cells: Arrow, notation: str | None) -> Column:
    if column.type is ColumnType.DATETIME:
        return replace(column, date_order=column.date_order or notation)
    if column.type is not ColumnType.NUMBER or column.decimal == (notation or "."):
        return column
    return column if is_text(cells) and holds(cells, "[.,]") else replace(column, decimal=notation or ".")
