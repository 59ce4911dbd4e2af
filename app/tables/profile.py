"""How each column is spread, and how it goes with the others and with a target."""

from dataclasses import dataclass

import numpy as np

from app.arrays import Floats, Ints
from app.errors import Invalid
from app.tables.cells import Arrow
from app.tables.columns import Column, ColumnType, Label
from app.tables.images import brightness
from app.tables.summary import LONGEST_LABEL
from app.tables.table import Table

BINS = 20
MOST_CORRELATED = 100
MOST_CORRELATED_ROWS = 100_000


@dataclass(frozen=True)
class Histogram:
    """Bins lie between `edges`, the last one closed; or each is one of `values`, with a last null for all others."""

    counts: tuple[int, ...]
    edges: tuple[Label | None, ...] | None = None
    values: tuple[Label | None, ...] | None = None


@dataclass(frozen=True)
class AgainstTarget:
    """For each bin, the target's mean, or the share of each class. `strength` runs from 0 (unrelated) to 1."""

    strength: float | None
    means: tuple[float | None, ...] | None = None
    shares: tuple[tuple[float, ...] | None, ...] | None = None


@dataclass(frozen=True)
class ColumnProfile:
    """The histogram of a text is of its length in characters, and that of an image of its brightness."""

    name: str
    type: ColumnType
    missing: int
    histogram: Histogram
    against_target: AgainstTarget | None = None


@dataclass(frozen=True)
class Correlations:
    """Pearson's r over the rows that have both values; null where a column is constant."""

    columns: tuple[str, ...]
    matrix: tuple[tuple[float | None, ...], ...]


@dataclass(frozen=True)
class Profile:
    rows: int
    columns: tuple[ColumnProfile, ...]
    correlations: Correlations
    target: str | None = None
    classes: tuple[Label | None, ...] | None = None


def profile(table: Table, target: str | None = None) -> Profile:
    y, classes = (None, None) if target is None else _read_target(table.column(target), table.cells[target])
    columns = []
    for column, cells in zip(table.columns, table.cells.columns, strict=True):
        bins, histogram = _bin(column, cells)
        against = None if y is None or column.name == target else _against(bins, len(histogram.counts), y, classes)
        columns.append(ColumnProfile(column.name, column.type, int((bins < 0).sum()), histogram, against))
    return Profile(len(table), tuple(columns), _correlate(table), target, classes)


def _read_target(column: Column, cells: Arrow) -> tuple[Floats, tuple[Label | None, ...] | None]:
    """The values themselves, or positions among the classes."""
    if column.type in (ColumnType.TEXT, ColumnType.DATETIME, ColumnType.IMAGE):
        message = f"{column.name!r} is of type {column.type}. A target is a number, a category or a boolean."
        raise Invalid.at("bad_target", message, column=column.name)
    bins, histogram = _bin(column, cells)
    if histogram.values is None or (column.type is ColumnType.NUMBER and len(histogram.values) > 2):
        return column.read_numbers(cells), None
    return np.where(bins < 0, np.nan, bins), histogram.values


def _bin(column: Column, cells: Arrow) -> tuple[Ints, Histogram]:
    """Each row's bin, -1 where it is missing."""
    if column.type is ColumnType.CATEGORY:
        positions, keys = column.read_distinct(cells)
        top = np.argsort(-_count(positions, len(keys)), kind="stable")[:BINS]
        places = np.append(np.full(len(keys), BINS), -1)
        places[top] = np.arange(len(top))
        values = [column.show(str(keys[n])[:LONGEST_LABEL]) for n in top] + [None] * (len(keys) > BINS)
        bins = places[positions]
        return bins, Histogram(tuple(_count(bins, len(values)).tolist()), values=tuple(values))
    if column.type is ColumnType.TEXT:
        positions, texts = column.read_distinct(cells)
        lengths = np.array([*(len(str(text)) for text in texts), np.nan])
        return _bin_numbers(Column(column.name, ColumnType.NUMBER), lengths[positions])
    if column.type is ColumnType.IMAGE:
        positions, pixels = column.read_pixels(cells)
        return _bin_numbers(Column(column.name, ColumnType.NUMBER), brightness([*pixels, None])[positions])
    return _bin_numbers(column, column.read_numbers(cells))


def _bin_numbers(column: Column, numbers: Floats) -> tuple[Ints, Histogram]:
    missing = np.isnan(numbers)
    distinct = np.unique(numbers[~missing])
    few = len(distinct) <= BINS
    marks = distinct if few else np.linspace(distinct[0], distinct[-1], BINS + 1)
    bins = np.where(missing, -1, np.searchsorted(marks[:BINS], numbers, side="right") - 1)
    counts, shown = tuple(_count(bins, min(len(marks), BINS)).tolist()), tuple(map(column.show, marks.tolist()))
    return bins, Histogram(counts, values=shown) if few else Histogram(counts, edges=shown)


def _count(bins: Ints, size: int) -> Ints:
    return np.bincount(bins + 1, minlength=size + 1)[1:]


def _against(bins: Ints, size: int, y: Floats, classes: tuple[Label | None, ...] | None) -> AgainstTarget:
    """The strength is the correlation ratio for numbers, and Cramér's V for classes."""
    known = (bins >= 0) & ~np.isnan(y)
    bins, y = bins[known], y[known]
    counts = _count(bins, size)
    with np.errstate(invalid="ignore", divide="ignore"):
        if classes is None:
            means = np.bincount(bins, y, size) / counts
            varies = len(y) and np.ptp(y)
            explained = np.nansum(counts * (means - y.mean()) ** 2) / (len(y) * y.var()) if varies else np.nan
            return AgainstTarget(_defined(np.sqrt(np.minimum(explained, 1))), means=tuple(map(_defined, means)))
        joint = _count(bins * len(classes) + y.astype(np.int64), size * len(classes)).reshape(size, len(classes))
        freedom = min(np.count_nonzero(counts), np.count_nonzero(joint.sum(axis=0))) - 1
        phi_squared = np.nansum(joint**2 / np.outer(counts, joint.sum(axis=0))) - 1
        strength = float(np.sqrt(np.clip(phi_squared / freedom, 0, 1))) if freedom > 0 else None
    shares = tuple(tuple((row / count).tolist()) if count else None for row, count in zip(joint, counts, strict=True))
    return AgainstTarget(strength, shares=shares)


def _correlate(table: Table) -> Correlations:
    columns = [c for c in table.columns if c.type in (ColumnType.NUMBER, ColumnType.BOOLEAN) and not c.is_index]
    columns = columns[:MOST_CORRELATED]
    if not columns:
        return Correlations((), ())
    cells = table.cells.select([column.name for column in columns])
    if len(table) > MOST_CORRELATED_ROWS:
        cells = cells.take(np.sort(np.random.default_rng(0).choice(len(table), MOST_CORRELATED_ROWS, replace=False)))
    numbers = np.column_stack([column.read_numbers(cells[column.name]) for column in columns])
    known = 1.0 - np.isnan(numbers)
    # Shifted by one of its own values, a column keeps its precision, and a constant one becomes exactly 0.
    x = np.nan_to_num(numbers - numbers[known.argmax(axis=0), np.arange(len(columns))])
    with np.errstate(invalid="ignore", divide="ignore"):
        pairs, sums, squares = known.T @ known, x.T @ known, (x * x).T @ known
        spread = squares - sums**2 / pairs
        spread = np.sqrt(np.where(spread > 1e-12 * squares, spread, np.nan))
        r = np.clip((x.T @ x - sums * sums.T / pairs) / spread / spread.T, -1, 1)
    return Correlations(tuple(column.name for column in columns), tuple(tuple(map(_defined, row)) for row in r))


def _defined(number: float) -> float | None:
    return float(number) if np.isfinite(number) else None
