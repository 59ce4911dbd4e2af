"""One signature, one test split and one set of folds, and each target's own problem within them."""

from dataclasses import dataclass, replace

import numpy as np

from app.arrays import Bools, Floats
from app.errors import Invalid
from app.inference.tasks import Classification, Task
from app.learning.problem import Problem, problem_for, task_of, with_target_notices
from app.learning.recipe import Recipe
from app.learning.rows import Rows
from app.learning.splits import Fold
from app.limits import Limits
from app.notices import Notice
from app.tables.table import Table


@dataclass(frozen=True)
class JointProblem:
    """`whole` has the rows with any label. `labels` has a row for each target, and an item for each of the dataset."""

    whole: Problem
    tasks: tuple[Task, ...]
    labels: Floats

    def of(self, place: int) -> Problem:
        """Without the rows that lack this target's label."""
        whole, task, y = self.whole, self.tasks[place], self.labels[place]
        train, test = (~np.isnan(y[numbers]) for numbers in (whole.train_numbers, whole.test_numbers))
        folds = tuple(fold for fold in (_within(fold, train) for fold in whole.folds) if fold)
        if train.sum() < 2 or (whole.folds and not folds):
            raise Invalid("too_few_rows", f"The split leaves too few rows with a label in {task.target.name!r}.")
        lacking = np.count_nonzero(~train) + np.count_nonzero(~test)
        message = f"Rows with other labels but not this one: {lacking:,}. They count for the other targets."
        problem = Problem(
            train=_labelled(whole.train, task, y[whole.train_numbers], train),
            test=_labelled(whole.test, task, y[whole.test_numbers], test),
            train_numbers=whole.train_numbers[train],
            test_numbers=whole.test_numbers[test],
            folds=folds,
            timeline=whole.timeline and whole.timeline.take(np.flatnonzero(train)),
            unlabelled=whole.unlabelled + int(lacking),
            seed=whole.seed,
            notices=(Notice("unlabelled_rows", message, (task.target.name,)),) if lacking else (),
        )
        return with_target_notices(problem)


def build_joint_problem(table: Table, recipe: Recipe, limits: Limits) -> JointProblem:
    tasks = tuple(task_of(table, recipe.of_target(name), limits) for name in recipe.targets)
    labels = np.array([task.encode(table.cells[task.target.name]) for task in tasks])
    return JointProblem(problem_for(table, recipe, *_stand_in(tasks, labels)), tasks, labels)


def _stand_in(tasks: tuple[Task, ...], labels: Floats) -> tuple[Task, Floats]:
    """One label a row to split by: the rarest of its classes, so that rare labels get their share of each part."""
    first_known = labels[np.isnan(labels).argmin(axis=0), np.arange(labels.shape[1])]
    strata, sizes, count = np.where(np.isnan(first_known), np.nan, 0), np.full(len(first_known), np.inf), 1
    for task, y in zip(tasks, labels, strict=True):
        if isinstance(task, Classification):
            rows = np.flatnonzero(~np.isnan(y))
            classes = y[rows].astype(np.int64)
            size = np.bincount(classes)[classes]
            rarer = size < sizes[rows]
            strata[rows[rarer]], sizes[rows[rarer]] = count + classes[rarer], size[rarer]
            count += task.width
    return (Classification(tasks[0].target, tuple(range(count))), strata) if count > 1 else (tasks[0], first_known)


def _labelled(rows: Rows, task: Task, y: Floats, known: Bools) -> Rows:
    rows = replace(rows, task=task, y=y)
    return rows if known.all() else rows.take(np.flatnonzero(known))


def _within(fold: Fold, known: Bools) -> Fold | None:
    """Counted among the known rows; None if either side has none."""
    places = known.cumsum() - 1
    check, fit = (places[rows[known[rows]]] for rows in (fold.check, fold.fit(len(known))))
    return Fold(check, None if fold.fit_rows is None else fit) if len(check) and len(fit) else None
