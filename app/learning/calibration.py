"""Fits the map from a classifier's margins, or overconfident probabilities, to honest probabilities."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from app.arrays import Floats
from app.inference.predictors import TINY, Calibration, Finish, TargetUnits
from app.learning.catalogue.entry import Softening
from app.learning.outcomes import SMALLEST_PROBABILITY
from app.learning.rows import sample

MOST_CELLS = 200_000
FEWEST_TO_SOFTEN = 30
LEAST_GAIN = 0.1
AMOUNTS = np.geomspace(0.001, 0.9, 30).tolist()


def fit_calibration(y: Floats, outputs: Floats, weights: Floats | None = None) -> Calibration:
    """Rows of a class that their fit never saw say nothing of its margins, and are left out."""
    width, labels = outputs.shape[1], y.astype(np.int64)
    weights = np.ones(len(y)) if weights is None else weights
    telling = (outputs[np.arange(len(y)), labels] > 0) & (weights > 0)
    rows = sample(np.flatnonzero(telling), max(MOST_CELLS // width, 2000), 0)
    if not len(rows):
        return Calibration(1.0, np.zeros(width))
    labels, scores = labels[rows], np.log(np.maximum(outputs[rows].T, TINY, order="C"))
    possible = scores > np.log(TINY)
    scores -= scores.max(axis=0)
    spread = float(np.sqrt((scores[possible] ** 2).mean())) or 1.0
    scores /= spread
    # Platt's softened targets keep the slope finite where the classes are perfectly separated.
    doubt = 1 / (np.bincount(labels)[labels] + 2)
    targets = possible * doubt / np.maximum(possible.sum(axis=0) - 1, 1)
    targets[labels, np.arange(len(labels))] = 1 - doubt
    targets *= weights[rows] / weights[rows].mean()
    biased = np.array([0.0, 1.0]) if width == 2 else np.zeros(width)

    def loss(point: Floats) -> tuple[float, Floats]:
        logits = point[0] * scores + point[1] * biased[:, None]
        logits -= logits.max(axis=0)
        odds = np.exp(logits)
        total = odds.sum(axis=0)
        error = odds / total * targets.sum(axis=0) - targets
        value = np.log(total) @ targets.sum(axis=0) - np.vdot(targets, logits)
        return value / len(labels), np.array([np.vdot(error, scores), error.sum(axis=1) @ biased]) / len(labels)

    slope, bias = minimize(loss, [1.0, 0.0], jac=True, method="L-BFGS-B", bounds=[(1e-3, 1e4), (None, None)]).x
    return Calibration(float(slope / spread), bias * biased)


def fit_softening(kinds: Sequence[Softening], y: Floats, outputs: Floats) -> Finish | None:
    """Makes probabilities less sure, and keeps the likeliest class. None where that would gain little."""
    if not kinds or len(y) < FEWEST_TO_SOFTEN or (width := outputs.shape[1]) == 1:
        return None
    rows = sample(np.arange(len(y)), max(MOST_CELLS // 10 // width, 1000), 0)
    outputs, labels = outputs[rows], y[rows].astype(np.int64)

    def log_loss(probabilities: Floats) -> float:
        return -float(np.log(probabilities[np.arange(len(rows)), labels].clip(SMALLEST_PROBABILITY)).mean())

    finishes: list[Finish] = [
        Calibration(amount, np.zeros(width)) if kind == "temperature" else TargetUnits(amount / width, 1 - amount)
        for kind in kinds
        for amount in AMOUNTS
    ]
    best = min(finishes, key=lambda finish: log_loss(finish.apply(outputs)))
    return best if log_loss(best.apply(outputs)) < (1 - LEAST_GAIN) * log_loss(outputs) else None
