"""Restricted Boltzmann machines, one on another, under a logistic regression."""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import BernoulliRBM
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from app.arrays import Floats
from app.inference.scorers import Linear, Link, Network
from app.learning.catalogue.entry import Lesson, plain_fit
from app.learning.compiling.linear import classifier
from app.learning.estimators.base import Composed


@dataclass
class Boltzmann(Composed):
    n_components: int | list[int]
    learning_rate: float
    batch_size: int
    n_iter: int
    C: float
    random_state: int = 0

    def learn(self, lesson: Lesson) -> Network:
        """Hidden units can vary very little between rows, so each layer's input is scaled again."""
        matrix, layers = lesson.matrix, []
        settings = {name: getattr(self, name) for name in ("learning_rate", "batch_size", "n_iter", "random_state")}
        for units in np.atleast_1d(self.n_components).tolist():
            spans = MinMaxScaler().fit(matrix)
            machine = BernoulliRBM(units, **settings).fit(spans.transform(matrix))
            layer = Linear(machine.components_.T, machine.intercept_hidden_, Link.SIGMOID)
            layers.append(_after_scaling(layer, spans.scale_, spans.min_))
            matrix = layers[-1].score(matrix)
        spreads = StandardScaler().fit(matrix)
        top = LogisticRegression(alpha=1 / self.C, max_iter=1000)
        plain_fit(top, Lesson(spreads.transform(matrix), lesson.y, lesson.weights))
        return Network((*layers, _after_scaling(classifier(top), 1 / spreads.scale_, -spreads.mean_ / spreads.scale_)))


def _after_scaling(layer: Linear, factor: Floats, offset: Floats) -> Linear:
    return Linear(layer.weights * factor[:, None], layer.bias + offset @ layer.weights, layer.link)
