"""Fits the map from a classifier's margins, or overconfident probabilities, to honest probabilities."""

import numpy as np
from scipy.optimize import minimize

from app.arrays import Floats
from app.inference.predictors import TINY, Calibration
from app.learning.rows import sample

MOST_CELLS = 200_000


def fit_calibration(y: Floats, outputs: Floats) -> Calibration:
    """Rows of a class that their fit never saw say nothing of its margins, and are left out."""
    width, labels = outputs.shape[1], y.astype(np.int64)
    rows = sample(np.flatnonzero(outputs[np.arange(len(y)), labels] > 0), max(MOST_CELLS // width, 2000), 0)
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
