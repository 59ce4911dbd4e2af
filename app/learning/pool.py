"""The rows that have no label, and which of them a fit may learn from."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from app.arrays import Floats, Hashes, Ints
from app.inference.values import Values


@dataclass(frozen=True)
class Pool:
    """`numbers` are the places in the dataset of its rows, `labelled` of all others, and `fitted` of those at hand.

    `ties` and `times` have an item for every row of the dataset. Rows with the same item of a tie belong together:
    they are copies, or of one group.
    """

    values: Values
    numbers: Ints
    labelled: Ints
    fitted: Ints
    ties: tuple[Ints | Hashes, ...]
    times: Floats | None

    def beside(self, rows: Ints) -> Self:
        """For a fit on some of the labelled rows at hand."""
        return replace(self, fitted=self.fitted[rows])

    def usable(self) -> Ints:
        """Any labelled row that is not at hand may be scored on, so nothing that is tied to it or later is learnt."""
        absent, usable = np.setdiff1d(self.labelled, self.fitted), np.ones(len(self.numbers), bool)
        for tie in self.ties:
            usable &= ~np.isin(tie[self.numbers], tie[absent])
        if self.times is not None and len(absent):
            usable &= self.times[self.numbers] <= self.times[self.fitted].max()
        return np.flatnonzero(usable)
