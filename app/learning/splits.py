"""Which rows are tested on, and which are checked on in each fold."""

from dataclasses import dataclass

import numpy as np

from app.arrays import Floats, Ints
from app.errors import Invalid
from app.learning.recipe import CrossValidation
from app.learning.rows import Rows
from app.tables.columns import Cells, Column


@dataclass(frozen=True)
class Fold:
    """With no `fit_rows`, it fits on all rows but those that it checks, which keeps many folds small."""

    check: Ints
    fit_rows: Ints | None = None

    def fit(self, rows: int) -> Ints:
        return np.delete(np.arange(rows), self.check) if self.fit_rows is None else self.fit_rows


@dataclass(frozen=True)
class Timeline:
    """Each row's time, and the distance to keep between rows that are fitted and rows that are scored."""

    times: Floats
    gap: float

    def take(self, rows: Ints) -> Timeline:
        return Timeline(self.times[rows], self.gap)


@dataclass(frozen=True)
class _Units:
    """Groups, or else single rows, numbered in a shuffled order that runs through one stratum after another."""

    of_row: Ints
    strata: Ints
    sizes: Ints


def _units(rows: Rows, seed: int) -> _Units:
    unit = np.arange(len(rows)) if rows.groups is None else np.unique(rows.groups, return_inverse=True)[1]
    strata = rows.task.strata(rows.y)
    rarity = np.argsort(np.argsort(np.bincount(strata), kind="stable"))[strata]
    rarest = np.full(unit.max() + 1, rarity.max())
    np.minimum.at(rarest, unit, rarity)
    shuffled = np.random.default_rng(seed).permutation(len(rarest))
    order = shuffled[np.argsort(rarest[shuffled], kind="stable")]
    return _Units(np.argsort(order)[unit], rarest[order], np.bincount(unit)[order])


def deal(rows: Rows, parts: int, seed: int) -> Ints:
    """Each row's part: stratified, with groups kept whole."""
    return _units(rows, seed).of_row % parts


def hold_out(rows: Rows, share: float, seed: int, timeline: Timeline | None = None) -> Fold:
    """At least one unit is held out, unless that would take the last of a class."""
    if timeline:
        times = np.sort(timeline.times)
        after_first = times.searchsorted(times[0], "right")
        latest = times[min(max(round(len(rows) * (1 - share)), int(after_first)), len(rows) - 1)]
        return _later(rows, timeline, latest, np.inf, deal(rows, max(2, round(1 / share)), seed) == 0)
    units = _units(rows, seed)
    starts = np.cumsum(units.sizes) - units.sizes
    first = np.searchsorted(units.strata, units.strata)
    middles = (starts - starts[first] + units.sizes / 2) / np.bincount(units.strata, units.sizes)[units.strata]
    spare = np.append(units.strata[1:] == units.strata[:-1], False)
    held = spare & (middles < share)
    if not held.any() and spare.any():
        held[np.flatnonzero(spare)[middles[spare].argmin()]] = True
    return Fold(np.flatnonzero(held[units.of_row]))


def make_folds(rows: Rows, cv: CrossValidation, seed: int, timeline: Timeline | None = None) -> tuple[Fold, ...]:
    """A table too small for so many folds gets fewer."""
    match cv.method:
        case "none":
            return ()
        case "holdout":
            folds = [hold_out(rows, cv.validation_size, seed, timeline)]
        case _ if timeline:
            starts = np.quantile(timeline.times, np.arange(1, cv.folds + 1) / (cv.folds + 1), method="higher")
            parts = deal(rows, cv.folds, seed)
            spans = enumerate(zip(starts, [*starts[1:], np.inf], strict=True))
            folds = [_later(rows, timeline, start, end, parts == number) for number, (start, end) in spans]
        case "shuffle":
            folds = [hold_out(rows, cv.validation_size, seed + draw) for draw in range(cv.folds)]
        case _:
            count = len(rows) if cv.method == "leave_one_out" else cv.folds
            dealt = [deal(rows, count, seed + n) for n in range(cv.repeats if cv.method == "repeated_kfold" else 1)]
            folds = [Fold(np.flatnonzero(parts == number)) for parts in dealt for number in range(parts.max() + 1)]
    usable = tuple(fold for fold in folds if len(fold.check) and len(fold.fit(len(rows))))
    if not usable:
        message = "There are too few rows, groups or times to cross-validate. Add rows, or set `cv.method` to `none`."
        raise Invalid("too_few_rows", message)
    return usable


def _later(rows: Rows, timeline: Timeline, start: float, end: float, chosen: np.ndarray) -> Fold:
    """Checks on a span of time and fits on what came before. A group on both sides is checked if `chosen`."""
    earlier = timeline.times < start - timeline.gap
    later = (timeline.times >= start) & (timeline.times < end)
    if rows.groups is not None:
        later &= chosen | ~np.isin(rows.groups, rows.groups[earlier])
        earlier &= ~np.isin(rows.groups, rows.groups[later])
    return Fold(np.flatnonzero(later), np.flatnonzero(earlier))


def group_numbers(column: Column, cells: Cells) -> Ints:
    return own_group_if_missing(column.read_distinct(cells)[0])


def own_group_if_missing(groups: Ints) -> Ints:
    return np.where(groups >= 0, groups, groups.max(initial=0) + 1 + np.arange(len(groups)))
