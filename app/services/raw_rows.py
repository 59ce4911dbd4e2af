"""A request's cells as they came, in whichever protocol."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pyarrow as pa

from app.errors import Fault, Invalid, suggestion
from app.inference.records import Records
from app.notices import Notice
from app.tables.cells import Cells


@dataclass(slots=True)
class Rows:
    """Raw cells, by row or else by column."""

    count: int
    by_row: Sequence[Mapping[str, object]] | None
    by_column: Mapping[str, Cells]
    notices: Sequence[Notice] = ()

    @classmethod
    def of_records(cls, records: Any, field: str) -> Self:
        if type(records) is not Records and (type(records) is not list or not {dict}.issuperset(map(type, records))):
            raise misshapen(field, 'a list with one object for each row, such as [{"age": 30}]')
        return cls(len(records), records, {})

    @classmethod
    def of_lists(cls, columns: Any, field: str) -> Self:
        if type(columns) is not dict or not {list}.issuperset(map(type, columns.values())):
            raise misshapen(field, 'an object with one list for each column, such as {"age": [30, 41]}')
        return cls.of_columns(columns)

    @classmethod
    def of_columns(cls, columns: Mapping[str, Cells]) -> Self:
        by_length = {len(cells): name for name, cells in columns.items()}
        if len(by_length) > 1:
            (short, one), (long, other) = min(by_length.items()), max(by_length.items())
            message = f"Columns must be equally long, but {one!r} has {short:,} cells and {other!r} has {long:,}."
            raise Invalid.at("uneven_columns", message, column=one)
        return cls(next(iter(by_length), 0), None, columns)

    @classmethod
    def of_table(cls, table: pa.Table, notices: Sequence[Notice] = ()) -> Self:
        return cls(table.num_rows, None, dict(zip(table.column_names, table.columns, strict=True)), notices)

    def column(self, name: str) -> Cells:
        """One that is echoed, so no row may lack it."""
        if self.by_row is None:
            if name not in self.by_column:
                raise _absent_id(name, self.by_column)
            return self.by_column[name]
        for number, row in enumerate(self.by_row):
            if name not in row:
                raise _absent_id(name, row, number)
        return [row[name] for row in self.by_row]


def misshapen(field: str, wanted: str) -> Invalid:
    return Invalid("invalid_request", f"`{field}` must be {wanted}.", [Fault(f"It must be {wanted}.", field=field)])


def _absent_id(name: str, present: Mapping[str, object], row: int | None = None) -> Invalid:
    message = f"The id column {name!r} is absent{'' if row is None else f' from row {row}'}.{suggestion(name, present)}"
    return Invalid.at("absent_column", message, column=name, row=row)
