"""Trees as most libraries hold them, with splits and leaves in one list, and the way from there to the scorer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from app.arrays import Floats
from app.inference.scorers import Link, Trees


@dataclass(frozen=True)
class Nodes:
    """One tree. A leaf has a negative `left`; `sets` has, by split, the categories that go left."""

    left: NDArray[Any]
    right: NDArray[Any]
    features: NDArray[Any]
    thresholds: NDArray[Any]
    missing_left: NDArray[Any]
    values: NDArray[Any]
    covers: NDArray[Any]
    output: int = 0
    sets: dict[int, Iterable[int]] = field(default_factory=dict)


def assemble(trees: Sequence[Nodes], n_features: int, bias: ArrayLike, link: Link, absent: float = 0.0) -> Trees:
    def joined(name: str) -> NDArray[Any]:
        return np.concatenate([getattr(tree, name) for tree in trees])

    counts = np.array([len(tree.left) for tree in trees])
    roots = np.cumsum(counts) - counts
    root_of = np.repeat(roots, counts)
    is_split = joined("left") >= 0
    splits = np.flatnonzero(is_split)
    children = np.column_stack([joined("left")[splits], joined("right")[splits]]) + root_of[splits, None]
    is_leaf = np.zeros(len(is_split), bool)  # Pruning leaves behind nodes that nothing points to.
    is_leaf[roots] = is_leaf[children] = True
    is_leaf[splits] = False
    splits_before, leaves_before = (np.cumsum(kind, dtype=np.int64) - kind for kind in (is_split, is_leaf))
    numbers = np.where(is_split, splits_before - splits_before[root_of], ~(leaves_before - leaves_before[root_of]))

    sets = {root + at: _bits(codes) for root, tree in zip(roots, trees, strict=True) for at, codes in tree.sets.items()}
    set_sizes = np.zeros(len(is_split), np.int32)
    set_sizes[list(sets)] = [len(bits) for bits in sets.values()]
    return Trees(
        n_features=int(n_features),
        sizes=np.add.reduceat(is_split, roots, dtype=np.int32),
        outputs=np.array([tree.output for tree in trees], np.int32),
        children=numbers[children].astype(np.int32),
        features=joined("features")[splits].astype(np.int32),
        thresholds=np.where(set_sizes, 0.0, joined("thresholds").astype(np.float64))[splits],
        missing_left=joined("missing_left")[splits].astype(bool),
        set_sizes=set_sizes[splits],
        sets=np.frombuffer(b"".join(sets[node] for node in sorted(sets)), np.uint8),
        leaves=joined("values").reshape(len(is_leaf), -1)[is_leaf].astype(np.float64, copy=False),
        covers=joined("covers")[is_leaf].astype(np.float32),
        bias=np.array(bias, np.float64).ravel(),
        link=link,
        absent=absent,
    )


def _bits(codes: Iterable[int]) -> bytes:
    bits = sum(1 << int(code) for code in codes)
    return bits.to_bytes(bits.bit_length() // 8 + 1, "little")


def widened(thresholds: NDArray[Any]) -> Floats:
    """For a library that rounds inputs to float32: the greatest float64 that is at most the threshold once rounded."""
    with np.errstate(over="ignore"):
        below = thresholds.astype(np.float32)
        below = np.where(below > thresholds, np.nextafter(below, np.float32(-np.inf)), below)
        middle = (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2
        return np.where(middle.astype(np.float32) <= below, middle, np.nextafter(middle, -np.inf))
