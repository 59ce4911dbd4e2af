"""A table keeps its raw cells beside its own typing, so that a model can read them by its signature instead."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import IO, Any

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from app.errors import Damaged, Fault, Invalid, unknown_column
from app.notices import Notice
from app.tables.cells import Arrow, text_of
from app.tables.column_types import as_values, type_columns
from app.tables.columns import SCALES, Column, ColumnType, Label
from app.tables.options import ReadOptions
from app.tables.percents import has_percents, refuse_shares, with_scale

FORMAT = 1
ROW_GROUP = 2**17
_KEY = b"fitserve"


@dataclass(frozen=True)
class Table:
    cells: pa.Table
    columns: tuple[Column, ...]
    notices: tuple[Notice, ...] = ()

    def __len__(self) -> int:
        return int(self.cells.num_rows)

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def column(self, name: str) -> Column:
        if name not in self._by_name:
            raise unknown_column(name, self._by_name)
        return self._by_name[name]

    def cells_for(self, expected: Sequence[Column]) -> pa.Table:
        """The cells for a signature to read. Where they prove another decimal mark or date order, that holds."""
        cells = self.cells
        for model in expected:
            own = self._by_name.get(model.name)
            if own and own.type is model.type and own.type in SCALES:
                own, place = own.with_words_of(model), cells.schema.get_field_index(own.name)
                refuse_shares(model, own, cells[place])
                if own != model:
                    cells = cells.set_column(place, own.name, as_values(own, cells[place]))
        return cells

    def rows(self) -> list[dict[str, Label | None]]:
        """Every row, as replies give it."""
        shown = []
        for column, cells in zip(self.columns, self.cells.columns, strict=True):
            positions, distinct = column.read_distinct(cells)
            labels = [*map(column.show, distinct), None]
            shown.append([labels[position] for position in positions.tolist()])
        return [dict(zip(self._by_name, row, strict=True)) for row in zip(*shown, strict=True)]


def from_cells(cells: pa.Table, options: ReadOptions | None = None, notices: Sequence[Notice] = ()) -> Table:
    """Type an Arrow table."""
    columns, remarks = type_columns(cells, options or ReadOptions())
    return Table(cells, columns, (*notices, *remarks))


def save(table: Table, file: IO[bytes]) -> None:
    typing = {"format": FORMAT, "columns": list(map(asdict, table.columns)), "notices": table.notices}
    repeating = [column.name for column in table.columns if column.type in (ColumnType.CATEGORY, ColumnType.BOOLEAN)]
    cells = table.cells.replace_schema_metadata({_KEY: orjson.dumps(typing)})
    pq.write_table(cells, file, ROW_GROUP, use_dictionary=repeating, write_statistics=False, write_page_checksum=True)


def load(file: IO[bytes], names: Sequence[str] | None = None, offset: int = 0, limit: int | None = None) -> Table:
    """Only the named columns, in that order, and only the parts of the file that hold the rows asked for."""
    try:
        parquet = pq.ParquetFile(file, page_checksum_verification=True)
        whole = _described(orjson.loads(parquet.schema_arrow.metadata[_KEY]))
        columns = whole.columns if names is None else tuple(map(whole.column, dict.fromkeys(names)))
        rows = parquet.metadata.num_rows
        start, stop = min(offset, rows), rows if limit is None else min(offset + limit, rows)
        groups = range(start // ROW_GROUP, -(-stop // ROW_GROUP))
        wanted = [column.name for column in columns]
        cells = parquet.read_row_groups(groups, None if names is None else wanted).select(wanted)
    except (pa.ArrowInvalid, OSError, KeyError, TypeError) as error:
        raise Damaged("damaged_dataset", f"The stored dataset is damaged ({error}). Upload it again.") from error
    return Table(cells.slice(start % ROW_GROUP, stop - start).replace_schema_metadata(), columns, whole.notices)


def stack(tables: Sequence[Table]) -> Table:
    """The rows of all tables, each read by its own typing. Columns are matched by name."""
    first = tables[0]
    if len(tables) == 1:
        return first
    for number, table in enumerate(tables[1:], 2):
        if odd := sorted(first._by_name.keys() ^ table._by_name.keys()):
            message = (
                f"Datasets 1 and {number} cannot be stacked: only one of them has {', '.join(map(repr, odd[:20]))}."
            )
            raise Invalid("different_columns", message, [Fault(message, name) for name in odd[:20]])
    stacked = [_stack_column([(t.column(name), t.cells[name]) for t in tables]) for name in first._by_name]
    cells = pa.table([cells for _, cells in stacked], names=list(first._by_name))
    notices = dict.fromkeys(notice for table in tables for notice in table.notices)
    return Table(cells, tuple(column for column, _ in stacked), tuple(notices))


def _stack_column(parts: list[tuple[Column, Arrow]]) -> tuple[Column, Arrow]:
    first = parts[0][0]
    if signed := next((part for part in parts if has_percents(*part)), None):
        model = with_scale(*signed, signed[0].read_numbers(signed[1]))
        for part in parts:
            refuse_shares(model, *part)
    if all((column, cells.type) == (first, parts[0][1].type) for column, cells in parts):
        return first, pa.chunked_array([chunk for _, cells in parts for chunk in cells.chunks], parts[0][1].type)
    values = [as_values(column, cells) for column, cells in parts]
    filled = [column for (column, _), part in zip(parts, values, strict=True) if part.null_count < len(part)] or [first]
    types = {column.type for column in filled}
    if len(types) == 1 and filled[0].type not in (ColumnType.CATEGORY, ColumnType.TEXT):
        kind = next((part.type for part in values if part.null_count < len(part)), values[0].type)
        cells = pa.chunked_array([part if part.type == kind else pa.nulls(len(part), kind) for part in values])
        joined = filled[0].with_words_of(*filled) if filled[0].type in SCALES else filled[0]
        return replace(joined, has_time=any(column.has_time for column in filled)), cells
    if ColumnType.IMAGE in types:
        message = f"The datasets cannot be stacked: {first.name!r} holds images in only some of them."
        raise Invalid.at("different_columns", message, column=first.name)
    # The parts disagree, so the whole column decides, as if it had come in one file.
    texts = pa.table({first.name: pa.chunked_array([_as_texts(*part) for part in parts])})
    kept = {first.name: ColumnType.TEXT} if types == {ColumnType.TEXT} else {}
    if types == {ColumnType.CATEGORY} and all(column.is_index for column in filled):
        return Column(first.name, ColumnType.CATEGORY, is_index=True), texts[0]
    return from_cells(texts, ReadOptions(types=kept)).columns[0], texts[0]


def _as_texts(column: Column, cells: Arrow) -> pa.Array:
    if column.type in SCALES and (column.date_order or column.decimal == ","):
        cells = as_values(column, cells)
    return pa.array(map(text_of, cells.to_pylist()), pa.large_string())


def _described(typing: dict[str, Any]) -> Table:
    if typing["format"] > FORMAT:
        message = f"The dataset has format {typing['format']}; this release reads up to {FORMAT}. Upgrade Fitserve."
        raise Damaged("newer_format", message)
    columns = tuple(Column(**_frozen(fields | {"type": ColumnType(fields["type"])})) for fields in typing["columns"])
    return Table(pa.table({}), columns, tuple(Notice(**_frozen(fields)) for fields in typing["notices"]))


def _frozen(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
