"""Small trees scored on a block of rows at once, a byte to a row, with one vector step for each split.

Each column is ranked among its thresholds, and a table turns the rank into a *lane*: a byte for which a split's
test is `lane & mask > bound`. A lane answers 254 thresholds, or eight sets of categories, missing values included.
A tree is then swept from its last split to its root: each split takes, row by row, the leaf number of one child.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from app.arrays import Floats, Ints
from app.inference.scorers.base import Bytes, Indices, kernel, plain
from app.inference.scorers.columns import AddTrees

if TYPE_CHECKING:
    from app.inference.scorers.trees import Trees

BLOCK = 128
MIN_ROWS = 16
MAX_SPLITS = 255
LANE_THRESHOLDS = 254
# The work area is in lines of BLOCK bytes: each leaf's own number, then the splits of one tree, then the lanes.
FIRST_SPLIT, FIRST_LANE = 256, 512


@dataclass
class _Lanes:
    """A ranking is a column, where its edges start, the first step of the search, and its number of lanes."""

    rankings: list[tuple[int, int, int, int]] = field(default_factory=list)
    edges: list[Floats] = field(default_factory=lambda: [np.empty(0)])
    tables: list[Bytes] = field(default_factory=lambda: [np.empty(0, np.uint8)])
    n_edges: int = 0
    count: int = 0

    def add(self, place: int, edges: Floats, tables: Bytes) -> int:
        """`tables` has a row a lane: an entry for each rank, then one for NaN. Returns the first new lane's line."""
        ranks = 1 << (len(edges) + 1).bit_length()
        # NaN alone passes the infinite edges, and so has the last rank.
        self.edges.append(np.concatenate([edges, np.full(ranks - 1 - len(edges), np.inf)]))
        self.tables.append(tables[:, np.minimum(np.arange(ranks), len(edges) + 1)].ravel())
        self.rankings.append((place, self.n_edges, ranks // 2, len(tables)))
        self.n_edges += ranks - 1
        self.count += len(tables)
        return FIRST_LANE + self.count - len(tables)


def prepare(trees: Trees, places: NDArray[np.int32]) -> AddTrees:
    steps = np.empty((len(places), 4), np.uint32)  # Offsets of the lane and both children, then mask and bound.
    lanes = _Lanes()
    set_starts = np.cumsum(trees.set_sizes) - trees.set_sizes
    for splits in _groups(2 * places + (trees.set_sizes > 0)):
        place, missing_left = int(places[splits[0]]), trees.missing_left[splits]
        if trees.set_sizes[splits[0]]:
            members = _members(trees.sets, set_starts[splits], trees.set_sizes[splits])
            line, mask, bound = _add_sets(lanes, place, members, missing_left)
        else:
            line, mask, bound = _add_thresholds(lanes, place, trees.thresholds[splits], missing_left)
        steps[splits, 0], steps[splits, 3] = BLOCK * line, mask << 8 | bound
    steps[:, 1:3] = BLOCK * np.where(trees.children < 0, ~trees.children, FIRST_SPLIT + trees.children)
    return partial(
        _sweep,
        np.array(lanes.rankings, np.uint32).reshape(-1, 4),
        np.concatenate(lanes.edges),
        np.concatenate(lanes.tables),
        FIRST_LANE + lanes.count,
        steps,
        trees.sizes.astype(np.uint32),
        trees.outputs.astype(np.uint32),
        plain(trees.leaves, np.float64),
    )


def _groups(keys: NDArray[np.integer]) -> Iterator[Ints]:
    order = np.argsort(keys)
    return filter(len, np.split(order, np.flatnonzero(np.diff(keys[order])) + 1))


def _members(sets: Bytes, starts: Ints, sizes: NDArray[np.int32]) -> Bytes:
    offsets = np.arange(sizes.max())
    padded = sets.take(starts[:, None] + offsets, mode="clip") * (offsets < sizes[:, None])
    return np.unpackbits(padded, axis=1, bitorder="little")


def _add_thresholds(lanes: _Lanes, place: int, thresholds: Floats, missing_left: Any) -> tuple[Ints, Any, Any]:
    edges, ranks = np.unique(thresholds, return_inverse=True)
    sides = [255, 0] if missing_left.any() else [255]
    firsts = []
    for start in range(0, len(edges), LANE_THRESHOLDS):
        part = edges[start : start + LANE_THRESHOLDS]
        tables = np.empty((len(sides), len(part) + 2), np.uint8)
        tables[:, :-1], tables[:, -1] = np.arange(len(part) + 1), sides
        firsts.append(lanes.add(place, part, tables))
    return np.array(firsts)[ranks // LANE_THRESHOLDS] + missing_left, 255, ranks % LANE_THRESHOLDS


def _add_sets(lanes: _Lanes, place: int, members: Bytes, missing_left: Any) -> tuple[Ints, Any, Any]:
    outside = np.zeros(len(members), np.uint8)
    right = 1 - np.column_stack([outside, members, outside, missing_left])
    _, distinct, numbers = np.unique(right.view(f"V{right.shape[1]}")[:, 0], return_index=True, return_inverse=True)
    edges = np.nextafter(np.arange(members.shape[1] + 1.0), -1)
    first = lanes.add(place, edges, np.packbits(right[distinct], axis=0, bitorder="little"))
    return first + numbers // 8, 1 << numbers % 8, 0


@intrinsic  # type: ignore[untyped-decorator]
def _choose(typing_context: Any, work: Any, to: Any, lane: Any, left: Any, right: Any, test: Any) -> Any:
    """`work[to:] = where(work[lane:] & test >> 8 > test & 255, work[right:], work[left:])`, for BLOCK bytes.

    Spelled out, since LLVM must assume that the four ranges of a loop overlap, and then does not vectorise it.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        byte, word = ir.IntType(8), ir.IntType(32)
        vector = ir.VectorType(byte, BLOCK)
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        offsets = (builder.zext(offset, ir.IntType(64)) for offset in arguments[1:5])
        to, *sources = (builder.bitcast(builder.gep(data, [offset]), vector.as_pointer()) for offset in offsets)
        lane, left, right = (builder.load(source, align=1) for source in sources)

        def spread(value: Any) -> Any:
            one = builder.insert_element(vector(None), builder.trunc(value, byte), word(0))
            return builder.shuffle_vector(one, one, ir.VectorType(word, BLOCK)(None))

        masked = builder.and_(lane, spread(builder.lshr(arguments[5], word(8))))
        builder.store(builder.select(builder.icmp_unsigned(">", masked, spread(arguments[5])), right, left), to, 1)

    return types.void(work, *[types.uint32] * 5), generate


@kernel
def _sweep(  # noqa: C901  One kernel, since Numba compiles a function again into each of its callers.
    rankings: Indices,
    edges: Floats,
    tables: Bytes,
    lines: int,
    steps: Indices,
    sizes: Indices,
    outputs: Indices,
    leaves: Floats,
    matrix: Floats,
    columns: Indices,
    sums: Floats,
) -> None:
    work = np.empty(lines * BLOCK, np.uint8)
    cells, ranks = np.empty(BLOCK, np.float64), np.empty(BLOCK, np.uint32)
    width = leaves.shape[1]
    for at in range(FIRST_SPLIT * BLOCK):
        work[at] = at // BLOCK
    for first in range(0, len(matrix), BLOCK):
        rows = BLOCK if first + BLOCK < len(matrix) else len(matrix) - first
        lane, table = FIRST_LANE * BLOCK, 0
        for ranking in range(len(rankings)):
            column, start, step = columns[rankings[ranking, 0]], rankings[ranking, 1], rankings[ranking, 2]
            for row in range(rows):
                cells[row], ranks[row] = matrix[np.uint64(first + row), column], 0
            while step:
                middle = np.uint64(start + step - 1)
                for row in range(rows):
                    ranks[row] += step * np.uint32(not cells[row] <= edges[middle + ranks[row]])
                step = np.uint32(step >> 1)
            for _ in range(rankings[ranking, 3]):
                for row in range(rows):
                    work[np.uint64(lane + row)] = tables[np.uint64(table) + ranks[row]]
                lane, table = lane + BLOCK, table + 2 * rankings[ranking, 2]

        first_split = 0
        for tree in range(len(sizes)):
            for split in range(sizes[tree] - 1, -1, -1):
                step_at, to = np.uint64(first_split + split), np.uint32((FIRST_SPLIT + split) * BLOCK)
                _choose(work, to, steps[step_at, 0], steps[step_at, 1], steps[step_at, 2], steps[step_at, 3])
            root, output = FIRST_SPLIT * BLOCK if sizes[tree] else 0, outputs[tree]
            first_leaf = np.uint64(first_split + tree)
            if width == 1:
                for row in range(rows):
                    sums[np.uint64(first + row), output] += leaves[first_leaf + work[root + row], 0]
            else:
                for row in range(rows):
                    leaf = first_leaf + work[root + row]
                    for k in range(width):
                        sums[np.uint64(first + row), output + k] += leaves[leaf, k]
            first_split += sizes[tree]
