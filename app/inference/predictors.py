"""A version is a tree of these. Each turns typed values into outputs (see `tasks`)."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from app.arrays import Floats, Ints
from app.inference.features import Features
from app.inference.packing import packable
from app.inference.scorers.base import Scorer
from app.inference.values import Values

TINY = 1e-300
LARGEST_EXPONENT = 700.0


class Predictor(Protocol):
    def predict(self, values: Values) -> Floats: ...


class Finish(Protocol):
    """Turns the outputs of a fit into those of the task."""

    def apply(self, outputs: Floats) -> Floats: ...


@packable
@dataclass(frozen=True, eq=False)
class Pipeline:
    features: Features
    scorer: Scorer

    def predict(self, values: Values) -> Floats:
        return self.scorer.score(self.features.transform(values))


@packable
@dataclass(frozen=True, eq=False)
class Finished:
    member: Predictor
    finish: Finish

    def predict(self, values: Values) -> Floats:
        return self.finish.apply(self.member.predict(values))


@packable
@dataclass(frozen=True, eq=False)
class Blend:
    """The weighted sum of its members' outputs."""

    members: tuple[Predictor, ...]
    weights: Floats

    def predict(self, values: Values) -> Floats:
        total = self.members[0].predict(values) * self.weights[0]
        for member, weight in zip(self.members[1:], self.weights[1:], strict=True):
            total += member.predict(values) * weight
        outputs: Floats = total
        return outputs


@packable
@dataclass(frozen=True, eq=False)
class Stack:
    """A scorer over its members' outputs, side by side."""

    members: tuple[Predictor, ...]
    scorer: Scorer

    def predict(self, values: Values) -> Floats:
        return self.scorer.score(np.hstack([member.predict(values) for member in self.members]))


@packable
@dataclass(frozen=True, eq=False)
class Widening:
    """Gives probability 0 to the classes that a fit never saw."""

    seen: Ints
    width: int

    def apply(self, outputs: Floats) -> Floats:
        widened = np.zeros((len(outputs), self.width))
        widened[:, self.seen] = outputs
        return widened


@packable
@dataclass(frozen=True)
class TargetUnits:
    """Undoes `(y - shift) / scale`, and before that `log(y + log_offset)` if there is an offset.

    On probabilities, it mixes them with even odds.
    """

    shift: float = 0.0
    scale: float = 1.0
    log_offset: float | None = None

    def apply(self, outputs: Floats) -> Floats:
        outputs = outputs * self.scale + self.shift
        return outputs if self.log_offset is None else np.exp(np.minimum(outputs, LARGEST_EXPONENT)) - self.log_offset


@packable
@dataclass(frozen=True, eq=False)
class Calibration:
    """`softmax(slope * log(p) + bias)`: Platt scaling with two classes, temperature scaling with no bias."""

    slope: float
    bias: Floats

    def apply(self, outputs: Floats) -> Floats:
        scores = self.slope * np.log(np.maximum(outputs, TINY)) + self.bias
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        probabilities: Floats = odds / odds.sum(axis=1, keepdims=True)
        return probabilities
