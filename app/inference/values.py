"""Typed rows: what a signature makes of raw cells, and what features are computed from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from app.arrays import Floats, Hashes, Ints, Objects
from app.inference.packing import packable

UNSEEN = -1.0


@packable
@dataclass(frozen=True)
class Values:
    """`numbers` is row-major, with one column for each input of the signature and NaN for missing.

    A boolean is 0 or 1, a date its seconds since 1970 in UTC, a category the position of its level or UNSEEN,
    a text its length, and an image its brightness. `texts` has the texts themselves by input position, with "" for
    missing. Images are there too: they, and texts that are embedded, are `Vectored`.
    """

    numbers: Floats
    texts: dict[int, Objects] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Ints | slice) -> Self:
        return type(self)(self.numbers[rows], {position: texts[rows] for position, texts in self.texts.items()})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        texts = {position: np.concatenate([part.texts[position] for part in parts]) for position in parts[0].texts}
        return cls(np.concatenate([part.numbers for part in parts]), texts)

    def hashes(self, y: Floats) -> Hashes:
        """One number a labelled row, equal for copies, in any process."""
        from pandas.util import hash_array  # Slow to import, and no prediction needs it.

        hashes = np.zeros(len(self), np.uint64)
        for column in (*self.numbers.T, y):
            hashes = hash_array(hashes ^ hash_array(np.where(np.isnan(column), np.nan, column + 0.0)))
        for texts in self.texts.values():
            hashes = hash_array(hashes ^ hash_array(texts))
        return hashes
