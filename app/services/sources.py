"""Stored tables as a fit's process reads them. It imports this module, so this imports no database code."""

from collections.abc import Sequence

from app.storage import Storage
from app.tables.table import Table, load, stack


def load_stacked(storage: Storage, keys: Sequence[str]) -> Table:
    tables = []
    for key in keys:
        with storage.open(key) as file:
            tables.append(load(file))
    return stack(tables)


def load_ordered(storage: Storage, keys: Sequence[str], first: Sequence[str]) -> Table:
    """With those of its columns that are in `first` leading, in that order."""
    table, places = load_stacked(storage, keys), {name: place for place, name in enumerate(first)}
    columns = tuple(sorted(table.columns, key=lambda column: places.get(column.name, len(places))))
    return Table(table.cells.select([column.name for column in columns]), columns, table.notices)
