from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.arrays import Floats
from app.inference.packing import packable
from app.inference.scorers.base import Link, Matrix, kernel, plain, require, sparse_parts


@packable
@dataclass(frozen=True, eq=False)
class Linear:
    """`link(matrix @ weights + bias)`."""

    weights: Floats
    bias: Floats
    link: Link = Link.IDENTITY

    def __post_init__(self) -> None:
        object.__setattr__(self, "weights", plain(self.weights, np.float64))
        object.__setattr__(self, "bias", plain(self.bias, np.float64))
        require(self.weights.ndim == 2 and self.bias.shape == self.weights.shape[1:], "one bias for each output")
        require(self.link.accepts(len(self.bias)), "a link that suits its outputs")

    def score(self, matrix: Matrix) -> Floats:
        rows, columns = matrix.shape
        require(columns == len(self.weights), "the columns that it was fitted on")
        sums = np.empty((rows, len(self.bias)))
        if isinstance(matrix, np.ndarray):
            _dense(plain(matrix, np.float64), self.weights, self.bias, sums)
        else:
            _sparse(*sparse_parts(matrix), self.weights, self.bias, sums)
        return self.link.apply(sums)


@kernel
def _dense(matrix: Floats, weights: Floats, bias: Floats, sums: Floats) -> None:
    columns, width = weights.shape
    for row in range(len(matrix)):
        for k in range(width):
            sums[row, k] = bias[k]
        # Four columns a pass, so that the sums are loaded and stored a quarter as often.
        for group in range(columns // 4):
            j = 4 * group
            a, b, c, d = matrix[row, j], matrix[row, j + 1], matrix[row, j + 2], matrix[row, j + 3]
            for k in range(width):
                first = a * weights[j, k] + b * weights[j + 1, k]
                sums[row, k] += first + (c * weights[j + 2, k] + d * weights[j + 3, k])
        for j in range(columns - columns % 4, columns):
            a = matrix[row, j]
            for k in range(width):
                sums[row, k] += a * weights[j, k]


@kernel
def _sparse(
    starts: NDArray[np.int32], columns: NDArray[np.int32], cells: Floats, weights: Floats, bias: Floats, sums: Floats
) -> None:
    for row in range(len(sums)):
        for k in range(len(bias)):
            sums[row, k] = bias[k]
        for at in range(starts[row], starts[row + 1]):
            cell, column = cells[at], columns[at]
            for k in range(len(bias)):
                sums[row, k] += cell * weights[column, k]
