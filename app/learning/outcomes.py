"""The sums that metrics are made of. Each is computed when first needed, and once."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from app.arrays import Bools, Floats, Ints
from app.inference.tasks import Classification, Tagging, Task
from app.learning.spans import Spans

SMALLEST_PROBABILITY = float(np.finfo(np.float64).eps)


def ratio(top: Floats | float, bottom: Floats | Ints | float) -> Floats:
    """NaN where the bottom is zero."""
    return np.asarray(top / np.where(bottom == 0, np.nan, bottom))


@dataclass(frozen=True)
class Counts:
    """Decisions about each class against the rest. Classes run along the first axis; any other axes are kept."""

    tp: Floats
    predicted: Floats
    actual: Floats
    positive: int | None

    @classmethod
    def of_two(cls, tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Counts:
        tp, fp, fn, tn = np.asarray(np.broadcast_arrays(tp, fp, fn, tn), np.float64)
        return cls(np.stack([tn, tp]), np.stack([tn + fn, tp + fp]), np.stack([tn + fp, tp + fn]), positive=1)

    @cached_property
    def total(self) -> Floats:
        return np.asarray(self.actual.sum(axis=0))


@dataclass(frozen=True)
class Ranking:
    """One class against the rest: the weight of its rows and of the others at each distinct score, highest first.

    Scores run along the last axis; any other is kept.
    """

    scores: Floats
    hits: Floats
    misses: Floats

    @cached_property
    def tp(self) -> Floats:
        """With every row at or above each score flagged; likewise `fp`."""
        return self.hits.cumsum(axis=-1)

    @cached_property
    def fp(self) -> Floats:
        return self.misses.cumsum(axis=-1)

    @cached_property
    def roc_auc(self) -> Floats:
        return ratio(np.vecdot(self.misses, self.tp - self.hits / 2), self.tp[..., -1] * self.misses.sum(axis=-1))

    @cached_property
    def pr_auc(self) -> Floats:
        """Average precision, which unlike the trapezium rule does not flatter a model with few distinct scores."""
        flagged = np.maximum(self.tp + self.fp, np.finfo(np.float64).tiny)
        return ratio(np.vecdot(self.hits, self.tp / flagged), self.tp[..., -1])


@dataclass(frozen=True)
class Outcomes:
    """Labels beside outputs, and what follows from them however the rows are weighted.

    Rows with the same number in `groups` are not independent of each other. `known_spans` were read from more rows.
    """

    task: Task
    y: Floats
    outputs: Floats
    groups: Ints | None = None
    known_spans: Spans | None = None
    _sorts: dict[int, tuple[Floats, Ints]] = field(default_factory=dict, init=False)

    @property
    def positive(self) -> int | None:
        return self.task.positive if isinstance(self.task, Classification) else None

    @property
    def classes(self) -> int:
        assert isinstance(self.task, Classification)
        return len(self.task.classes)

    @cached_property
    def spans(self) -> Spans:
        assert isinstance(self.task, Tagging)
        return self.known_spans or Spans.of(self.task, self.y, self.outputs)

    @cached_property
    def labels(self) -> Ints:
        """Labels that the model does not know make one more class, which is never predicted."""
        return np.where(self.y < 0, self.classes, self.y).astype(np.int64)

    @cached_property
    def decisions(self) -> Ints:
        assert isinstance(self.task, Classification)
        return self.task.decide(self.outputs)

    @cached_property
    def confusion_cells(self) -> Ints:
        return self.labels * (self.classes + 1) + self.decisions

    @cached_property
    def probability_of_label(self) -> Floats:
        return np.where(self.y < 0, 0.0, self.outputs[np.arange(len(self.y)), self.y.astype(np.int64)])

    @cached_property
    def log_losses(self) -> Floats:
        return np.asarray(-np.log(self.probability_of_label.clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)))

    @cached_property
    def brier_losses(self) -> Floats:
        """Halved for two classes, which makes it the squared error of either probability."""
        right, probabilities = self.probability_of_label, self.outputs[:, : self.classes]
        squares: Floats = np.einsum("ij,ij->i", probabilities, probabilities) - right**2 + (1 - right) ** 2
        return squares / 2 if self.classes == 2 else squares

    @cached_property
    def residuals(self) -> Floats:
        return np.asarray(self.y - self.outputs[:, 0])

    def take(self, rows: Ints | Bools) -> Outcomes:
        groups = None if self.groups is None else self.groups[rows]
        spans = self.spans.take(rows) if isinstance(self.task, Tagging) else None
        return Outcomes(self.task, self.y[rows], self.outputs[rows], groups, spans)

    def sort(self, position: int) -> tuple[Floats, Ints]:
        """A class's distinct scores, and for each row twice its score's place, plus one if it has that label."""
        if position not in self._sorts:
            scores, places = np.unique(self.outputs[:, position], return_inverse=True)
            self._sorts[position] = scores, 2 * places + (self.y == position)
        return self._sorts[position]


@dataclass(frozen=True)
class Tally:
    """Outcomes, each counted as often as its weight says. With a row of weights for each draw, so is every sum."""

    outcomes: Outcomes
    weights: Floats | None = None
    _rankings: dict[int, Ranking] = field(default_factory=dict, init=False)

    @cached_property
    def total(self) -> Floats:
        return np.asarray(len(self.outcomes.y) if self.weights is None else self.weights.sum(axis=-1), np.float64)

    @cached_property
    def confusion(self) -> Floats:
        """Actual by predicted, with a last row and column for unknown labels."""
        side = self.outcomes.classes + 1
        return self._count(self.outcomes.confusion_cells, side * side).reshape(*self.total.shape, side, side)

    @cached_property
    def counts(self) -> Counts:
        matrix = self.confusion.T
        return Counts(matrix.diagonal().T, matrix.sum(axis=1), matrix.sum(axis=0), self.outcomes.positive)

    @cached_property
    def span_counts(self) -> Counts:
        """By kind of span."""
        spans = self.outcomes.spans
        size = len(spans.kinds) + 2
        predicted, actual = (self._count(kinds + 1, size).T[1:] for kinds in (spans.predicted, spans.actual))
        found = Tally(self.outcomes, spans.found if self.weights is None else spans.found * self.weights)
        return Counts(found._count(spans.predicted + 1, size).T[1:], predicted, actual, positive=None)

    def ranking(self, position: int) -> Ranking:
        if position not in self._rankings:
            scores, cells = self.outcomes.sort(position)
            counts = self._count(cells, 2 * len(scores))
            self._rankings[position] = Ranking(scores[::-1], hits=counts[..., ::-2], misses=counts[..., -2::-2])
        return self._rankings[position]

    def mean(self, values: Floats) -> Floats:
        return np.asarray((values.sum() if self.weights is None else np.vecdot(values, self.weights)) / self.total)

    def centred(self, values: Floats) -> Floats:
        """Exactly zero for a constant, which subtracting its rounded mean would not give."""
        shifted: Floats = values - values[0 if self.weights is None else self.weights.argmax(axis=-1, keepdims=True)]
        return shifted - self.mean(shifted)[..., None]

    def _count(self, cells: Ints, size: int) -> Floats:
        if self.weights is None:
            return np.bincount(cells, minlength=size).astype(np.float64)
        sums = [np.bincount(cells, weights, size) for weights in np.atleast_2d(self.weights)]
        return np.array(sums, np.float64).reshape(*self.total.shape, size)
