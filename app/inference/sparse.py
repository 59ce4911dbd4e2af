"""CSR arrays made and joined without SciPy's checks, which cost more than scoring a row."""

from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from app.arrays import Floats
from app.inference.scorers.base import Matrix, kernel, plain, require, sparse_parts

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Offsets = NDArray[np.int32]
Parts = tuple[Offsets, Offsets, Floats]


def room_for(rows: int, cells: int) -> Parts:
    require(cells < 2**31, "fewer cells")
    return np.zeros(rows + 1, np.int32), np.empty(cells, np.int32), np.empty(cells)


def from_parts(starts: Offsets, columns: Offsets, cells: Floats, width: int) -> csr_array:
    """Each row's columns must rise."""
    empty, count = _empty(len(starts) - 1, width), starts.item(-1)
    matrix: csr_array = object.__new__(type(empty))
    vars(matrix).update(vars(empty), indptr=starts, indices=columns[:count], data=cells[:count])
    return matrix


def side_by_side(matrices: Sequence[Matrix]) -> Matrix:
    if len(matrices) == 1:
        return matrices[0]
    if all(isinstance(matrix, np.ndarray) for matrix in matrices):
        return np.concatenate(matrices, axis=1)
    return reduce(_joined, matrices)


@lru_cache(maxsize=1024)
def _empty(rows: int, width: int) -> csr_array:
    from scipy.sparse import csr_array

    matrix = csr_array((rows, width))
    matrix.indptr = matrix.indptr[:1].copy()  # Only the shape is kept.
    return matrix


def _joined(left: Matrix, right: Matrix) -> csr_array:
    (rows, width), left_parts, right_parts = left.shape, _parts(left), _parts(right)
    require(rows == right.shape[0], "equally many rows")
    parts = room_for(rows, len(left_parts[2]) + len(right_parts[2]))
    _join(*left_parts, width, *right_parts, *parts)
    return from_parts(*parts, width + right.shape[1])


def _parts(matrix: Matrix) -> Parts:
    if not isinstance(matrix, np.ndarray):
        return sparse_parts(matrix)
    parts = room_for(len(matrix), int(np.count_nonzero(matrix)))
    _compress(plain(matrix, np.float64), *parts)
    return parts


@kernel
def _compress(matrix: Floats, starts: Offsets, columns: Offsets, cells: Floats) -> None:
    count = 0
    for row in range(len(matrix)):
        for column in range(matrix.shape[1]):
            if matrix[row, column] != 0:
                columns[count], cells[count] = column, matrix[row, column]
                count += 1
        starts[row + 1] = count


@kernel
def _join(
    left_starts: Offsets,
    left_columns: Offsets,
    left_cells: Floats,
    width: int,
    right_starts: Offsets,
    right_columns: Offsets,
    right_cells: Floats,
    starts: Offsets,
    columns: Offsets,
    cells: Floats,
) -> None:
    count = 0
    for row in range(len(starts) - 1):
        for at in range(left_starts[row], left_starts[row + 1]):
            columns[count], cells[count] = left_columns[at], left_cells[at]
            count += 1
        for at in range(right_starts[row], right_starts[row + 1]):
            columns[count], cells[count] = right_columns[at] + width, right_cells[at]
            count += 1
        starts[row + 1] = count
