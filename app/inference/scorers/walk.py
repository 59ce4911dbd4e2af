"""Trees scored by following each row from the root: the way for a few rows, and for deep trees.

Many paths take a step in turn, without branches, and each asks for its next node well before reading it: a forest is
larger than the processor's cache.
"""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from app.arrays import Floats
from app.inference.scorers.base import Bytes, Indices, kernel, plain
from app.inference.scorers.columns import AddTrees

if TYPE_CHECKING:
    from app.inference.scorers.trees import Trees

PATHS = 512  # Trees are walked together until they have this many.
BLOCK_ROWS, BLOCK_CELLS = 96, 2**18  # More would push the nodes out of the processor's cache.
STEPS = 4  # Taken by every path before the finished ones are dropped.

# Siblings are neighbours: a path goes on to `left`, or the node after it. A row is copied into slots, two a column:
# as it is, and with NaN as -inf for the splits that send it left. Slot 0 is always -inf. A leaf reads that slot and
# is its own `left`, so a finished path stays put; its `value` is the leaf's number, or the leaf itself if scalar.
# A split on categories has BY_SET in its slot, and as `value` its row in the table of sets.
NODE = np.dtype([("value", np.float64), ("slot", np.uint32), ("left", np.uint32)], align=True)
BY_SET = 2**31


def prepare(trees: Trees, places: NDArray[np.int32]) -> AddTrees:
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


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Starts to bring an item into the second-level cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        item = builder.bitcast(builder.gep(data, [arguments[1]]), pointer)
        shape = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        prefetch = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=shape)
        builder.call(prefetch, [item, word(0), word(2), word(1)])

    return types.void(array, types.uint64), generate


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
    block = max(min(BLOCK_CELLS // stride, BLOCK_ROWS, len(matrix)), 1)
    group = PATHS // block + 1
    slots = np.empty(block * stride, np.float64)
    # Of each path that still moves: the node that it has reached, where its row's slots start, and its number.
    paths, moved = np.empty((group * block, 3), np.uint32), np.empty(group * block, np.bool_)
    ends = np.empty(group * block, np.uint32)
    for first in range(0, len(matrix), block):
        rows = min(block, len(matrix) - first)
        for row in range(rows):
            slots[row * stride] = -np.inf
            for place in range(len(columns)):
                cell = matrix[first + row, columns[place]]
                slots[row * stride + 1 + 2 * place] = cell
                slots[row * stride + 2 + 2 * place] = cell if cell == cell else -np.inf

        for first_tree in range(0, len(outputs), group):
            trees, count = range(first_tree, min(first_tree + group, len(outputs))), np.uint64(0)
            for row in range(rows):
                for tree in trees:
                    paths[count, 0], paths[count, 1], paths[count, 2] = tree, row * stride, count
                    count += np.uint64(1)
            while count:
                for _ in range(STEPS):
                    for path in range(count):
                        node, start = nodes[paths[path, 0]], paths[path, 1]
                        slot = node["slot"]
                        if slot < BY_SET:
                            right = not slots[start + slot] <= node["value"]
                        else:
                            cell, at = slots[start + np.uint32(slot - BY_SET)], np.uint32(node["value"])
                            if 0 <= cell < sets[at, 1]:
                                right = not bits[sets[at, 0] + np.uint32(int(cell) >> 3)] >> (int(cell) & 7) & 1
                            else:
                                right = cell == cell or not sets[at, 2]
                        child = np.uint64(node["left"] + right)
                        _prefetch(nodes, child)
                        paths[path, 0], moved[path] = child, slot != 0
                kept = np.uint64(0)
                for path in range(count):
                    reached, start, number = paths[path, 0], paths[path, 1], paths[path, 2]
                    ends[number], step = reached, np.uint64(moved[path])
                    paths[kept, 0], paths[kept, 1], paths[kept, 2] = reached, start, number
                    kept += step
                count = kept
            for row in range(first, first + rows):
                for tree in trees:
                    value = nodes[ends[count]]["value"]
                    count += np.uint64(1)
                    if width == 1:
                        sums[np.uint64(row), outputs[tree]] += value
                    else:
                        for k in range(width):
                            sums[np.uint64(row), outputs[tree] + k] += leaves[np.uint32(value), k]
