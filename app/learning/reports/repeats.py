"""Which labelled rows are new to a version, where equal rows can also come about by chance.

Leaving out the rows that equal a training row in inputs and label keeps those whose label is surprising. On a table
of a few categories that is all that would remain, and the worse model would win on it.
"""

import math

import numpy as np

from app.arrays import Bools, Floats, Hashes, Ints
from app.inference.values import Values
from app.learning.results import Evidence
from app.learning.rows import row_hashes
from app.learning.screening import copies

MOST_LABELS = 20
STANDARD_ERRORS = 3


def chance_of_a_repeat(evidence: Evidence) -> float:
    """That a new row equals a training row, as Good and Turing estimate it. 0 if its equal rows are copies."""
    fitted = evidence.fitted_hashes
    return float((_times(fitted, fitted) > 1).mean()) if copies(evidence.fitted) is None else 0.0


def fitted_among(evidence: Evidence, values: Values, y: Floats, preferred: Bools | None = None) -> Bools:
    """Rows to leave out, so that the rest are a fair test. Of equal rows, the `preferred` ones go first."""
    task = evidence.fitted.task
    fitted, hashes, chance = evidence.fitted_hashes, row_hashes(task, values, y), chance_of_a_repeat(evidence)
    equal = _times(fitted, hashes) > 0
    if chance and equal.any():
        if (marked := _one_for_each(fitted, hashes, preferred)).sum() == len(fitted):
            return marked
        labelled = np.count_nonzero(~np.isnan(y))
        error = math.sqrt(chance * (1 - chance) * (1 / labelled + 2 / len(fitted)))
        if equal.sum() / labelled <= chance + STANDARD_ERRORS * error:
            return np.zeros(len(y), bool)
    labels, counts = np.unique(y[equal], return_counts=True)
    for label in labels[np.argsort(-counts)[:MOST_LABELS]]:  # The same inputs go whatever their label.
        equal |= _times(fitted, row_hashes(task, values, np.full(len(y), label))) > 0
    return equal


def _one_for_each(fitted: Hashes, hashes: Hashes, preferred: Bools | None) -> Bools:
    marked = np.zeros(len(hashes), bool)
    order = np.lexsort((marked if preferred is None else ~preferred, hashes))
    ordered = hashes[order]
    marked[order] = np.arange(len(ordered)) - ordered.searchsorted(ordered) < _times(fitted, ordered)
    return marked


def _times(known: Hashes, hashes: Hashes) -> Ints:
    return np.asarray(known.searchsorted(hashes, "right") - known.searchsorted(hashes))
