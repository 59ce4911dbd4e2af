"""A table with computed columns added."""

from collections.abc import Collection, Mapping, Sequence
from itertools import count

import pyarrow as pa

from app.tables.columns import ColumnType, Label
from app.tables.options import ReadOptions
from app.tables.table import Table, from_cells


def with_columns(table: Table, added: Mapping[str, Sequence[Label]], types: Mapping[str, ColumnType]) -> Table:
    """The table's own cells and typing stay as they are. A name that is taken gets a number."""
    cells = table.cells
    for name, values in added.items():
        new = pa.table({_free_name(name, cells.column_names): values})
        [column] = from_cells(new, ReadOptions(dict.fromkeys(new.column_names, types[name]))).columns
        cells = cells.append_column(column.name, new[0])
        table = Table(cells, (*table.columns, column), table.notices)
    return table


def _free_name(name: str, taken: Collection[str]) -> str:
    return next(free for number in count(1) if (free := name + f"_{number}" * (number > 1)) not in taken)
