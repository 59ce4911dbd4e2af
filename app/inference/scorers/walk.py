"""Trees scored by following each row from the root: the way for a few rows, and for deep trees.

Several paths advance together and without branches, so that the processor overlaps their loads.
"""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from app.arrays import Floats
from app.inference.scorers.base import Bytes, Indices, kernel, plain
from app.inference.scorers.columns import AddTrees

if TYPE_CHECKING:
    from app.inference.scorers.trees import Trees

PATHS = 16
BLOCK_CELLS = 2**15

# Siblings are neighbours: a path goes on to `left`, or the node after it. A row is copied into slots, two a column:
# as it is, and with NaN as -inf for the splits that send it left. Slot 0 is always -inf. A leaf reads that slot and
# is its own `left`, so a finished path stays put; its `value` is the leaf's number, or the leaf itself if scalar.
# A split on categories has BY_SET in its slot, and as `value` its row in the table of sets.
NODE = np.dtype([("value", np.float64), ("slot", np.uint32), ("left", np.uint32)], align=True)
BY_SET = 2**31


def prepare(trees: "Trees", places: NDArray[np.int32]) -> AddTrees:
    count, splits = len(trees.sizes), len(places)
    by_set = np.flatnonzero(trees.set_sizes)
    sizes = trees.set_sizes[by_set]
    sets = np.column_stack([np.cumsum(sizes) - sizes, 8 * sizes, trees.missing_left[by_set]]).astype(np.uint32)

    # All splits, then all leaves.
    nodes = np.zeros(2 * splits + count, NODE)
    nodes["value"][:splits] = trees.thresholds
    nodes["value"][by_set] = np.arange(len(by_set))
    nodes["value"][splits:] = trees.leaves[:, 0] if trees.leaves.shape[1] == 1 else np.arange(splits + count)
    nodes["slot"][:splits] = 1 + 2 * places + (trees.missing_left & (trees.set_sizes == 0))
    nodes["slot"][by_set] += BY_SET
    nodes["left"][:splits] = count + 2 * np.arange(splits)

    # Reordered: the roots, then the children of each split.
    first_split = trees.first_splits()
    first_leaf = splits + first_split + np.arange(count)
    split_base, leaf_base = (np.repeat(first, trees.sizes)[:, None] for first in (first_split, first_leaf))
    children = np.where(trees.children < 0, leaf_base + ~trees.children, split_base + trees.children)
    order = np.concatenate([np.where(trees.sizes > 0, first_split, first_leaf), children.ravel()])
    nodes = nodes[order]
    nodes["left"][order >= splits] = np.flatnonzero(order >= splits)
    leaves, outputs = plain(trees.leaves, np.float64), trees.outputs.astype(np.uint32)
    # Numba is slow to recognise a record type, so the nodes travel as words.
    return partial(_walk, nodes.view(np.uint32), leaves, outputs, plain(sets, np.uint32), plain(trees.sets, np.uint8))


@kernel
def _walk(  # noqa: C901  One kernel, since Numba compiles a function again into each of its callers.
    words: Indices,
    leaves: Floats,
    outputs: Indices,
    sets: Indices,
    bits: Bytes,
    matrix: Floats,
    columns: Indices,
    sums: Floats,
) -> None:
    nodes: Any = words.view(NODE)
    stride, width = 1 + 2 * len(columns), leaves.shape[1]
    block = BLOCK_CELLS // stride + 1 if BLOCK_CELLS // stride < len(matrix) else len(matrix) + 1
    slots = np.empty(block * stride, np.float64)
    paths = np.empty(2 * PATHS, np.uint32)  # The node that each has reached, then where its row's slots start.
    for first in range(0, len(matrix), block):
        rows = block if first + block < len(matrix) else len(matrix) - first
        for row in range(rows):
            slots[row * stride] = -np.inf
            for place in range(len(columns)):
                cell = matrix[first + row, columns[place]]
                slots[row * stride + 1 + 2 * place] = cell
                slots[row * stride + 2 + 2 * place] = cell if cell == cell else -np.inf

        # Every pair of a tree and a row, by tree.
        tree = row = 0
        while tree < len(outputs):
            next_tree, next_row = tree, row
            for path in range(PATHS):
                paths[path] = next_tree if next_tree < len(outputs) else tree
                paths[PATHS + path] = next_row * stride
                next_tree, next_row = (next_tree, next_row + 1) if next_row + 1 < rows else (next_tree + 1, 0)
            moving = np.uint32(1)
            while moving:
                moving = np.uint32(0)
                for path in range(PATHS):
                    node = nodes[paths[path]]
                    slot = node["slot"]
                    if slot < BY_SET:
                        right = not slots[paths[PATHS + path] + slot] <= node["value"]
                    else:
                        cell = slots[paths[PATHS + path] + np.uint32(slot - BY_SET)]
                        at = np.uint32(node["value"])
                        if 0 <= cell < sets[at, 1]:
                            right = not bits[sets[at, 0] + np.uint32(int(cell) >> 3)] >> (int(cell) & 7) & 1
                        else:
                            right = cell == cell or not sets[at, 2]
                    paths[path] = node["left"] + right
                    moving = np.uint32(moving | slot)
            for path in range(PATHS):
                if tree < len(outputs):
                    value = nodes[paths[path]]["value"]
                    if width == 1:
                        sums[np.uint64(first + row), outputs[tree]] += value
                    else:
                        for k in range(width):
                            sums[np.uint64(first + row), outputs[tree] + k] += leaves[np.uint32(value), k]
                tree, row = (tree, row + 1) if row + 1 < rows else (tree + 1, 0)
