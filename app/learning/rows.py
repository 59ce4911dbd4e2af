from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from app.arrays import Floats, Ints
from app.inference.packing import packable
from app.inference.signature import Signature
from app.inference.tasks import Task
from app.inference.values import Values
from app.learning.pool import Pool


@packable
@dataclass(frozen=True)
class Rows:
    """Labelled rows. Those with the same number in `groups` must stay on one side of any split.

    `pool` has the unlabelled rows, for an entry that learns from them. It is never stored.
    """

    task: Task
    signature: Signature
    values: Values
    y: Floats
    weights: Floats | None = None
    groups: Ints | None = None
    pool: Pool | None = None

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Ints) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        groups = None if self.groups is None else self.groups[rows]
        pool = self.pool and self.pool.beside(rows)
        return replace(self, values=self.values.take(rows), y=self.y[rows], weights=weights, groups=groups, pool=pool)


def sample(rows: Ints, most: int, seed: int) -> Ints:
    """At most so many of these row numbers, in their order."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(seed).choice(len(rows), most, replace=False))]
