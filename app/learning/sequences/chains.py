"""What the two algorithms share: the rows as sequences, and templates for plain columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from app.arrays import Floats, Ints
from app.inference.sequences.grouping import IDS, Sequences
from app.inference.sequences.tagger import Tagger
from app.inference.sequences.templates import Binning, Reading, Templates
from app.inference.tasks import Tagging
from app.learning.rows import Rows
from app.tables.columns import ColumnType

BINS = 16


@dataclass(frozen=True)
class Corpus:
    """`labels` are positions among the `tags` that these rows have, in the order of `sequences`."""

    rows: Rows
    task: Tagging
    sequences: Sequences
    reading: Reading
    tags: Ints
    labels: Ints

    @classmethod
    def of(cls, rows: Rows) -> Self:
        assert isinstance(rows.task, Tagging)
        sequences = Sequences.of(rows.values.texts[IDS], rows.task.sequence)
        tags, labels = np.unique(rows.y[sequences.order].astype(np.int64), return_inverse=True)
        return cls(rows, rows.task, sequences, Reading(rows.values), tags, labels)

    @property
    def texts(self) -> list[int]:
        return [source for source in self.rows.values.texts if source != IDS]

    def binnings(self, offset: int = 0) -> Iterator[Binning]:
        """Each level of a category has a bin, and each value of a number that has few."""
        for source, item in enumerate(self.rows.signature.inputs):
            if source not in self.rows.values.texts:
                numbers = self.rows.values.numbers[:, source]
                known = numbers[~np.isnan(numbers)]
                steps = (
                    np.arange(-1.0, len(item.levels)) if item.column.type is ColumnType.CATEGORY else np.unique(known)
                )
                if item.column.type is not ColumnType.CATEGORY and len(steps) > BINS:
                    steps = np.unique(np.quantile(known, np.linspace(0, 1, BINS + 1), method="nearest"))
                    yield Binning(source, offset, np.append(steps[1:-1], np.inf))
                else:
                    yield Binning(source, offset, np.append((steps[1:] + steps[:-1]) / 2, np.inf))

    def tagger(self, templates: Templates, weights: Floats, transitions: Floats) -> Tagger:
        return Tagger(self.task, templates, self.tags, weights, transitions)


def presence(offset: int) -> Binning:
    """Has its first attribute wherever there is a token at this offset, and its last where there is none."""
    return Binning(IDS, offset, np.empty(0))
