"""What depends on the kind of target: how labels become numbers, and outputs become predictions.

Labels are always floats: a class's position, or the value itself; NaN where a row has none.
Outputs are always a matrix: one probability a class, or one column of values. A tagger adds three columns, and
several targets have theirs side by side.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import ClassVar, Literal

import numpy as np

from app.arrays import Floats, Ints
from app.errors import Invalid, suggestion
from app.inference.packing import packable
from app.inference.values import UNSEEN
from app.tables.columns import Cells, Column, Label

TaskName = Literal["classification", "regression", "sequence", "multi_output"]
# The tasks that take rows one at a time, each with one label.
OF_ROWS: tuple[TaskName, ...] = ("classification", "regression")


@packable
@dataclass(frozen=True)
class Classification:
    """With two classes, the one at `positive` is predicted when its probability is above `threshold`."""

    name: ClassVar[TaskName] = "classification"
    target: Column
    classes: tuple[Label, ...]
    positive: int | None = None
    threshold: float = 0.5

    @property
    def width(self) -> int:
        return len(self.classes)

    @cached_property
    def _positions(self) -> dict[Label | None, float]:
        return {label: float(position) for position, label in enumerate(self.classes)}

    def encode(self, cells: Cells) -> Floats:
        """A label that is none of the classes becomes UNSEEN."""
        positions, distinct = self.target.read_distinct(cells)
        codes = [self._positions.get(self.target.show(value), UNSEEN) for value in distinct]
        return np.array([*codes, np.nan])[positions]

    def position_of(self, label: object) -> int | None:
        """Of a class that a request names, in any spelling that a cell could have."""
        try:
            position = self.encode([label])[0]
        except Invalid:
            return None
        return int(position) if position >= 0 else None

    def probabilities(self, outputs: Floats) -> Floats:
        return outputs

    def outputs(self, probabilities: Floats) -> Floats:
        """Of something that is no version of ours, such as a baseline."""
        return probabilities

    def decide(self, outputs: Floats) -> Ints:
        if self.positive is None:
            return np.asarray(outputs.argmax(axis=1), np.int64)
        flagged = outputs[:, self.positive] > self.threshold
        return np.asarray(flagged if self.positive else ~flagged, np.int64)

    def predictions(self, outputs: Floats) -> list[Label]:
        return [self.classes[position] for position in self.decide(outputs).tolist()]

    def strata(self, y: Floats) -> Ints:
        """Kinds of row that every part of a split should have its share of."""
        return y.astype(np.int64)


@packable
@dataclass(frozen=True)
class Tagging(Classification):
    """Each row is a token, and those with the same value in the column `sequence` are tagged together.

    After its probabilities a row has its tag, since the best path need not take each token's likeliest; then a key for
    its sequence and its place there, by which spans are scored. They are held as `-1 - x`, below any probability.
    """

    name: ClassVar[TaskName] = "sequence"
    sequence: str = ""
    token: str | None = None

    @property
    def width(self) -> int:
        return len(self.classes) + 3

    def probabilities(self, outputs: Floats) -> Floats:
        return outputs[:, :-3].copy()

    def outputs(self, probabilities: Floats, *path: Floats | Ints) -> Floats:
        """`path` is the tags, keys and places. Without it, each token has its likeliest tag and no known place."""
        nowhere = np.full(len(probabilities), np.nan)
        more = np.array(path or (probabilities.argmax(axis=1), nowhere, nowhere))
        return np.concatenate([probabilities, -1 - more.T], axis=1)

    def decide(self, outputs: Floats) -> Ints:
        return (-1 - outputs[:, -3]).astype(np.int64)

    def whereabouts(self, outputs: Floats) -> tuple[Floats, Floats]:
        """Keys and places."""
        return -1 - outputs[:, -2], -1 - outputs[:, -1]


@packable
@dataclass(frozen=True)
class Regression:
    name: ClassVar[TaskName] = "regression"
    width: ClassVar[int] = 1
    target: Column

    def encode(self, cells: Cells) -> Floats:
        return self.target.read_numbers(cells)

    def predictions(self, outputs: Floats) -> list[Label]:
        values: list[Label] = outputs[:, 0].tolist()
        return values

    def strata(self, y: Floats) -> Ints:
        return np.zeros(len(y), np.int64)


type Task = Classification | Regression


@dataclass(frozen=True)
class MultiOutput:
    """Several targets. All that learns, scores or explains sees one `Task` at a time."""

    name: ClassVar[TaskName] = "multi_output"
    tasks: tuple[Task, ...]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(task.target.name for task in self.tasks)

    @cached_property
    def columns(self) -> tuple[slice, ...]:
        """Each target's, among the outputs."""
        return tuple(slice(*ends) for ends in pairwise(accumulate((task.width for task in self.tasks), initial=0)))

    @property
    def width(self) -> int:
        return int(self.columns[-1].stop)

    def predictions(self, outputs: Floats) -> list[dict[str, Label]]:
        each = [task.predictions(outputs[:, own]) for task, own in zip(self.tasks, self.columns, strict=True)]
        return [dict(zip(self.names, row, strict=True)) for row in zip(*each, strict=True)]


type AnyTask = Task | MultiOutput


def with_even_threshold(task: Task) -> Task:
    """For outputs that the model's own threshold does not suit, such as a baseline's."""
    return replace(task, threshold=0.5) if isinstance(task, Classification) else task


def named_tasks(task: AnyTask) -> list[tuple[str, Task]]:
    """Each target's task, after what starts the names of its outputs: nothing, for a lone target."""
    return [(f"{own.target.name}_", own) for own in task.tasks] if isinstance(task, MultiOutput) else [("", task)]


def target_place(names: Sequence[str], target: str | None) -> int:
    """Which of a version's targets a feature is asked about. The only one need not be named."""
    if target in names or (target is None and len(names) == 1):
        return 0 if target is None else names.index(target)
    choices = ", ".join(map(repr, names[:50]))
    if target is None:
        code, message = "target_needed", f"The version has several targets. Set `target` to one of {choices}."
    else:
        code, message = "unknown_target", f"The version predicts {choices}, not {target!r}.{suggestion(target, names)}"
    raise Invalid.at(code, message, field="target")


def refuse_for(task: TaskName, feature: str, unsuited: Sequence[TaskName] = ("sequence", "multi_output")) -> None:
    """The guard of a feature that takes rows one at a time, or each with one label."""
    if task in unsuited:
        kind = "tags sequences" if task == "sequence" else "has several targets"
        raise Invalid("unsupported_task", f"{feature} is not available for a version that {kind}.")
