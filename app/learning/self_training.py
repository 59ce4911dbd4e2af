"""Fits `self_training`: each round's model labels the pool afresh, and the next learns from its surest labels too."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.arrays import Floats, Ints
from app.inference.predictors import Blend, Calibration
from app.inference.values import Values
from app.inference.vectored import vectors_of, with_vectors
from app.learning.calibration import fit_calibration
from app.learning.candidates import Candidate
from app.learning.ensembles import Ensemble
from app.learning.fitting import Fitted, fit
from app.learning.rows import Rows, sample
from app.learning.splits import deal

CALIBRATION_FOLDS = 3
PROBED_ROWS = 200
UNANIMOUS_SHARE = 0.1


def self_training(candidate: Candidate, rows: Rows, seed: int, threads: int) -> Fitted:
    """The last student is the version: it is served just as its base would be."""
    assert rows.pool is not None
    params: dict[str, Any] = candidate.params
    pool = rows.pool.values.take(sample(rows.pool.usable(), params["max_unlabelled"], seed))
    base, rows, rng = candidate.members[0], replace(rows, pool=None), np.random.default_rng(seed)
    model = fit(base, rows, seed, threads)
    if not len(pool):
        return _hedged(model, rows)
    calibration = _calibration(base, rows, seed, threads)
    quotas = np.bincount(rows.y.astype(np.int64), minlength=rows.task.width) / len(rows) * len(pool)
    for done in range(1, params["max_iter"] + 1):
        chances = calibration.apply(model.predict(pool))
        chosen = _surest(chances, params["threshold"], np.ceil(quotas * done / params["max_iter"]))
        if not len(chosen):
            break
        taught = noised(pool.take(chosen), pool, params["noise"], rng)
        model = fit(base, _joined(rows, taught, chances[chosen].argmax(axis=1)), seed, threads)
    return _hedged(model, rows)


def _hedged(model: Fitted, rows: Rows) -> Fitted:
    """Voters that were taught their own answers are unanimous even when wrong, and no calibration can raise a zero.

    So a model that often rules a class out gets one row's worth of the class shares mixed in.
    """
    outputs = model.predict(rows.values.take(sample(np.arange(len(rows)), PROBED_ROWS, 0)))
    if (outputs[:, np.unique(rows.y).astype(np.int64)] == 0).any(axis=1).mean() < UNANIMOUS_SHARE:
        return model
    shares = fit(Candidate.of("baseline", "classification", {}), rows, 0)
    return Ensemble([model, shares], partial(Blend, weights=np.array([len(rows), 1]) / (len(rows) + 1)), model.details)


def _calibration(base: Candidate, rows: Rows, seed: int, threads: int) -> Calibration:
    """From real labels, so that `threshold` means the same for a timid base, a bold one, and one that gives margins."""
    parts, outputs = deal(rows, CALIBRATION_FOLDS, seed), np.zeros((len(rows), rows.task.width))
    for part in np.unique(parts) if parts.any() else ():
        taught, left_out = rows.take(np.flatnonzero(parts != part)), np.flatnonzero(parts == part)
        outputs[left_out] = fit(base, taught, seed, threads).predict(rows.values.take(left_out))
    return fit_calibration(rows.y, outputs)


def _surest(chances: Floats, threshold: float, quotas: Floats) -> Ints:
    """No class takes more than its quota, or the easy classes would crowd out the others."""
    order = np.argsort(-chances.max(axis=1), kind="stable")
    order = order[chances.max(axis=1)[order] >= threshold]
    labels = chances.argmax(axis=1)[order]
    return np.sort(np.concatenate([order[labels == label][: int(quota)] for label, quota in enumerate(quotas)]))


def noised(values: Values, pool: Values, noise: float, rng: np.random.Generator) -> Values:
    """That share of cells, pixels and embedded numbers come from random rows of the pool, and of words are dropped."""
    if not noise:
        return values
    numbers, texts = _swapped(values.numbers, pool.numbers, noise, rng), {}
    for at, cells in values.texts.items():
        numbers[:, at] = values.numbers[:, at]
        if len(own := vectors_of(cells)):
            texts[at] = with_vectors(cells, _swapped(own, vectors_of(pool.texts[at]), noise, rng))
        else:
            texts[at] = np.array([" ".join(w for w in text.split() if rng.random() >= noise) for text in cells], object)
    return Values(numbers, texts)


def _swapped(matrix: NDArray[Any], donors: NDArray[Any], noise: float, rng: np.random.Generator) -> NDArray[Any]:
    rows, columns = np.nonzero(rng.random(matrix.shape, np.float32) < noise)
    matrix = matrix.copy()
    matrix[rows, columns] = donors[rng.integers(len(donors), size=len(rows)), columns]
    return matrix


def _joined(rows: Rows, values: Values, labels: Ints) -> Rows:
    """Each added row has the mean weight, and a group of its own."""
    weights = None if rows.weights is None else np.append(rows.weights, np.full(len(labels), rows.weights.mean()))
    groups = None if rows.groups is None else np.append(rows.groups, rows.groups.max() + 1 + np.arange(len(labels)))
    joined = Values.joined([rows.values, values])
    return replace(rows, values=joined, y=np.append(rows.y, labels), weights=weights, groups=groups)
