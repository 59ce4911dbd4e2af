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
