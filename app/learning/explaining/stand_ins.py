"""Values and rows that are like the training data without being anyone's.

A key that may only predict can ask for explanations, so every value that one shows or starts from comes from here.
Each is either held by a crowd of training rows or the rounded mean of a crowd. Texts are predicted on, never shown.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from app.arrays import Floats, Ints
from app.inference.encoding import DAY_SECONDS
from app.inference.signature import Input
from app.inference.values import UNSEEN, Values
from app.tables.columns import ColumnType

CROWD = 5
MOST_MEANS = 100
STEPS_A_SPREAD = 20
SHUFFLED_TOGETHER = 25
ORDERED = (ColumnType.NUMBER, ColumnType.DATETIME)


@dataclass(frozen=True)
class Domain:
    """The values of one column. `coarse` has one for each training row; new ones are rounded to `step`."""

    type: ColumnType
    coarse: Floats
    spread: float = 1.0
    step: float = 1.0

    @classmethod
    def of(cls, item: Input, column: Floats) -> Self:
        kind, known = item.column.type, column[~np.isnan(column)]
        _, places, counts = np.unique(column, return_inverse=True, return_counts=True)
        rare = np.flatnonzero((counts[places] < CROWD) & ~np.isnan(column))
        coarse = column.copy()
        if kind is ColumnType.CATEGORY:
            coarse[rare] = UNSEEN
        if kind not in ORDERED:
            return cls(kind, coarse)
        if len(known) < CROWD:
            return cls(kind, np.full(len(column), np.nan))
        spread = float(np.diff(np.quantile(known, [0.16, 0.84]))[0] / 2 or known.std() or 1.0)
        domain = cls(kind, coarse, spread, _step(kind, known, spread))
        rare = rare[np.argsort(column[rare])]
        groups = np.arange(len(rare)) * min(len(rare) // CROWD, MOST_MEANS) // max(len(rare), 1)
        means = (np.bincount(groups, column[rare]) / np.bincount(groups))[groups]
        coarse[rare] = domain.rounded(means if len(rare) >= CROWD else np.full(len(rare), known.mean()))
        return domain

    @property
    def ordered(self) -> bool:
        return self.type in ORDERED

    @cached_property
    def known(self) -> Floats:
        """Sorted, without the missing values and the rare categories."""
        return np.sort(self.coarse[~np.isnan(self.coarse) if self.ordered else self.coarse >= 0])

    def rounded(self, numbers: Floats) -> Floats:
        if self.step >= 1:
            return np.round(numbers / self.step) * self.step + 0.0
        return np.round(numbers, round(-math.log10(self.step))) + 0.0

    def grid(self, most: int) -> Floats:
        """Rising values spread over the rows, or the commonest categories. A text has none."""
        distinct, counts = np.unique(self.known[: 0 if self.type is ColumnType.TEXT else None], return_counts=True)
        if not self.ordered:
            return distinct[np.argsort(-counts, kind="stable")[:most]]
        if len(distinct) <= most:
            return distinct
        by_rows, by_values = (np.quantile(a, np.linspace(0, 1, most), method="nearest") for a in (self.known, distinct))
        # Where most rows share one value, their quantiles would say nothing of the rest.
        return np.unique(by_rows if len(np.unique(by_rows)) > most / 2 else by_values)

    def strata(self, count: int) -> Floats:
        """So many values, with the column's mean and shares: one for each equal part of the sorted rows."""
        values = np.sort(self.coarse)
        values = np.repeat(values, math.ceil(count / len(values)))
        starts = np.arange(count) * len(values) // count
        sizes = np.diff(starts, append=len(values))
        middles = values[starts + sizes // 2]
        means = np.add.reduceat(values, starts) / sizes
        return np.where(np.isnan(means), middles, self.rounded(means)) if self.ordered else middles


def stand_ins(values: Values, domains: list[Domain], alike: Ints) -> Values:
    """Each column is shuffled by itself among rows that are near in `alike`, which keeps much of their shape."""
    rng = np.random.default_rng(0)
    groups = np.arange(len(alike)) * max(len(alike) // SHUFFLED_TOGETHER, 1) // len(alike)
    donors = np.column_stack([alike[np.argsort(groups + rng.random(len(alike)))] for _ in domains])
    return gathered(Values(np.column_stack([domain.coarse for domain in domains]), values.texts), donors)


def condensed(values: Values, domains: list[Domain], alike: Ints, count: int) -> Values:
    """A few rows from along `alike`, each column replaced, rank for rank, by values that stand for all the rows."""
    few, rng = values.take(alike[(2 * np.arange(count) + 1) * len(alike) // (2 * count)]), np.random.default_rng(0)
    for position, domain in enumerate(domains):
        if position not in few.texts:
            few.numbers[np.lexsort((rng.random(count), few.numbers[:, position])), position] = domain.strata(count)
    return few


def gathered(pool: Values, donors: Ints) -> Values:
    """Rows whose every cell comes from the row of the pool that `donors` names."""
    texts = {position: column[donors[:, position]] for position, column in pool.texts.items()}
    return Values(np.take_along_axis(pool.numbers, donors, axis=0), texts)


def _step(kind: ColumnType, known: Floats, spread: float) -> float:
    if kind is ColumnType.DATETIME:
        return 1.0 if (known % DAY_SECONDS).any() else DAY_SECONDS
    step: float = 10.0 ** math.floor(math.log10(max(spread / STEPS_A_SPREAD, 1e-300)))
    return max(step, 1.0) if (known == known.round()).all() else step
