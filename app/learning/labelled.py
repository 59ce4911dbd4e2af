"""A table's labelled rows, and the columns that weigh, order or mark them. `numbers` are their places in the table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from app.arrays import Floats, Ints
from app.errors import Invalid
from app.inference.encoding import DAY_SECONDS
from app.inference.signature import Input, Signature
from app.inference.tasks import Task
from app.learning.checks import PARTS, feature_names, free_names
from app.learning.entry_needs import as_category, model_group
from app.learning.recipe import Recipe
from app.learning.rows import Rows
from app.learning.screening import named_like_key, screen_columns, with_inputs
from app.learning.splits import Timeline, own_group_if_missing
from app.notices import Notice
from app.tables.columns import ColumnType
from app.tables.percents import with_scale
from app.tables.table import Table


def labelled_rows(
    table: Table, recipe: Recipe, task: Task, y: Floats, notices: list[Notice], given: Sequence[Input] = ()
) -> tuple[Rows, Ints]:
    """Without the columns that would mislead. The `given` inputs replace the dataset's own reading of theirs."""
    numbers, group = np.flatnonzero(~np.isnan(y)), model_group(recipe)
    own, names = {item.column.name: item for item in given}, _screened_names(recipe, table.cells.column_names)
    signature = Signature(tuple(own.get(name) or input_of(table, name, name == group) for name in names))
    values = signature.read_columns({name: table.cells[name] for name in names}, len(table))
    signature = Signature(
        tuple(
            replace(item, column=with_scale(item.column, table.cells[item.column.name], read))
            for item, read in zip(signature.inputs, values.numbers.T, strict=True)
        )
    )
    weights = weights_of(table, recipe.preprocessing.sample_weight, numbers)
    rows = Rows(task, signature, values.take(numbers), y[numbers], weights)
    return _without_misleading_columns(rows, recipe, notices), numbers


def input_of(table: Table, name: str, names_groups: bool = False) -> Input:
    column = as_category(table.column(name)) if names_groups else table.column(name)
    if column.type is not ColumnType.CATEGORY:
        return Input(column)
    return Input(column, tuple(sorted(map(str, column.read_distinct(table.cells[name])[1]))))


def weights_of(table: Table, name: str | None, numbers: Ints) -> Floats | None:
    if name is None:
        return None
    weights = _complete(table, name, numbers, "sample_weight")
    if weights.min() < 0 or not weights.any():
        raise Invalid("bad_weights", f"The weights in {name!r} must be zero or more, and not all zero.")
    return weights


def timeline_of(table: Table, recipe: Recipe, numbers: Ints) -> Timeline | None:
    name = recipe.split.time
    if name is None:
        return None
    unit = DAY_SECONDS if table.column(name).type is ColumnType.DATETIME else 1
    return Timeline(_complete(table, name, numbers, "split.time"), recipe.split.gap * unit)


def marks_of(table: Table, name: str) -> Ints:
    """-1 where a row has no known mark."""
    column = table.column(name)
    positions, distinct = column.read_distinct(table.cells[name])
    return np.array([*(PARTS.get(str(column.show(value)).lower(), -1) for value in distinct), -1])[positions]


def marked_parts(table: Table, name: str, numbers: Ints) -> Ints:
    parts = marks_of(table, name)[numbers]
    if parts.min() < 0:
        row, column = int(numbers[parts.argmin()]), table.column(name)
        mark = column.show(column.read_cell(table.cells[name][row].as_py()))
        found = "an empty cell" if mark is None else str(mark).lower()
        message = f"{name!r} must mark each row `train`, `validation` or `test`, but row {row} has {found}."
        raise Invalid("bad_split", message)
    return parts


def _screened_names(recipe: Recipe, names: list[str]) -> list[str]:
    """An id that is no feature must still group the split."""
    return list(dict.fromkeys([*feature_names(recipe, names), *filter(named_like_key, free_names(recipe, names))]))


def _complete(table: Table, name: str, numbers: Ints, option: str) -> Floats:
    column = table.column(name).read_numbers(table.cells[name])[numbers]
    if np.isnan(column).any():
        row = numbers[np.isnan(column).argmax()]
        raise Invalid(
            "missing_value", f"`{option}` needs a value in every labelled row, but {name!r} has none in row {row}."
        )
    return column


def _without_misleading_columns(rows: Rows, recipe: Recipe, notices: list[Notice]) -> Rows:
    found, names, split = screen_columns(rows), rows.signature.names, recipe.split
    wanted = set(feature_names(recipe, names))
    allowed = [position for position, name in enumerate(names) if name in wanted]
    grouping = {position for position, name in enumerate(names) if name == model_group(recipe)}
    forced = set(allowed) if recipe.features else grouping
    reasons = dict.fromkeys(found.ids, "id_column") | dict.fromkeys(found.constants, "constant_column")
    entity = next((position for position in found.entities if position not in grouping), None)
    if (
        entity is not None
        and entity not in forced
        and len(names) > 1
        and not (split.group or split.time or split.column)
    ):
        ids = rows.values.numbers[:, entity]
        groups = np.where(np.isnan(ids), -1, np.unique(ids, return_inverse=True)[1])
        rows = replace(rows, groups=own_group_if_missing(groups))
        reasons[entity] = "grouped_by_id"
    kept = [position for position in allowed if position in forced or position not in reasons]
    kept = kept or [max(allowed, key=lambda position: (position not in found.constants, position))]
    messages = {
        "id_column": "Left out, since an id or row number says nothing about new rows: {}. `features` forces it in.",
        "constant_column": "Left out, since every row has the same value: {}.",
        "grouped_by_id": "The id {} repeats, so its rows stay on one side of every split, and it is not a feature. "
        "Set `split.group`, or list it in `features`, to decide otherwise.",
    }
    for code, message in messages.items():
        told = allowed if code != "grouped_by_id" else range(len(names))
        if columns := tuple(names[p] for p in told if reasons.get(p) == code and p not in kept):
            notices.append(Notice(code, message.format(", ".join(map(repr, columns[:20]))), columns))
    return with_inputs(rows, tuple(kept))
