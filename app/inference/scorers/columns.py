"""The columns that trees split on, as their kernels read them from a dense or a sparse matrix."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from app.arrays import Floats
from app.inference.scorers.base import Indices, Matrix, kernel, plain, require, sparse_parts

SPARSE_BLOCK_ROWS = 256

# Given a dense matrix and where each used column is in it, a kernel adds its trees to the sums.
type AddTrees = Callable[[Floats, Indices, Floats], None]


class UsedColumns:
    """`places` has, for each of the features given, its place among the used columns."""

    def __init__(self, features: NDArray[np.int32], n_features: int, absent: float) -> None:
        used = np.flatnonzero(np.bincount(features.ravel(), minlength=n_features))
        self._used = used.astype(np.uint32)
        self._absent = absent
        self._place_of = np.full(n_features, -1, np.int32)
        self._place_of[used] = self._packed = np.arange(len(used), dtype=np.uint32)
        self.places = self._place_of[features]

    def sums(self, matrix: Matrix, bias: Floats, add_trees: AddTrees) -> Floats:
        rows, columns = matrix.shape
        require(columns == len(self._place_of), "the columns that it was fitted on")
        sums = bias[None].repeat(rows, 0)
        if isinstance(matrix, np.ndarray):
            add_trees(plain(matrix, np.float64), self._used, sums)
            return sums
        starts, indices, cells = sparse_parts(matrix)
        for first in range(0, rows, SPARSE_BLOCK_ROWS):
            part = sums[first : first + SPARSE_BLOCK_ROWS]
            block = np.full((len(part), len(self._used)), self._absent)
            _scatter(starts[first:], indices, cells, self._place_of, block)
            add_trees(block, self._packed, part)
        return sums


@kernel
def _scatter(
    starts: NDArray[np.int32], columns: NDArray[np.int32], cells: Floats, place_of: NDArray[np.int32], block: Floats
) -> None:
    for row in range(len(block)):
        for at in range(starts[row], starts[row + 1]):
            if place_of[columns[at]] >= 0:
                block[row, place_of[columns[at]]] = cells[at]
