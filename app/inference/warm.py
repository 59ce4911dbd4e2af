"""Kernels are compiled, or read from Numba's cache, at their first call; this makes those calls."""

import numpy as np

from app.inference import features, framed_texts, histograms
from app.inference.scorers import Kernel, Linear, Link, SymmetricTrees, Trees, sweep
from app.inference.sequences import tagger


def warm() -> None:
    from scipy.sparse import csr_array

    none, one, leaf = np.empty(0, np.int32), np.zeros(1, np.int32), np.zeros((1, 1))
    cover, bias = np.ones((1, 1), np.float32), np.zeros(1)
    splits = (none.reshape(0, 2), none, np.empty(0), np.empty(0, bool), none, np.empty(0, np.uint8))
    scorers = (
        Linear(leaf, bias, Link.SOFTMAX),
        Kernel(Linear(leaf, bias), cover, Linear(leaf, bias)),
        Trees(1, one, one, *splits, leaf, cover[0], bias, Link.LOGISTIC),
        SymmetricTrees(1, none[None], np.empty((1, 0)), np.empty((1, 0), bool), leaf[None], cover, bias),
    )
    for scorer in scorers:
        for matrix in (leaf, csr_array((sweep.MIN_ROWS, 1))):
            scorer.score(matrix)
    features.warm()
    framed_texts.warm()
    histograms.warm()
    tagger.warm()
