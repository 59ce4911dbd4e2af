"""Takes up a fit where it ended. A bundle holds only weights, so the library's estimator is rebuilt around them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from app.arrays import Floats
from app.inference.scorers import Linear
from app.learning.catalogue.entry import Lesson


def descend(model: Any, layers: Sequence[Linear], lesson: Lesson, classes: int, rows_seen: int, epochs: int) -> Any:
    """For a new network or linear model that has `partial_fit`. Its rate goes on falling from `rows_seen`."""
    labels = {"classes": np.arange(classes)} if classes else {}
    model.partial_fit(lesson.matrix[:1], lesson.y[:1], **labels)  # Only so that it makes its arrays.
    if hasattr(model, "coefs_"):
        model.coefs_ = [layer.weights.copy() for layer in layers]
        model.intercepts_ = [layer.bias.copy() for layer in layers]
        del model._optimizer  # Its momentum is that of the random start.
    else:
        model.coef_[...] = layers[0].weights.T.reshape(model.coef_.shape)
        model.intercept_[...] = layers[0].bias
    model.t_ = rows_seen
    for _ in range(epochs):
        model.partial_fit(lesson.matrix, lesson.y, sample_weight=lesson.weights)
    return model


def recount(model: Any, scorer: Linear, class_totals: Floats) -> Any:
    """Gives a new multinomial model the counts behind a scorer, from each class's rows and its sum of features."""
    rows, totals = class_totals.T
    features = len(scorer.weights)
    model.partial_fit(np.zeros((1, features)), [0], classes=np.arange(len(rows)))
    model.class_count_ = rows.copy()
    model.feature_count_ = np.maximum(
        np.exp(scorer.weights.T) * (totals[:, None] + model.alpha * features) - model.alpha, 0
    )
    return model
