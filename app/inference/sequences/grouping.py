"""Which rows make up each sequence. They need not be next to each other."""

from dataclasses import dataclass
from hashlib import blake2b
from itertools import pairwise
from typing import Self

import numpy as np

from app.arrays import Floats, Ints, Objects
from app.errors import Invalid

IDS = 0  # The input of a tagger that says which rows belong together.


@dataclass(frozen=True)
class Sequences:
    """`order` lists the rows a sequence at a time, and `bounds` where in it each starts and the last ends."""

    ids: list[str]
    of_row: Ints
    order: Ints
    bounds: Ints

    @classmethod
    def of(cls, ids: Objects, column: str) -> Self:
        of_row, distinct = factorized(ids)
        if "" in distinct:
            row = int((ids == "").argmax())
            message = f"Row {row} has no {column!r}. Every token needs the id of its sequence, which may be any value."
            raise Invalid.at("missing_sequence", message, column=column, row=row)
        bounds = np.zeros(len(distinct) + 1, np.int64)
        np.bincount(of_row).cumsum(out=bounds[1:])
        return cls(distinct, of_row, of_row.argsort(kind="stable"), bounds)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def firsts(self) -> Ints:
        """Each sequence's first row."""
        return self.order[self.bounds[:-1]]

    def spans(self) -> list[slice]:
        """Each sequence's stretch of `order`."""
        return [slice(start, end) for start, end in pairwise(self.bounds.tolist())]

    def places(self) -> Ints:
        """Each row's place in its sequence."""
        places = np.empty(len(self.order), np.int64)
        places[self.order] = np.arange(len(self.order))
        return places - self.bounds[self.of_row]

    def keys(self) -> Floats:
        """For each row, a fraction that stands for its sequence's id in any batch."""
        digests = [int.from_bytes(blake2b(name.encode(), digest_size=6).digest()) for name in self.ids]
        return np.asarray(np.array(digests)[self.of_row] / 2**48)


def factorized(texts: Objects) -> tuple[Ints, list[str]]:
    """Each row's position among the distinct texts, and those in order of appearance."""
    places: dict[str, int] = {}
    positions = [places.setdefault(text, len(places)) for text in texts.tolist()]
    return np.array(positions, np.int64), list(places)


def cuts(ids: Ints, size: int) -> list[int]:
    """The ends of parts that have `size` rows, or as many more as it takes to divide no sequence."""
    rows = np.arange(len(ids))
    last = np.zeros(ids.max(initial=0) + 2, np.int64)
    np.maximum.at(last, ids, rows)
    free = rows[np.maximum.accumulate(last[ids]) == rows] + 1
    return np.union1d(free[free.searchsorted(rows[size::size])], [len(ids)]).tolist()  # type: ignore[no-any-return]
