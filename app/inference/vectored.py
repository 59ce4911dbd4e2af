"""Cells that stand for a vector: an image with its pixels, or a text with its embedding.

They live in `Values.texts`. Only this module knows how they hold their vectors; other code asks for a matrix.
"""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from app.arrays import Objects

type Raw = NDArray[Any]  # Bytes for pixels, and float32 for embeddings.


class Vectored(str):
    """A text, or an image's digest, that carries its vector.

    Rows can thus be taken, shuffled, shared and stored with nothing computed again; and since whatever is made from
    one is a plain string, an edited text can never keep a stale vector.
    """

    __slots__ = ("_bytes", "_dtype")
    _bytes: bytes  # Far quicker to pickle and to join than an array.
    _dtype: str

    @classmethod
    def of(cls, text: str, vector: Raw) -> Self:
        cell = cls(text)
        cell._bytes, cell._dtype = vector.tobytes(), vector.dtype.char
        return cell


def first_vector(cells: Iterable[object]) -> Raw:
    """Empty unless the cells carry vectors. Either all do that are not missing, or none."""
    first = next(filter(None, cells), None)
    return np.frombuffer(first._bytes, first._dtype) if isinstance(first, Vectored) else np.empty(0)


def vectors_of(cells: Objects) -> Raw:
    """A row for each cell that is not missing; no rows if they are plain texts."""
    if not len(first := first_vector(cells)):
        return np.empty((0, 0))
    joined = b"".join([cell._bytes for cell in cells.tolist() if cell])
    return np.frombuffer(joined, first.dtype).reshape(-1, len(first))


def with_vectors(texts: Iterable[str], vectors: Raw) -> Objects:
    """The reverse of `vectors_of`: each text that is not missing takes the next row."""
    rows = iter(vectors)
    return np.array([text and Vectored.of(text, next(rows)) for text in texts], object)
