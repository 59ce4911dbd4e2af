"""Settles the task: its kind, its classes and which of them is positive."""

from collections import Counter
from dataclasses import replace

import numpy as np

from app.errors import Invalid
from app.inference.tasks import OF_ROWS, Classification, Regression, Tagging, Task, TaskName
from app.learning.catalogue import ALGORITHMS, AUTO, algorithm_named
from app.learning.metrics import METRICS
from app.learning.preprocessing.targets import class_position
from app.learning.recipe import Recipe
from app.limits import Limits
from app.tables.columns import Cells, Column, ColumnType
from app.tables.summary import ColumnSummary

MOST_NUMBERED_CLASSES = 20
TAGGERS = [name for name, entry in ALGORITHMS.items() if "sequence" in entry.estimators]
POSITIVE_WORDS = ("true", "1", "yes", "y", "t", "positive")


def task_name(recipe: Recipe, target: ColumnSummary, rows: int, limits: Limits) -> TaskName:
    labelled = rows - target.missing
    if labelled < 2 or target.distinct < 2:
        raise Invalid(
            "constant_target", f"The target {target.name!r} needs at least two different values to learn from."
        )
    if target.type is ColumnType.DATETIME:
        raise Invalid("bad_target", f"The target {target.name!r} holds dates. Predict a number, such as days from now.")
    if target.type is ColumnType.IMAGE:
        raise Invalid("bad_target", f"The target {target.name!r} holds images. Predict their label.")
    name = recipe.task or _inferred(recipe, target, labelled)
    _check_kind(name, recipe)
    if name == "regression" and target.type not in (ColumnType.NUMBER, ColumnType.BOOLEAN):
        raise Invalid("bad_target", f"A regression needs numbers, but {target.name!r} is of type {target.type}.")
    if name != "regression" and target.distinct > limits.max_classes:
        message = f"The target {target.name!r} has {target.distinct:,} classes. {limits.describe('max_classes')}"
        raise Invalid("too_many_classes", message)
    if (
        name != "regression"
        and target.distinct == labelled
        and (recipe.split.test_size or labelled > MOST_NUMBERED_CLASSES)
    ):
        raise Invalid("bad_target", f"Every row has its own {target.name!r}, so there are no classes to learn.")
    if (recipe.threshold is not None or recipe.positive_label is not None) and (name, target.distinct) != (
        "classification",
        2,
    ):
        raise Invalid(
            "not_binary", "`threshold` and `positive_label` are for a target with two classes, and for no tagger."
        )
    return name


def _inferred(recipe: Recipe, target: ColumnSummary, labelled: int) -> TaskName:
    if recipe.algorithm in TAGGERS:
        return "sequence"
    return "classification" if target.type is not ColumnType.NUMBER else _of_numbers(recipe, target, labelled)


def _check_kind(name: TaskName, recipe: Recipe) -> None:
    if name == "multi_output":
        raise Invalid("wrong_task", "`multi_output` needs a list as its `target`.")
    if name == "sequence" and recipe.algorithm not in TAGGERS:
        raise Invalid("wrong_task", f"To tag sequences, set `algorithm` to {' or '.join(TAGGERS)}.")
    if name == "sequence" and recipe.split.group is None:
        message = f"{recipe.algorithm} takes one token a row. Name the column of sequence ids in `split.group`."
        raise Invalid.at("no_sequence_column", message, field="split.group")


def _of_numbers(recipe: Recipe, target: ColumnSummary, labelled: int) -> TaskName:
    """The algorithm or metric decides if it suits one task only.

    Numbers that seldom repeat are never classes, and nor are many different fractions.
    """
    whole = all(isinstance(end, int | float) and end == round(end) for end in (target.min, target.max))
    if labelled < 2 * target.distinct or (not whole and target.distinct > MOST_NUMBERED_CLASSES):
        return "regression"
    suited = [name for name in OF_ROWS if recipe.metric is None or recipe.metric in METRICS[name]]
    if recipe.algorithm != AUTO:
        suited = [name for name in suited if name in algorithm_named(recipe.algorithm).estimators]
    if len(suited) == 1:
        return suited[0]
    few = target.distinct <= min(MOST_NUMBERED_CLASSES, labelled / 3)
    return "classification" if target.distinct == 2 or (whole and few) else "regression"


def make_task(name: TaskName, column: Column, cells: Cells, recipe: Recipe) -> Task:
    if name == "regression":
        return Regression(column)
    positions, distinct = column.read_distinct(cells)
    counts: Counter[object] = Counter()
    for value, count in zip(distinct, np.bincount(positions[positions >= 0], minlength=len(distinct)), strict=True):
        counts[column.show(value)] += int(count)
    classes = sorted((label for label in map(column.show, set(distinct)) if label is not None), key=_order)
    if name == "sequence":
        return Tagging(column, tuple(classes), sequence=recipe.split.group or "")
    task = Classification(column, tuple(classes))
    if len(classes) != 2:
        return task
    if recipe.positive_label is not None:
        return replace(task, positive=class_position(task, recipe.positive_label, "positive_label"))
    # Between 1 and 2, the 1 says nothing.
    worded = [label for label in classes if str(label).lower() in POSITIVE_WORDS and classes != [1, 2]]
    return replace(task, positive=classes.index(worded[0] if worded else min(classes[::-1], key=counts.__getitem__)))


def _order(label: object) -> tuple[bool, object]:
    return isinstance(label, str), label
