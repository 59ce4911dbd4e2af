from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from app.arrays import Floats, Hashes, Ints
from app.errors import Fault, Invalid
from app.inference.packing import packable
from app.inference.sequences.grouping import IDS, Sequences
from app.inference.signature import Signature
from app.inference.tasks import Tagging, Task
from app.inference.values import Values
from app.learning.pool import Pool
from app.notices import Notice


@packable
@dataclass(frozen=True)
class Rows:
    """Labelled rows. Those with the same number in `groups` must stay on one side of any split.

    `pool` has the unlabelled rows, for an entry that learns from them. It is never stored.
    """

    task: Task
    signature: Signature
    values: Values
    y: Floats
    weights: Floats | None = None
    groups: Ints | None = None
    pool: Pool | None = None

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Ints) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        groups = None if self.groups is None else self.groups[rows]
        pool = self.pool and self.pool.beside(rows)
        return replace(self, values=self.values.take(rows), y=self.y[rows], weights=weights, groups=groups, pool=pool)

    def sample(self, most: int, seed: int, among: Ints | None = None) -> Ints:
        """At most so many row numbers. A tagger's come as whole sequences, and at least one however long."""
        among = np.arange(len(self)) if among is None else among
        if len(among) <= most or not isinstance(self.task, Tagging):
            return sample(among, most, seed)
        sequences = Sequences.of(self.values.texts[IDS][among], self.task.sequence)
        shuffled = np.random.default_rng(seed).permutation(len(sequences))
        count = np.diff(sequences.bounds)[shuffled].cumsum().searchsorted(most, "right")
        return among[np.isin(sequences.of_row, shuffled[: max(count, 1)])]


def usable_labels(task: Task, values: Values, y: Floats) -> tuple[Floats, list[Notice]]:
    """A sequence that lacks any tag has none: its other tokens would have new neighbours, and its spans gaps."""
    if not isinstance(task, Tagging) or not len(y):
        return y, []
    sequences = Sequences.of(values.texts[IDS], task.sequence)
    tagged = np.bincount(sequences.of_row, ~np.isnan(y))
    partly = (tagged > 0) & (tagged < np.diff(sequences.bounds))
    left_out = partly[sequences.of_row]
    if not partly.any():
        return y, []
    row, name = int((left_out & np.isnan(y)).argmax()), task.target.name
    message = f"Sequences in which only some tokens have a tag: {partly.sum():,} (the first gap is in row {row})."
    if 2 * partly.sum() >= np.count_nonzero(tagged):
        advice = "Tag every token, with `O` for one outside any span."
        raise Invalid("partly_tagged", f"{message} {advice}", [Fault(message, name, row)])
    return np.where(left_out, np.nan, y), [Notice("partly_tagged", f"{message} They were left out.", (name,))]


def row_hashes(task: Task, values: Values, y: Floats) -> Hashes:
    """Equal for copies. A token copies another only at the same place in an equal sequence, whatever its id."""
    if not isinstance(task, Tagging) or not len(values):
        return values.hashes(y)
    from pandas.util import hash_array  # Slow to import, and no prediction needs it.

    sequences = Sequences.of(values.texts[IDS], task.sequence)
    numbers, places = values.numbers.copy(), sequences.places()
    numbers[:, IDS] = places
    tokens = Values(numbers, {at: texts for at, texts in values.texts.items() if at != IDS}).hashes(y)
    wholes = np.add.reduceat(tokens[sequences.order], sequences.bounds[:-1])
    return np.asarray(hash_array(wholes[sequences.of_row] + places.astype(np.uint64)))


def sample(rows: Ints, most: int, seed: int) -> Ints:
    """At most so many of these row numbers, in their order."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(seed).choice(len(rows), most, replace=False))]
