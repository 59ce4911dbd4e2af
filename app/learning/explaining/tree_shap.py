"""Path-dependent TreeSHAP (Lundberg and others, 2018), in time linear in the depth.

On the way to a leaf, a feature has `s`, 1 if the row follows all of its splits and else 0, and `z`, the share of the
training weight that does. Its Shapley value from that leaf is `value * (s - z)` times the integral over t from 0 to 1
of the product of the other features' `z + (s - z) * t`. That is a polynomial, which Gauss-Legendre points integrate
exactly; so one pass down multiplies the factors at each point, and one pass up adds the leaves.
"""

from typing import Any

import numpy as np

from app.arrays import Bools, Floats, Ints
from app.inference.scorers import SymmetricTrees, Trees
from app.inference.scorers.base import Bytes, kernel, plain


class TreeShap:
    """A tree's edges are numbered from 2, as `2 * (split + 1) + side`; edge 0 stands for the way into the root."""

    def __init__(self, scorer: Trees | SymmetricTrees) -> None:
        self._trees = trees = scorer if isinstance(scorer, Trees) else _unfolded(scorer)
        self.absent = trees.absent
        splits = len(trees.features)
        starts = np.append(trees.first_splits(), splits)
        children, features = plain(trees.children, np.int32), plain(trees.features, np.int32)
        above, same, shares = np.zeros(splits, np.int32), np.zeros(splits, np.int32), np.empty((splits, 2))
        reach = np.ones(len(trees.covers))
        depth = _trace(starts, children, features, plain(trees.covers, np.float64), above, same, shares, reach)
        points, weights = np.polynomial.legendre.leggauss(depth // 2 + 1)
        self._paths = (starts, children, features, above, same, shares, (points + 1) / 2, weights / 2)
        set_ends = np.cumsum(trees.set_sizes, dtype=np.int64)
        self._tests = (
            *(plain(trees.thresholds, np.float64), plain(trees.missing_left, np.bool_)),
            *(np.append(0, set_ends), plain(trees.sets, np.uint8)),
        )
        self._leaves, self._outputs = plain(trees.leaves, np.float64), plain(trees.outputs, np.int64)
        self.bases = trees.bias.copy()
        targets = np.repeat(trees.outputs, trees.sizes + 1)[:, None] + np.arange(trees.leaves.shape[1])
        self.bases += np.bincount(targets.ravel(), (reach[:, None] * trees.leaves).ravel(), len(self.bases))

    def values(self, row: Floats, output: int) -> Floats:
        """Each matrix column's part in one of the sums, which they make with its item of `bases`."""
        values, starts, features = np.zeros(self._trees.n_features), self._paths[0], self._paths[2]
        right = np.empty(len(features), np.bool_)
        _follow(plain(row, np.float64), features, *self._tests, right)
        edges = 2 * int(np.diff(starts).max(initial=0)) + 2
        _attribute(*self._paths, self._leaves, output - self._outputs, right, edges, values)
        return values


def _unfolded(scorer: SymmetricTrees) -> Trees:
    """The last split, the highest bit of a leaf's number, becomes the root, as in CatBoost's own values."""
    count, depth = scorer.features.shape
    size = 2**depth - 1
    levels = np.repeat(np.arange(depth)[::-1], 2 ** np.arange(depth))
    children = np.arange(1, 2 * size + 1, dtype=np.int32).reshape(-1, 2)
    return Trees(
        n_features=scorer.n_features,
        sizes=np.full(count, size, np.int32),
        outputs=np.zeros(count, np.int32),
        children=np.tile(np.where(children < size, children, ~(children - size)), (count, 1)),
        features=scorer.features[:, levels].ravel(),
        thresholds=scorer.thresholds[:, levels].ravel(),
        missing_left=scorer.missing_left[:, levels].ravel(),
        set_sizes=np.zeros(count * size, np.int32),
        sets=np.empty(0, np.uint8),
        leaves=scorer.leaves.reshape(count * (size + 1), -1),
        covers=scorer.covers.ravel(),
        bias=scorer.bias,
        link=scorer.link,
    )


@kernel
def _trace(
    starts: Ints, children: Any, features: Any, covers: Floats, above: Any, same: Any, shares: Floats, reach: Floats
) -> int:
    """For each split: the edge into it, the nearest edge above that tests its feature, and its sides' shares.

    Also each leaf's share of its tree. Returns the most features on any path.
    """
    most = 0
    weight, depth = np.empty(len(features)), np.empty(len(features), np.int32)
    for tree in range(len(starts) - 1):
        first, end = starts[tree], starts[tree + 1]
        for split in range(end - 1, first - 1, -1):
            for side in range(2):
                child = children[split, side]
                shares[split, side] = covers[first + tree + ~child] if child < 0 else weight[first + child]
            total = weight[split] = shares[split, 0] + shares[split, 1]
            for side in range(2):
                shares[split, side] = shares[split, side] / total if total > 0 else 0.5
        for split in range(first, end):
            edge = above[split]
            parent = first + edge // 2 - 1
            weight[split] = weight[parent] * shares[parent, edge & 1] if edge else 1.0
            while edge and features[first + edge // 2 - 1] != features[split]:
                edge = above[first + edge // 2 - 1]
            same[split] = edge
            depth[split] = (depth[parent] if above[split] else 0) + (edge == 0)
            most = max(most, depth[split])
            for side in range(2):
                child = children[split, side]
                if child < 0:
                    reach[first + tree + ~child] = weight[split] * shares[split, side]
                else:
                    above[first + child] = 2 * (split - first + 1) + side
    return most


@kernel
def _follow(
    row: Floats, features: Any, thresholds: Floats, missing_left: Bools, set_starts: Ints, sets: Bytes, right: Bools
) -> None:
    for split in range(len(features)):
        cell, start, end = row[features[split]], set_starts[split], set_starts[split + 1]
        if cell != cell:
            right[split] = not missing_left[split]
        elif start == end:
            right[split] = cell > thresholds[split]
        else:
            right[split] = not (0 <= cell < 8 * (end - start) and sets[start + (int(cell) >> 3)] >> (int(cell) & 7) & 1)


@kernel
def _attribute(  # noqa: C901  Numba compiles one function sooner than several.
    starts: Ints,
    children: Any,
    features: Any,
    above: Any,
    same: Any,
    shares: Floats,
    points: Floats,
    weights: Floats,
    leaves: Floats,
    leaf_columns: Ints,
    right: Bools,
    edges: int,
    values: Floats,
) -> None:
    count = len(points)
    # By edge: s and z so far for its feature; and at each point the product of all factors, and (s - z) / factor.
    s, z = np.empty(edges, np.bool_), np.empty(edges, np.float64)
    products, gains = np.empty((edges, count), np.float64), np.empty((edges, count), np.float64)
    s[0], z[0] = True, 1.0
    for at in range(count):
        products[0, at], gains[0, at] = weights[at], 0.0
    for tree in range(len(starts) - 1):
        first, column = starts[tree], leaf_columns[tree]
        end = starts[tree + 1] if 0 <= column < leaves.shape[1] else first
        for split in range(first, end):
            parent, before = above[split], same[split]
            for side in range(2):
                edge, share = 2 * (split - first + 1) + side, shares[split, side]
                s[edge], z[edge] = s[before] and right[split] == side, z[before] * share
                if not s[before]:
                    for at in range(count):
                        products[edge, at] = products[parent, at] * share
                    continue
                slope = s[edge] - z[edge]
                for at in range(count):
                    t = points[at]
                    factor = z[edge] + slope * t
                    products[edge, at] = products[parent, at] * factor / (z[before] + (1 - z[before]) * t)
                    gains[edge, at] = slope / factor if factor > 0 else 0.0
        for split in range(end - 1, first - 1, -1):
            before, total = same[split], 0.0
            for side in range(2):
                edge, child = 2 * (split - first + 1) + side, children[split, side]
                for at in range(count):
                    if child < 0:
                        products[edge, at] *= leaves[first + tree + ~child, column]
                    else:
                        products[edge, at] = products[2 * child + 2, at] + products[2 * child + 3, at]
                    if s[before]:  # An edge takes back what the feature's edge above it gave for the same leaves.
                        total += products[edge, at] * (gains[edge, at] - gains[before, at])
            values[features[split]] += total
