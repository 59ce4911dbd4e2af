"""Tree-augmented naive Bayes (Friedman and others, 1997): each column depends on the class and on one other."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from scipy.special import entr

from app.arrays import Floats, Ints
from app.inference.bayesian import TreeOfTables
from app.inference.encoding import Encoding, Form, Output
from app.inference.scorers import Linear, Link
from app.inference.values import Values
from app.learning.catalogue.entry import Lesson
from app.learning.estimators.base import Composed
from app.learning.rows import sample

ROWS_A_CELL = 5
FEWEST_BINS, MOST_BINS = 6, 20
MOST_ROWS_FOR_TREE = 20_000


@dataclass
class TreeNetwork(Composed):
    """A column's states are its bins or categories, and last a state for a missing value."""

    alpha: float
    n_bins: int | None

    def learn(self, lesson: Lesson) -> TreeOfTables:
        matrix, y, classes = lesson.matrix, lesson.y.astype(np.int64), lesson.classes
        bins = self.n_bins or int(np.clip(np.sqrt(len(y) / classes / ROWS_A_CELL), FEWEST_BINS, MOST_BINS))
        outputs = [
            _coded(at, cells) if at in lesson.native else _binned(at, cells, bins) for at, cells in enumerate(matrix.T)
        ]
        encoding, sizes = Encoding.of(len(outputs), outputs), np.array([int(output.fill) + 1 for output in outputs])
        states = encoding.transform(Values(matrix)).astype(np.int64)
        rows = sample(np.arange(len(y)), MOST_ROWS_FOR_TREE, 0)
        parents, information = _likeliest_tree(states[rows], sizes, y[rows], classes)
        weights = np.ones(len(y)) if lesson.weights is None else lesson.weights / lesson.weights.mean()
        tables = []
        for child, parent in enumerate(parents):
            shape = (sizes[parent], sizes[child], classes)
            cells = np.ravel_multi_index((states[:, parent], states[:, child], y), shape)
            counts = np.bincount(cells, weights, np.prod(shape)).reshape(shape)
            tables.append(self._log_table(counts, is_root=child == parent).reshape(-1, classes))
        starts = np.cumsum([0, *map(len, tables[:-1])])
        scorer = Linear(np.vstack(tables), np.log(np.bincount(y, weights) / len(y)), Link.SOFTMAX)
        return TreeOfTables(encoding, sizes, parents, starts, scorer, information)

    def _log_table(self, counts: Floats, is_root: bool) -> Floats:
        """By the parent's state, the column's own and the class: log P(class | both) - log P(class | parent).

        By Bayes' rule that is log P(own | parent, class), but for a term that all classes share. In this form a rare
        state is drawn toward saying nothing of the class, and a rare pair toward what naive Bayes would make of it.
        """
        prior = counts.sum(axis=(0, 1)) / counts.sum()
        alone = self._shrunk(counts.sum(axis=0), prior) / prior
        if is_root:
            return np.log(np.broadcast_to(alone, counts.shape))
        by_parent = self._shrunk(counts.sum(axis=1, keepdims=True), prior)
        return np.log(self._shrunk(counts, by_parent * alone) / by_parent)

    def _shrunk(self, counts: Floats, belief: Floats) -> Floats:
        """The classes' shares, with `alpha` more rows divided as in `belief`."""
        counts = counts + self.alpha * belief / belief.sum(axis=-1, keepdims=True)
        shares: Floats = counts / counts.sum(axis=-1, keepdims=True)
        return shares


def _coded(column: int, codes: Floats) -> Output:
    count = int(np.nan_to_num(codes).max()) + 1
    return Output(column, form=Form.LOOKUP, table=np.arange(count + 1.0), fill=count)


def _binned(column: int, values: Floats, bins: int) -> Output:
    """Bins of about equally many rows. A value that fills more than one counts as one, which leaves the rest theirs."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < 2:
        return Output(column, form=Form.INTERPOLATE, table=np.zeros(2), fill=1)
    last = np.arange(len(distinct) - 1)
    if len(distinct) > bins:
        reach = np.cumsum(counts.clip(max=np.ceil(_fair_share(counts, bins))))
        last = np.unique(reach.searchsorted(reach[-1] * np.arange(1, bins) / bins).clip(max=last[-1]))
    edges = np.minimum((distinct[last] + distinct[last + 1]) / 2, np.nextafter(distinct[last + 1], -np.inf))
    # A line that rises by one between two neighbouring numbers is a step.
    knots = np.column_stack([edges, np.nextafter(edges, np.inf)]).ravel()
    table = np.concatenate([knots, np.arange(1, len(knots) + 1) // 2])
    return Output(column, form=Form.INTERPOLATE, table=table, fill=len(edges) + 1)


def _fair_share(counts: Ints, bins: int) -> float:
    """The rows to a bin, once the commonest values have a bin each."""
    largest = np.sort(counts)[::-1][: bins - 1]
    return float(((counts.sum() - np.append(0, largest.cumsum())) / np.arange(bins, 0, -1)).min())


def _likeliest_tree(states: Ints, sizes: Ints, y: Ints, classes: int) -> tuple[Ints, Floats]:
    """Each column's parent, and the information that they share given the class. The root says most of the class.

    Columns with many states share much by chance, so the information that chance would give is taken off.
    """
    starts, width = np.append(0, sizes.cumsum()), len(sizes)
    numbered, joint = np.ascontiguousarray((states + starts[:-1]).T), np.zeros((width, width))
    alone, filled = np.empty(width), np.empty((width, classes))
    for column, size in enumerate(sizes):
        own, kinds = states[:, column] * classes + y, size * classes
        cells = (numbered[column:] - starts[column]) * kinds + own
        counts = np.bincount(cells.ravel(), minlength=(starts[-1] - starts[column]) * kinds).reshape(-1, kinds)
        entropies = np.add.reduceat(entr(counts / len(y)).sum(axis=1), starts[column:-1] - starts[column])
        joint[column, column:] = joint[column:, column] = entropies
        alone[column] = entr(counts[:size].sum(axis=1) / len(y)).sum()
        filled[column] = np.count_nonzero(counts[:size].sum(axis=0).reshape(size, classes), axis=0)
    each, freedoms = joint.diagonal(), np.maximum(filled - 1, 0)
    shared = each + each[:, None] - joint - entr(np.bincount(y) / len(y)).sum()
    merit = shared - freedoms @ freedoms.T / (2 * len(y))
    root = int((alone - each - freedoms.sum(axis=1) / (2 * len(y))).argmax())
    parents = breadth_first_order(minimum_spanning_tree(merit.max() + 1 - merit), root, directed=False)[1]
    parents[root] = root
    return parents.astype(np.int64), shared[np.arange(width), parents].clip(0) * (np.arange(width) != root)
