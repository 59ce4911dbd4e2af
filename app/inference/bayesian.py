"""What the Bayesian entries predict with: lines that vary by group, and a tree of probability tables."""

from dataclasses import dataclass

import numpy as np

from app.arrays import Floats, Ints
from app.inference.encoding import Encoding
from app.inference.features import Features
from app.inference.packing import packable
from app.inference.predictors import TargetUnits
from app.inference.scorers.base import Matrix
from app.inference.scorers.linear import Linear
from app.inference.sparse import from_parts
from app.inference.values import Values


@packable
@dataclass(frozen=True, eq=False)
class Posterior:
    """A normal distribution over the population's coefficients, and each group's offsets from the `varying` ones.

    Arrays by group end with an item for a group that is not known. Were the population's coefficients higher by `d`,
    a group's offsets would be lower by `pulls @ d`; `doubts` is their covariance were the population's known.
    """

    population: Linear
    covariance: Floats
    varying: Ints
    offsets: Floats
    pulls: Floats
    doubts: Floats
    sizes: Ints
    noise: float
    freedoms: tuple[int, int]  # Degrees of freedom: of the spread between groups, and of the noise.

    def mean(self, design: Floats, groups: Ints) -> Floats:
        own = (design.take(self.varying, axis=1) * self.offsets[groups]).sum(axis=1, keepdims=True)
        total: Floats = self.population.score(design) + own
        return total

    def variance(self, design: Floats, groups: Ints) -> Floats:
        own, shared = design.take(self.varying, axis=1), design.copy()
        within = np.zeros(len(design))
        for term, column in enumerate(own.T):
            shared -= column[:, None] * self.pulls[groups, term]
            within += column * (self.doubts[groups, term] * own).sum(axis=1)
        spread = Linear(self.covariance, np.zeros(len(self.covariance))).score(shared)
        variance: Floats = np.maximum(within + (spread * shared).sum(axis=1), 0)
        return variance

    def bounds(self, mean: Floats, variance: Floats, within_group: np.ndarray, coverage: float) -> Floats:
        """Student's t allows for the variances having been estimated."""
        from scipy.special import stdtrit

        widths = stdtrit(self.freedoms, (1 + coverage) / 2)[within_group.astype(np.int64)] * np.sqrt(variance)
        bounds: Floats = mean + widths[:, None] * (-1, 1)
        return bounds


@packable
@dataclass(frozen=True, eq=False)
class GroupedLines:
    """The last step of `features` standardises the matrix, behind a column of ones. `group` is an input's position."""

    features: Features
    group: int
    posterior: Posterior
    units: TargetUnits

    def predict(self, values: Values) -> Floats:
        return self.units.apply(self.posterior.mean(self.features.transform(values), self._groups(values)))

    def bounds(self, values: Values, coverage: float) -> Floats:
        """The central interval of each row's posterior predictive distribution."""
        posterior, design, groups = self.posterior, self.features.transform(values), self._groups(values)
        mean, variance = posterior.mean(design, groups), posterior.variance(design, groups) + posterior.noise**2
        return self.units.apply(posterior.bounds(mean, variance, posterior.sizes[groups] > 0, coverage))

    def _groups(self, values: Values) -> Ints:
        """An unseen or missing group is -1."""
        return np.fmax(values.numbers[:, self.group], -1).astype(np.int64)


@packable
@dataclass(frozen=True, eq=False)
class TreeOfTables:
    """Tree-augmented naive Bayes: a linear model of each column's state paired with its parent's.

    `states` numbers each matrix column's values from 0 to its size less one. A column's table begins at its item of
    `starts`, and has a row for each state of its parent. The root is its own parent.
    """

    states: Encoding
    sizes: Ints
    parents: Ints
    starts: Ints
    tables: Linear
    information: Floats  # In nats: what each column shares with its parent, the class being known.

    def score(self, matrix: Matrix) -> Floats:
        states = self.states.transform(Values(matrix))
        cells = (self.starts + states.take(self.parents, axis=1) * self.sizes + states).astype(np.int32).ravel()
        row_starts = np.arange(0, len(cells) + 1, len(self.sizes), dtype=np.int32)
        return self.tables.score(from_parts(row_starts, cells, np.ones(len(cells)), len(self.tables.weights)))
