"""A table and a recipe to labelled rows, a test split and folds."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from app.arrays import Floats, Ints
from app.errors import Invalid
from app.inference.encoding import DAY_SECONDS
from app.inference.signature import Input, Signature
from app.inference.tasks import Classification, Tagging, Task
from app.inference.values import UNSEEN
from app.learning.checks import PARTS, TEST, TRAIN, VALIDATION, feature_names, free_names
from app.learning.entry_needs import as_category, model_group, wants_pool
from app.learning.pool import Pool
from app.learning.recipe import CrossValidation, Recipe
from app.learning.rows import Rows
from app.learning.screening import class_notices, copies, disguised_targets, named_like_key, screen_columns, with_inputs
from app.learning.sequences import reading
from app.learning.splits import Fold, Timeline, group_numbers, hold_out, make_folds, own_group_if_missing
from app.learning.targets import make_task, task_name
from app.limits import Limits
from app.notices import Notice
from app.tables.columns import ColumnType
from app.tables.summary import summarize_column
from app.tables.table import Table

MOST_LEVELS = 20_000


@dataclass(frozen=True)
class Problem:
    """Folds count within `train`. `train_numbers` and `test_numbers` give each row's place in the dataset."""

    train: Rows
    test: Rows
    train_numbers: Ints
    test_numbers: Ints
    folds: tuple[Fold, ...]
    timeline: Timeline | None
    unlabelled: int
    seed: int
    notices: tuple[Notice, ...]
    memo: dict[str, object] = field(default_factory=dict, compare=False)

    @property
    def checked(self) -> Ints:
        """The row that each out-of-fold output is for, fold after fold."""
        return np.concatenate([np.empty(0, np.int64), *(fold.check for fold in self.folds)])

    def with_folds(self, cv: CrossValidation) -> Problem:
        return replace(self, folds=make_folds(self.train, cv, self.seed, self.timeline), memo={})


def build_problem(table: Table, recipe: Recipe, limits: Limits) -> Problem:
    task = task_of(table, recipe, limits)
    return with_target_notices(problem_for(table, recipe, task, task.encode(table.cells[task.target.name])))


def task_of(table: Table, recipe: Recipe, limits: Limits) -> Task:
    target = table.column(recipe.targets[0])
    summary = summarize_column(target, table.cells[target.name])
    task = make_task(task_name(recipe, summary, len(table), limits), target, table.cells[target.name], recipe)
    if isinstance(task, Tagging):
        return replace(task, token=reading.token_column(table, feature_names(recipe, table.cells.column_names)))
    return task


def problem_for(table: Table, recipe: Recipe, task: Task, y: Floats) -> Problem:
    """`y` has an item for each row of the table."""
    notices: list[Notice] = []
    if isinstance(task, Tagging):
        y = reading.whole_sequences(table, task, y, notices)
    rows, numbers = _labelled_rows(table, recipe, task, y)
    rows = _without_misleading_columns(rows, recipe, notices)
    if isinstance(task, Tagging):
        rows = reading.with_sequence_ids(table, task, rows, numbers)
        notices += reading.token_notices(task, rows.signature)
    problem = _divided(table, recipe, rows, numbers, notices, partial(_with_levels_of, uncapped=model_group(recipe)))
    if wants_pool(recipe):
        problem = replace(problem, train=replace(problem.train, pool=_pool(table, recipe, problem, numbers)))
    return problem


def with_target_notices(problem: Problem) -> Problem:
    train = problem.train
    notices = [*problem.notices, *disguised_targets(train, problem.seed)]
    if isinstance(train.task, Classification):
        notices += class_notices(train.task, np.append(train.y, problem.test.y), train.y)
    return replace(problem, notices=tuple(notices))


def problem_like(table: Table, recipe: Recipe, signature: Signature, task: Task) -> Problem:
    """New rows, read as an existing version reads them."""
    cells = table.cells_for([*signature.columns, task.target])
    y = task.encode(cells[task.target.name])
    numbers = np.flatnonzero(~np.isnan(y))
    if not len(numbers):
        raise Invalid("no_labels", f"No row has a label in {recipe.target!r}, so there is nothing to learn from.")
    values = signature.read_columns({name: cells[name] for name in signature.names}, len(table)).take(numbers)
    rows = Rows(task, signature, values, y[numbers], _weights(table, recipe.preprocessing.sample_weight, numbers))
    return _divided(table, recipe, rows, numbers, signature.notices(values), lambda rows, train: rows)


def _divided(
    table: Table, recipe: Recipe, rows: Rows, numbers: Ints, notices: list[Notice], coded: Callable[[Rows, Ints], Rows]
) -> Problem:
    """`coded` gives the rows their final categories, once it is known which are trained on."""
    if (unlabelled := len(table) - len(rows)) and not wants_pool(recipe):
        message = f"Rows with no label were left out: {unlabelled:,}."
        notices.insert(0, Notice("unlabelled_rows", message, tuple(recipe.targets)))
    rows = _grouped(table, recipe, rows, numbers, notices)
    timeline = _timeline(table, recipe, numbers)
    parts = _marked_parts(table, recipe.split.column, numbers) if recipe.split.column else None
    for option, marks in (("split.time", timeline.times if timeline else None), ("split.column", parts)):
        if marks is not None and isinstance(rows.task, Tagging):
            reading.require_undivided(rows, option, marks)
    train, test = _train_and_test(rows, recipe, timeline, parts)
    rows = coded(rows, train)
    problem = Problem(
        train=rows.take(train),
        test=rows.take(test),
        train_numbers=numbers[train],
        test_numbers=numbers[test],
        folds=(),
        timeline=timeline and timeline.take(train),
        unlabelled=unlabelled,
        seed=recipe.seed,
        notices=tuple(notices),
    )
    if parts is not None and (parts == VALIDATION).any():
        return replace(problem, folds=(Fold(np.flatnonzero(parts[train] == VALIDATION)),))
    return problem.with_folds(recipe.cv)


def _grouped(table: Table, recipe: Recipe, rows: Rows, numbers: Ints, notices: list[Notice]) -> Rows:
    split = recipe.split
    if isinstance(rows.task, Tagging):
        return reading.with_sequences_grouped(rows, notices)
    if split.group:
        rows = replace(rows, groups=group_numbers(table.column(split.group), table.cells[split.group])[numbers])
    return rows if split.time else _with_copies_grouped(rows, "fold" if split.column else "split", notices)


def _pool(table: Table, recipe: Recipe, problem: Problem, labelled: Ints) -> Pool:
    """An id ties rows too where it repeats only once the unlabelled rows are counted."""
    signature, split = problem.train.signature, recipe.split
    values = signature.read_columns({name: table.cells[name] for name in signature.names}, len(table))
    ids = [name for told in problem.notices if told.code in ("grouped_by_id", "id_column") for name in told.columns]
    ties = [group_numbers(table.column(name), table.cells[name]) for name in filter(None, [split.group, *ids])]
    if split.column:
        parts = _parts(table, split.column)
        ties.append(own_group_if_missing(np.where(parts == TRAIN, -1, parts)))
    times = table.column(split.time).read_numbers(table.cells[split.time]) if split.time else None
    numbers, copied = np.setdiff1d(np.arange(len(table)), labelled), values.hashes(np.zeros(len(table)))
    return Pool(values.take(numbers), numbers, labelled, problem.train_numbers, (copied, *ties), times)


def _labelled_rows(table: Table, recipe: Recipe, task: Task, y: Floats) -> tuple[Rows, Ints]:
    numbers = np.flatnonzero(~np.isnan(y))
    names = _screened_names(recipe, table.cells.column_names)
    token, group = task.token if isinstance(task, Tagging) else None, model_group(recipe)
    inputs = (reading.token_input(name) if name == token else input_of(table, name, name == group) for name in names)
    signature = Signature(tuple(inputs))
    values = signature.read_columns({name: table.cells[name] for name in signature.names}, len(table))
    weights = _weights(table, recipe.preprocessing.sample_weight, numbers)
    return Rows(task, signature, values.take(numbers), y[numbers], weights), numbers


def _screened_names(recipe: Recipe, names: list[str]) -> list[str]:
    """An id that is no feature must still group the split."""
    return list(dict.fromkeys([*feature_names(recipe, names), *filter(named_like_key, free_names(recipe, names))]))


def input_of(table: Table, name: str, names_groups: bool = False) -> Input:
    column = as_category(table.column(name)) if names_groups else table.column(name)
    if column.type is not ColumnType.CATEGORY:
        return Input(column)
    return Input(column, tuple(sorted(map(str, column.read_distinct(table.cells[name])[1]))))


def _complete(table: Table, name: str, numbers: Ints, option: str) -> Floats:
    column = table.column(name).read_numbers(table.cells[name])[numbers]
    if np.isnan(column).any():
        row = numbers[np.isnan(column).argmax()]
        raise Invalid(
            "missing_value", f"`{option}` needs a value in every labelled row, but {name!r} has none in row {row}."
        )
    return column


def _weights(table: Table, name: str | None, numbers: Ints) -> Floats | None:
    if name is None:
        return None
    weights = _complete(table, name, numbers, "sample_weight")
    if weights.min() < 0 or not weights.any():
        raise Invalid("bad_weights", f"The weights in {name!r} must be zero or more, and not all zero.")
    return weights


def _timeline(table: Table, recipe: Recipe, numbers: Ints) -> Timeline | None:
    name = recipe.split.time
    if name is None:
        return None
    unit = DAY_SECONDS if table.column(name).type is ColumnType.DATETIME else 1
    return Timeline(_complete(table, name, numbers, "split.time"), recipe.split.gap * unit)


def _parts(table: Table, name: str) -> Ints:
    """-1 where a row has no known mark."""
    column = table.column(name)
    positions, distinct = column.read_distinct(table.cells[name])
    return np.array([*(PARTS.get(str(column.show(value)).lower(), -1) for value in distinct), -1])[positions]


def _marked_parts(table: Table, name: str, numbers: Ints) -> Ints:
    parts = _parts(table, name)[numbers]
    if parts.min() < 0:
        row, column = int(numbers[parts.argmin()]), table.column(name)
        mark = column.show(column.read_cell(table.cells[name][row].as_py()))
        found = "an empty cell" if mark is None else str(mark).lower()
        message = f"{name!r} must mark each row `train`, `validation` or `test`, but row {row} has {found}."
        raise Invalid("bad_split", message)
    return parts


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


def _with_copies_grouped(rows: Rows, division: str, notices: list[Notice]) -> Rows:
    groups = copies(rows)
    if groups is None:
        return rows
    repeats = len(rows) - len(np.unique(groups))
    if rows.groups is not None:
        size = groups.max() + rows.groups.max() + 2
        links = coo_array((np.ones(len(rows)), (groups, groups.max() + 1 + rows.groups)), shape=(size, size))
        groups = connected_components(links, directed=False)[1][groups].astype(np.int64)
        # Copies that chain most groups together are natural repeats, and would leave nothing to split.
        if np.bincount(groups).max() > max(len(rows) / 10, 2 * int(np.bincount(rows.groups).max())):
            return rows
    message = (
        f"Rows that copy another: {repeats:,}. Copies stay on one side of every {division}, so as not to flatter it."
    )
    notices.append(Notice("copied_rows", message))
    return replace(rows, groups=groups)


def _train_and_test(rows: Rows, recipe: Recipe, timeline: Timeline | None, parts: Ints | None) -> tuple[Ints, Ints]:
    if parts is not None:
        split = Fold(np.flatnonzero(parts == TEST))
    elif recipe.split.test_size:
        split = hold_out(rows, recipe.split.test_size, recipe.seed, timeline)
    else:
        return np.arange(len(rows)), np.empty(0, np.int64)
    train = split.fit(len(rows))
    if len(train) < 2 or (parts is None and not len(split.check)):
        way = "Lower `split.gap`" if recipe.split.gap else "Add rows or groups"
        message = (
            f"The split leaves {len(train)} rows to train on and {len(split.check)} to test on. "
            f"{way}, or set `split.test_size` to 0."
        )
        raise Invalid("too_few_rows", message)
    return train, split.check


def _with_levels_of(rows: Rows, train: Ints, uncapped: str | None) -> Rows:
    """Keeps the levels that the training rows have, commonest first; any other is unseen, as it will be in use."""
    inputs = list(rows.signature.inputs)
    for position in rows.signature.positions(ColumnType.CATEGORY):
        levels = inputs[position].levels
        codes = np.nan_to_num(rows.values.numbers[:, position], nan=len(levels)).astype(np.int64)
        counts = np.bincount(codes[train], minlength=len(levels))[: len(levels)]
        most = None if rows.signature.names[position] == uncapped else MOST_LEVELS
        kept = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)][:most]
        recoded = np.append(np.full(len(levels), UNSEEN), np.nan)
        recoded[kept] = np.arange(len(kept))
        rows.values.numbers[:, position] = recoded[codes]
        inputs[position] = replace(inputs[position], levels=tuple(levels[code] for code in kept))
    return replace(rows, signature=Signature(tuple(inputs)))
