"""Frequent itemsets by Apriori, a length at a time, counted on one bit for each basket."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from scipy.sparse import csr_array

from app.arrays import Hashes, Ints

MOST_ITEMS = 1000
MOST_OF_A_LENGTH = 10_000


@dataclass(frozen=True)
class Frequent:
    """`counts` has every subset of its itemsets too. `raised` has the least count for each length that had too many."""

    counts: dict[tuple[int, ...], int]
    raised: dict[int, int]


def frequent(present: csr_array, least: int, longest: int) -> Frequent:
    """Where a length has too many itemsets, the rarest go, and longer ones must be as common as those that stay."""
    found = Frequent({}, {})
    itemsets, counts = np.arange(present.shape[1])[:, None], present.sum(axis=0)
    for length in range(1, longest + 1):
        most = MOST_ITEMS if length == 1 else MOST_OF_A_LENGTH
        if np.count_nonzero(counts >= least) > most:
            least = found.raised[length] = int(np.sort(counts)[-most - 1]) + 1
        itemsets, counts = itemsets[counts >= least], counts[counts >= least]
        level = list(map(tuple, itemsets.tolist()))
        found.counts.update(zip(level, counts.tolist(), strict=True))
        if length == 1:
            items, bits = itemsets[:, 0], _bits(present[:, itemsets[:, 0]])
        if length == longest or not (longer := list(_longer(level, items, bits, least))):
            break
        itemsets, counts = (np.concatenate(part) for part in zip(*longer, strict=True))
    return found


def _bits(present: csr_array) -> Hashes:
    cells = present.tocoo()
    bits = np.zeros((present.shape[1], -(-present.shape[0] // 64)), np.uint64)
    np.bitwise_or.at(bits, (cells.col, cells.row // 64), np.uint64(1) << (cells.row % 64).astype(np.uint64))
    return bits


def _longer(level: list[tuple[int, ...]], items: Ints, bits: Hashes, least: int) -> Iterator[tuple[Ints, Ints]]:
    """Joins each two itemsets that differ in their last item alone. Those given, and those made, are in order."""
    for start, group in groupby(level, lambda itemset: itemset[:-1]):
        lasts = np.array([itemset[-1] for itemset in group])
        held = bits[np.searchsorted(items, lasts)]
        for item in start:
            held &= bits[np.searchsorted(items, item)]
        for at, last in enumerate(lasts[:-1]):
            counts = np.bitwise_count(held[at + 1 :] & held[at]).sum(axis=1, dtype=np.int64)
            if len(kept := np.flatnonzero(counts >= least)):
                yield np.column_stack([np.tile([*start, last], (len(kept), 1)), lasts[at + 1 :][kept]]), counts[kept]
