"""Trees that ask one question at each depth, so that the answers are the bits of the leaf's number."""

from dataclasses import dataclass, fields
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from app.arrays import Bools, Floats
from app.inference.packing import packable
from app.inference.scorers.base import Indices, Link, Matrix, kernel, plain, require
from app.inference.scorers.columns import AddTrees, UsedColumns

BLOCK = 128
MIN_ROWS = 8


@packable
@dataclass(frozen=True, eq=False)
class SymmetricTrees:
    """`link(bias + the leaf that each tree reaches)`.

    Bit d of tree t's leaf is set where the value of `features[t, d]` is above `thresholds[t, d]`, or is NaN and not
    `missing_left[t, d]`. `leaves` is by tree, leaf and output; `covers` has the training weight that reached each.
    """

    n_features: int
    features: NDArray[np.int32]
    thresholds: Floats
    missing_left: Bools
    leaves: Floats
    covers: NDArray[np.float32]
    bias: Floats
    link: Link = Link.IDENTITY

    def __post_init__(self) -> None:
        trees, depth = self.features.shape
        require(self.features.shape == self.thresholds.shape == self.missing_left.shape, "whole splits")
        require(self.leaves.shape == (trees, 2**depth, *self.bias.shape) and self.bias.ndim == 1, "whole leaves")
        require(self.covers.shape == (trees, 2**depth) and self.missing_left.dtype == bool, "whole trees")
        require(((self.features >= 0) & (self.features < self.n_features)).all(), "splits on its own features")
        require(self.bias.dtype == np.float64, "a bias in float64")
        require(self.link.accepts(len(self.bias)), "a link that suits its outputs")

    def score(self, matrix: Matrix) -> Floats:
        return self.link.apply(self._columns.sums(matrix, self.bias, self._add_trees))

    def __getstate__(self) -> dict[str, object]:
        """A pickled kernel loses its cache, and would be compiled again by the process that reads it."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def _columns(self) -> UsedColumns:
        return UsedColumns(self.features, self.n_features, 0.0)

    @cached_property
    def _add_trees(self) -> AddTrees:
        # Two slots a column: as it is, and with NaN as -inf.
        slots = plain(2 * self._columns.places + self.missing_left, np.uint32)
        return partial(_add, slots, plain(self.thresholds, np.float64), plain(self.leaves, np.float64))


@kernel
def _add(  # noqa: C901  One kernel, since Numba compiles a function again into each of its callers.
    slots: Indices, thresholds: Floats, leaves: Floats, matrix: Floats, columns: Indices, sums: Floats
) -> None:
    trees, depth = slots.shape
    block = BLOCK if len(matrix) >= MIN_ROWS else 1
    cells, reached = np.empty(2 * len(columns) * block, np.float64), np.empty(block, np.uint32)
    for first in range(0, len(matrix), block):
        rows = block if first + block < len(matrix) else len(matrix) - first
        for row in range(rows):
            for place in range(len(columns)):
                cell = matrix[first + row, columns[place]]
                cells[2 * place * block + row] = cell
                cells[(2 * place + 1) * block + row] = cell if cell == cell else -np.inf
        for tree in range(trees):
            if block == 1:
                leaf = 0
                for level in range(depth):
                    leaf |= (not cells[slots[tree, level]] <= thresholds[tree, level]) << level
                reached[0] = leaf
            else:
                for row in range(BLOCK):
                    reached[row] = 0
                for level in range(depth):
                    start, threshold, bit = slots[tree, level] * BLOCK, thresholds[tree, level], np.uint32(1 << level)
                    for row in range(BLOCK):
                        reached[row] |= np.uint32(0) if cells[start + row] <= threshold else bit
            if sums.shape[1] == 1:
                for row in range(rows):
                    sums[np.uint64(first + row), 0] += leaves[tree, reached[row], 0]
            else:
                for row in range(rows):
                    for k in range(sums.shape[1]):
                        sums[np.uint64(first + row), k] += leaves[tree, reached[row], k]
