"""A linear chain, which is what both a CRF and a hidden Markov model come to once fitted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.arrays import Floats, Ints
from app.inference.packing import packable
from app.inference.scorers.base import inlined, kernel, plain, require
from app.inference.sequences.grouping import IDS, Sequences
from app.inference.sequences.templates import Binning, Templates
from app.inference.tasks import Tagging
from app.inference.values import Values
from app.tables.columns import Column, ColumnType


@packable
@dataclass(frozen=True, eq=False)
class Tagger:
    """Tags score the `weights` of their tokens' attributes, and the `transitions` from each to the next.

    The arrays have only the `tags` that the fit saw.
    """

    task: Tagging
    templates: Templates
    tags: Ints
    weights: Floats
    transitions: Floats

    def __post_init__(self) -> None:
        object.__setattr__(self, "weights", plain(self.weights, np.float64))
        object.__setattr__(self, "transitions", plain(self.transitions, np.float64))
        count = len(self.tags)
        require(count and self.weights.shape == (self.templates.starts[-1], count), "a weight for each attribute")
        require(self.transitions.shape == (count, count), "a weight for each pair of tags")

    @cached_property
    def _odds(self) -> Floats:
        return np.asarray(np.exp(self.transitions - self.transitions.max()))

    def predict(self, values: Values) -> Floats:
        rows = len(values)
        if not rows:
            return np.empty((0, self.task.width))
        sequences = Sequences.of(values.texts[IDS], self.task.sequence)
        attributes = self.templates.attributes(values, sequences)
        best, chances = np.empty(rows, np.int64), np.empty((rows, len(self.tags)))
        _decode(
            attributes, sequences.order, sequences.bounds, self.weights, self.transitions, self._odds, best, chances
        )
        probabilities = np.zeros((rows, len(self.task.classes)))
        probabilities[:, self.tags] = chances
        return self.task.outputs(probabilities, self.tags[best], sequences.keys(), sequences.places())


@inlined
def _viterbi(scores: Floats, transitions: Floats, rows: Ints, best: Ints) -> None:
    """The likeliest tags as a whole. Of equal ones, the first."""
    length, tags = scores.shape
    came_from, totals = np.empty((length, tags), np.int32), scores.copy()
    for at in range(1, length):
        for tag in range(tags):
            top, source = -np.inf, 0
            for before in range(tags):
                total = totals[at - 1, before] + transitions[before, tag]
                if total > top:
                    top, source = total, before
            totals[at, tag] += top
            came_from[at, tag] = source
    chosen = totals[length - 1].argmax()
    for at in range(length - 1, 0, -1):
        best[rows[at]] = chosen
        chosen = came_from[at, chosen]
    best[rows[0]] = chosen


@inlined
def _normalise(shares: Floats) -> None:
    total = shares.sum()
    for tag in range(len(shares)):
        shares[tag] /= total


@inlined
def _forward_backward(scores: Floats, odds: Floats, rows: Ints, chances: Floats) -> None:
    """Each token's probabilities, given the whole sequence. Every step is scaled, so that none underflows."""
    length, tags = scores.shape
    for at in range(length):
        top, forward = scores[at].max(), chances[rows[at]]
        for tag in range(tags):
            arriving = 0.0 if at else 1.0
            for before in range(tags if at else 0):
                arriving += chances[rows[at - 1], before] * odds[before, tag]
            scores[at, tag] = np.exp(scores[at, tag] - top)
            forward[tag] = arriving * scores[at, tag]
        _normalise(forward)
    backward = np.ones(tags)
    for at in range(length - 1, 0, -1):
        for tag in range(tags):
            scores[at, tag] *= backward[tag]
        for before in range(tags):
            leaving = 0.0
            for tag in range(tags):
                leaving += odds[before, tag] * scores[at, tag]
            backward[before] = leaving
            chances[rows[at - 1], before] *= leaving
        _normalise(backward)
        _normalise(chances[rows[at - 1]])


@kernel
def _decode(
    attributes: Ints,
    order: Ints,
    bounds: Ints,
    weights: Floats,
    transitions: Floats,
    odds: Floats,
    best: Ints,
    chances: Floats,
) -> None:
    for sequence in range(len(bounds) - 1):
        first, end = bounds[sequence], bounds[sequence + 1]
        scores = np.zeros((end - first, len(transitions)))
        for at in range(end - first):
            for attribute in attributes[first + at]:
                for tag in range(len(transitions)):
                    scores[at, tag] += weights[attribute, tag]
        _viterbi(scores, transitions, order[first:end], best)
        _forward_backward(scores, odds, order[first:end], chances)


def warm() -> None:
    task, templates = Tagging(Column("", ColumnType.CATEGORY), ("",)), Templates((Binning(0, 0, np.empty(0)),))
    tagger = Tagger(task, templates, np.zeros(1, np.int64), np.zeros((2, 1)), np.zeros((1, 1)))
    tagger.predict(Values(np.ones((1, 1)), {0: np.array(["1"], object)}))
