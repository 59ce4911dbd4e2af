"""Scorers and predictors for the entries that are put together from several fits."""

from dataclasses import dataclass

import numpy as np

from app.arrays import Floats, Ints
from app.inference.encoding import Encoding
from app.inference.packing import packable
from app.inference.predictors import TINY, Predictor
from app.inference.scorers.base import Link, Matrix
from app.inference.scorers.linear import Linear
from app.inference.values import Values

VOTE_DOUBT = 0.1


@packable
@dataclass(frozen=True, eq=False)
class Curves:
    """A sum of functions, each of one column of the matrix."""

    curves: Encoding
    total: Linear

    def score(self, matrix: Matrix) -> Floats:
        return self.total.score(self.curves.transform(Values(np.ascontiguousarray(matrix))))


@packable
@dataclass(frozen=True, eq=False)
class Gaussians:
    """Each class's share of the density. The arrays have an item for each component, in order of `labels`."""

    labels: Ints
    means: Floats
    whiteners: Floats
    log_peaks: Floats

    def score(self, matrix: Matrix) -> Floats:
        distances = np.empty((matrix.shape[0], len(self.labels)))
        for component, (mean, whitener) in enumerate(zip(self.means, self.whiteners, strict=True)):
            distances[:, component] = (Linear(whitener, np.zeros(len(mean))).score(matrix - mean) ** 2).sum(axis=1)
        shares = Link.SOFTMAX.apply(self.log_peaks - distances / 2)
        return np.add.reduceat(shares, np.flatnonzero(np.diff(self.labels, prepend=-1)), axis=1)


@packable
@dataclass(frozen=True)
class Vote:
    """Nearly all for the likeliest class. The rest keeps a share, or calibration could never give it any."""

    def apply(self, outputs: Floats) -> Floats:
        votes = np.full(outputs.shape, VOTE_DOUBT / outputs.shape[1])
        votes[np.arange(len(outputs)), outputs.argmax(axis=1)] += 1 - VOTE_DOUBT
        return votes


@packable
@dataclass(frozen=True)
class AgainstRest:
    """From two probabilities for each class, the rest's and its own, to its share of the latter."""

    def score(self, matrix: Matrix) -> Floats:
        own = matrix[:, 1::2] + TINY
        shares: Floats = own / own.sum(axis=1, keepdims=True)
        return shares


@packable
@dataclass(frozen=True, eq=False)
class Duels:
    """From two probabilities for each pair of classes to the softmax of their wins. Confidence breaks ties."""

    pairs: Ints

    def score(self, matrix: Matrix) -> Floats:
        sides = Linear(np.eye(self.pairs.max() + 1)[self.pairs.ravel()], np.zeros(self.pairs.max() + 1))
        second_wins = matrix[:, 1::2] > matrix[:, ::2]
        wins = np.stack([~second_wins, second_wins], axis=2).reshape(matrix.shape)
        return Link.SOFTMAX.apply(sides.score(wins + matrix / len(sides.bias)))


@packable
@dataclass(frozen=True, eq=False)
class Narrowed:
    """A member that was given only some of the signature's inputs."""

    inputs: tuple[int, ...]
    member: Predictor

    def predict(self, values: Values) -> Floats:
        return self.member.predict(narrow(values, self.inputs))


def narrow(values: Values, inputs: tuple[int, ...]) -> Values:
    texts = {new: values.texts[old] for new, old in enumerate(inputs) if old in values.texts}
    return Values(values.numbers.take(inputs, axis=1), texts)
