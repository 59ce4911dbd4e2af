"""Sums of decision trees, in one form for every library."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.arrays import Bools, Floats, Ints
from app.inference.packing import packable
from app.inference.scorers import sweep, walk
from app.inference.scorers.base import Bytes, Link, Matrix, require
from app.inference.scorers.columns import AddTrees, UsedColumns


@packable
@dataclass(frozen=True, eq=False)
class Trees:
    """`link(bias + the leaf that each tree reaches)`.

    Tree t has the next `sizes[t]` splits and one more leaf than that, and adds its leaf to the sums from
    `outputs[t]` on. A child is the number of a later split of its tree, or ~ the number of a leaf.

    A row goes left where its value is at most the threshold, compared in float64. A split whose `set_sizes` is not
    0 has that many bytes of `sets` instead, a bit for each category that goes left; all others go right.
    NaN follows `missing_left`. A sparse matrix has the value `absent` in the cells that it leaves out.
    `covers` has the training weight that reached each leaf.
    """

    n_features: int
    sizes: NDArray[np.int32]
    outputs: NDArray[np.int32]
    children: NDArray[np.int32]
    features: NDArray[np.int32]
    thresholds: Floats
    missing_left: Bools
    set_sizes: NDArray[np.int32]
    sets: Bytes
    leaves: Floats
    covers: NDArray[np.float32]
    bias: Floats
    link: Link = Link.IDENTITY
    absent: float = 0.0

    def __post_init__(self) -> None:
        trees, splits = len(self.sizes), int(self.sizes.sum())
        expected: list[tuple[NDArray[Any], type[np.generic], tuple[object, ...]]] = [
            (self.sizes, np.int32, (trees,)),
            (self.outputs, np.int32, (trees,)),
            (self.children, np.int32, (splits, 2)),
            (self.features, np.int32, (splits,)),
            (self.thresholds, np.float64, (splits,)),
            (self.missing_left, np.bool_, (splits,)),
            (self.set_sizes, np.int32, (splits,)),
            (self.sets, np.uint8, (self.set_sizes.sum(),)),
            (self.leaves, np.float64, (splits + trees, self.leaves.shape[-1])),
            (self.covers, np.float32, (splits + trees,)),
            (self.bias, np.float64, (len(self.bias),)),
        ]
        require(all(array.dtype == dtype and array.shape == shape for array, dtype, shape in expected), "whole trees")
        counts = (self.sizes, self.outputs, self.features, self.set_sizes)
        require(all((array >= 0).all() for array in counts), "no negative sizes or positions")
        require((self.features < self.n_features).all(), "splits on its own features")
        require((self.outputs <= len(self.bias) - self.leaves.shape[1]).all(), "leaves that fit its outputs")
        require(self.leaves.shape[1] and self.link.accepts(len(self.bias)), "a link that suits its outputs")
        require(np.isfinite(self.leaves).all() and not np.isnan(self.thresholds).any(), "numbers in its nodes")
        size, number = np.repeat(self.sizes, self.sizes)[:, None], self.split_numbers()[:, None]
        inside = np.where(self.children < 0, ~self.children <= size, (number < self.children) & (self.children < size))
        require(inside.all(), "children that follow their parents")

    def first_splits(self) -> Ints:
        """Where each tree's splits start. Its leaves start further on by the number of the tree."""
        return np.cumsum(self.sizes, dtype=np.int64) - self.sizes

    def split_numbers(self) -> Ints:
        """The number of each split within its tree."""
        return np.arange(len(self.features)) - np.repeat(self.first_splits(), self.sizes)

    def score(self, matrix: Matrix) -> Floats:
        add_trees = self._walk if matrix.shape[0] < sweep.MIN_ROWS else self._batch
        return self.link.apply(self._columns.sums(matrix, self.bias, add_trees))

    def __getstate__(self) -> dict[str, object]:
        """A pickled kernel loses its cache, and would be compiled again by the process that reads it."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def _columns(self) -> UsedColumns:
        return UsedColumns(self.features, self.n_features, self.absent)

    @cached_property
    def _walk(self) -> AddTrees:
        return walk.prepare(self, self._columns.places)

    @cached_property
    def _batch(self) -> AddTrees:
        small = self.sizes.max(initial=0) <= sweep.MAX_SPLITS
        return sweep.prepare(self, self._columns.places) if small else self._walk
