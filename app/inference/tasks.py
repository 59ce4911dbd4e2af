"""What depends on the kind of target: how labels become numbers, and outputs become predictions.

Labels are always floats: a class's position, or the value itself; NaN where a row has none.
Outputs are always a matrix: one probability a class, or one column of values.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal, TypeAlias

import numpy as np

from app.arrays import Floats, Ints
from app.inference.packing import packable
from app.inference.values import UNSEEN
from app.tables.columns import Cells, Column, Label

TaskName: TypeAlias = Literal["classification", "regression"]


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


Task: TypeAlias = Classification | Regression
