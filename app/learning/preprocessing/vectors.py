"""Matrix columns for images and embedded texts."""

import math

import numpy as np

from app.arrays import Floats
from app.errors import Invalid
from app.inference.vectored import vectors_of
from app.inference.vectors import Vectors
from app.learning.catalogue.entry import Diet
from app.learning.options import Preprocessing
from app.learning.rows import Rows


def fit_vectors(source: int, rows: Rows, options: Preprocessing, diet: Diet) -> tuple[Vectors, Floats] | None:
    """None if every cell is missing.

    All of a vector's parts share one scale. One each would make the noise in a corner that is nearly always blank
    count as much as the middle of the picture.
    """
    cells = rows.values.texts[source]
    if not any(cells):
        return None
    if not len(vectors := vectors_of(cells)):
        raise Invalid("bad_preprocessing", "`text` can be `embedding` only in training and tuning. Use `tfidf` here.")
    mean, method = vectors.mean(axis=0, dtype=np.float64), options.scale.method if options.scale else "none"
    if method == "minmax" or not diet.negatives:
        low, high = float(vectors.min()), float(vectors.max())
        block = Vectors(source, mean, np.full(len(mean), low), high - low or 1.0, least=0.0)
    elif method == "none":
        block = Vectors(source, mean, np.zeros(len(mean)), 1.0)
    else:
        spread = math.sqrt(vectors.var(axis=0, dtype=np.float32).mean())
        block = Vectors(source, mean, mean, spread or 1.0)
    return block, block.transform(rows.values)
