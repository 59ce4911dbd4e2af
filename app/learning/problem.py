"""A table and a recipe to labelled rows, a test split and folds."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from app.arrays import Floats, Ints
from app.errors import Invalid
from app.inference.signature import Signature
from app.inference.tasks import Classification, Tagging, Task
from app.inference.values import UNSEEN
from app.learning.checks import TEST, TRAIN, VALIDATION
from app.learning.entry_needs import model_group, wants_pool
from app.learning.labelled import labelled_rows, marked_parts, marks_of, timeline_of, weights_of
from app.learning.pool import Pool
from app.learning.recipe import CrossValidation, Recipe
from app.learning.rows import Rows
from app.learning.screening import class_notices, copies, disguised_targets
from app.learning.sequences.reading import token_rows
from app.learning.splits import Fold, Timeline, group_numbers, hold_out, make_folds, own_group_if_missing
from app.learning.targets import make_task, task_name
from app.limits import Limits
from app.notices import Notice, columns_told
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
    return make_task(task_name(recipe, summary, len(table), limits), target, table.cells[target.name], recipe)


def problem_for(table: Table, recipe: Recipe, task: Task, y: Floats) -> Problem:
    """`y` has an item for each row of the table."""
    notices: list[Notice] = []
    if isinstance(task, Tagging):
        rows, numbers = token_rows(table, recipe, task, y, notices)
    else:
        rows, numbers = labelled_rows(table, recipe, task, y, notices)
        rows = _grouped(table, recipe, rows, numbers, notices)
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
    rows = Rows(task, signature, values, y[numbers], weights_of(table, recipe.preprocessing.sample_weight, numbers))
    notices = signature.notices(values)
    rows = _grouped(table, recipe, rows, numbers, notices)
    return _divided(table, recipe, rows, numbers, notices, lambda rows, train: rows)


def _divided(
    table: Table, recipe: Recipe, rows: Rows, numbers: Ints, notices: list[Notice], coded: Callable[[Rows, Ints], Rows]
) -> Problem:
    """`coded` gives the rows their final categories, once it is known which are trained on."""
    if (unlabelled := len(table) - len(rows)) and not wants_pool(recipe):
        message = f"Rows with no label were left out: {unlabelled:,}."
        notices.insert(0, Notice("unlabelled_rows", message, tuple(recipe.targets)))
    timeline = timeline_of(table, recipe, numbers)
    parts = marked_parts(table, recipe.split.column, numbers) if recipe.split.column else None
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
    if split.group:
        rows = replace(rows, groups=group_numbers(table.column(split.group), table.cells[split.group])[numbers])
    return rows if split.time else _with_copies_grouped(rows, "fold" if split.column else "split", notices)


def _pool(table: Table, recipe: Recipe, problem: Problem, labelled: Ints) -> Pool:
    """An id ties rows too where it repeats only once the unlabelled rows are counted."""
    signature, split = problem.train.signature, recipe.split
    values = signature.read_columns({name: table.cells[name] for name in signature.names}, len(table))
    ids = columns_told(problem.notices, "grouped_by_id", "id_column")
    ties = [group_numbers(table.column(name), table.cells[name]) for name in filter(None, [split.group, *ids])]
    if split.column:
        parts = marks_of(table, split.column)
        ties.append(own_group_if_missing(np.where(parts == TRAIN, -1, parts)))
    times = table.column(split.time).read_numbers(table.cells[split.time]) if split.time else None
    numbers, copied = np.setdiff1d(np.arange(len(table)), labelled), values.hashes(np.zeros(len(table)))
    return Pool(values.take(numbers), numbers, labelled, problem.train_numbers, (copied, *ties), times)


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
