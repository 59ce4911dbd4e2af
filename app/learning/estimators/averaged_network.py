"""A small ReLU network, trained in float32 with orthogonalised updates (Muon) and served by its averaged weights."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from app.arrays import Floats, Ints, Singles
from app.inference.scorers import Linear, Link, Network
from app.learning.catalogue.entry import Lesson
from app.learning.estimators.base import Composed

# Each is one Newton-Schulz step; together they take all but the smallest singular values near to 1.
ORTHOGONALISING = ((8.2, -23.6, 17.3), (4.1, -2.95, 0.545), (3.95, -2.9, 0.55), (3.3, -2.49, 0.51))
WARM_UP_STEPS = 10
STEPS_AN_EPOCH = 12


@dataclass(eq=False, repr=False)
class AveragedNetwork(Composed):
    width: int = 128
    depth: int = 2
    learning_rate: float = 0.02
    weight_decay: float = 0.1
    dropout: float = 0.1
    epochs: int = 30
    random_state: int = 0

    def learn(self, lesson: Lesson) -> Network:
        """With rows to watch, keeps the epoch that did best on them. A deadline shortens the whole schedule."""
        link = {0: Link.IDENTITY, 2: Link.LOGISTIC}.get(lesson.classes, Link.SOFTMAX)
        watched = lesson.watched and (lesson.watched[0].astype(np.float32), _targets(lesson.watched[1], lesson.classes))
        kept, least = [], math.inf
        self.best_iteration_ = 0
        for epoch, averaged in enumerate(self._epochs(lesson, link), 1):
            loss = _loss(_forward(averaged, watched[0])[-1], watched[1], link) if watched else -epoch
            if not loss >= least:
                kept, least, self.best_iteration_ = [part.astype(np.float64) for part in averaged], loss, epoch
            if epoch >= 1.5 * self.best_iteration_ + 4:
                break
        links = [*[Link.RELU] * self.depth, link]
        return Network(tuple(map(Linear, kept[::2], kept[1::2], links, strict=True)))

    def _epochs(self, lesson: Lesson, link: Link) -> Iterator[list[Singles]]:
        rng, started = np.random.default_rng(self.random_state), time.monotonic()
        matrix, targets = lesson.matrix.astype(np.float32), _targets(lesson.y, lesson.classes)
        weights = np.ones(len(targets)) if lesson.weights is None else lesson.weights / lesson.weights.mean()
        batch = int(np.clip(len(targets) / STEPS_AN_EPOCH, 32, 384))
        parts = self._initial(rng, matrix.shape[1], targets, link)
        optimiser, batches = _Optimiser(parts, self.weight_decay), math.ceil(len(targets) / batch)
        masks = ((rng.random((4 * batch, self.width)) >= self.dropout) / (1 - self.dropout)).astype(np.float32)
        for _ in range(self.epochs):
            for rows in np.array_split(rng.permutation(len(targets)), batches):
                done = optimiser.steps / (self.epochs * batches)
                if lesson.deadline is not None and optimiser.steps >= WARM_UP_STEPS:
                    done = max(done, (time.monotonic() - started) / max(lesson.deadline - started, 1e-3))
                if done >= 1:
                    yield optimiser.averaged
                    return
                kept = [masks[start : start + len(rows)] for start in rng.integers(3 * batch, size=self.depth)]
                layers = _forward(parts, matrix[rows], kept if self.dropout else None)
                error = (_activated(layers[-1], link) - targets[rows]) * (weights[rows, None] / len(rows))
                rate = self.learning_rate * min(1, (optimiser.steps + 1) / WARM_UP_STEPS, 1.5 * (1 - done))
                optimiser.step(_backward(parts, layers, error.astype(np.float32), self.dropout), rate)
            yield optimiser.averaged

    def _initial(self, rng: np.random.Generator, inputs: int, targets: Singles, link: Link) -> list[Singles]:
        """Weights and biases in turn. The last layer starts at the baseline's answer."""
        parts = []
        for size in [inputs, *[self.width] * (self.depth - 1)]:
            parts += [rng.normal(0, size**-0.5, (size, self.width)), np.zeros(self.width)]
        mean = targets.mean(axis=0)
        bias = mean if link is Link.IDENTITY else np.log(mean / (1 - mean) if link is Link.LOGISTIC else mean)
        return [part.astype(np.float32) for part in (*parts, np.zeros((self.width, len(bias))), bias)]


class _Optimiser:
    """Muon for the hidden weights and Adam for the rest, with a running average of all."""

    def __init__(self, parts: list[Singles], weight_decay: float) -> None:
        self.parts, self.weight_decay, self.steps = parts, weight_decay, 0
        self.averaged = [part.copy() for part in parts]
        self.means = [np.zeros_like(part) for part in parts]
        self.squares = [np.zeros_like(part) for part in parts]

    def step(self, gradients: list[Singles], rate: float) -> None:
        self.steps += 1
        states = zip(self.parts, gradients, self.means, self.squares, self.averaged, strict=True)
        for part, gradient, mean, square, average in states:
            mean += 0.1 * (gradient - mean)
            if part.ndim == 2:
                part *= 1 - rate * self.weight_decay
            if part.ndim == 2 and part is not self.parts[-2]:
                part -= rate * 0.2 * math.sqrt(max(part.shape)) * _orthogonal(9 * mean + gradient)
            else:
                square += max(0.01, 1 / self.steps) * (gradient**2 - square)
                part -= rate * mean / (np.sqrt(square) + 1e-8)
            average += max(0.02, 4 / (self.steps + 3)) * (part - average)


def _orthogonal(matrix: Singles) -> Singles:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / (np.linalg.norm(matrix) + 1e-12)
    for linear, cubic, quintic in ORTHOGONALISING:
        gram = matrix @ matrix.T
        factor = quintic * (gram @ gram) + cubic * gram
        factor.flat[:: len(gram) + 1] += linear
        matrix = np.asarray(factor @ matrix, np.float32)
    return np.asarray(matrix)


def _targets(y: Floats | Ints, classes: int) -> Singles:
    return np.asarray(y[:, None] == np.arange(classes) if classes > 2 else y[:, None], np.float32)


def _forward(parts: list[Singles], matrix: Singles, masks: list[Singles] | None = None) -> list[Singles]:
    """The input, each hidden layer, and the last layer's sums."""
    layers = [matrix]
    for depth, (weights, bias) in enumerate(zip(parts[:-2:2], parts[1::2], strict=False)):
        hidden = layers[-1] @ weights
        hidden += bias
        np.maximum(hidden, 0, out=hidden)
        if masks:
            hidden *= masks[depth]
        layers.append(hidden)
    return [*layers, layers[-1] @ parts[-2] + parts[-1]]


def _backward(parts: list[Singles], layers: list[Singles], error: Singles, dropout: float) -> list[Singles]:
    gradients: list[Singles] = []
    for below, weights in zip(layers[-2::-1], parts[-2::-2], strict=True):
        gradients += [error.sum(axis=0), below.T @ error]
        if below is not layers[0]:
            error = np.dot(error, weights.T / (1 - dropout))
            error *= below > 0
    return gradients[::-1]


def _activated(sums: Singles, link: Link) -> Singles:
    """Floored, since arithmetic on denormal numbers is very slow."""
    if link is Link.IDENTITY:
        return sums
    if link is Link.LOGISTIC:
        return np.asarray(1 / (1 + np.exp(-sums.clip(-16, 16))), np.float32)
    odds = np.exp(np.maximum(sums - sums.max(axis=1, keepdims=True), -25))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True), np.float32)


def _loss(sums: Singles, targets: Singles, link: Link) -> float:
    outputs = _activated(sums, link)
    if link is Link.IDENTITY:
        return float(((outputs - targets) ** 2).mean())
    right = np.abs(1 - targets - outputs) if link is Link.LOGISTIC else (outputs * targets).sum(axis=1)
    return float(-np.log(right + 1e-7).mean())
