"""A linear mixed model, in time that grows linearly with its rows and its groups.

    y = design @ population + design[:, varying] @ offsets[group] + noise

All three are normal around zero. Their spreads are set to their posterior mode, with every coefficient integrated out
(as in REML) and a weak prior that keeps a spread from being exactly zero (Chung and others, 2015). Given the spreads,
the posterior of the coefficients is exact. The design's first column is ones; the others, and y, are standardised.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

from app.arrays import Bools, Floats, Ints
from app.inference.bayesian import Posterior
from app.inference.scorers import Linear
from app.learning.rows import sample

CONSTANT_SPREAD = 100.0
PRIOR_SPREAD = 3.0
LOG_SPREADS = (-9.0, 4.0)
# More groups than this hardly change the spreads. The coefficients are always fitted on all of them.
MOST_GROUPS_FOR_SPREADS = 3000


@dataclass(frozen=True)
class _Sums:
    """Products of the design's columns and y, which comes last: over all rows, and with the varying ones by group."""

    rows: int
    varying: Ints
    overall: Floats
    by_group: Floats

    @classmethod
    def of(cls, columns: Floats, varying: Ints, groups: Ints, count: int) -> Self:
        places = (groups, np.arange(len(groups)))
        by_group = [csr_array((columns[:, term], places), (count, len(groups))) @ columns for term in varying]
        return cls(len(groups), varying, columns.T @ columns, np.stack(by_group, axis=1))


@dataclass(frozen=True)
class _Spreads:
    """A group's offsets are `factor` times standard normal numbers."""

    noise: float
    population: float
    factor: Floats

    @classmethod
    def at(cls, point: Floats, free: Bools) -> Self:
        """The logs of the noise, the population's spread and the factor's diagonal; then its free correlations."""
        spreads, unit = np.exp(point[: 2 + len(free)]), np.eye(len(free))
        unit[free] = point[len(spreads) :]
        return cls(spreads[0], spreads[1], spreads[2:, None] * unit)


class _Solution:
    """The posterior of the population's coefficients, and of each group's standard normal numbers."""

    def __init__(self, sums: _Sums, spreads: _Spreads) -> None:
        factor, width = spreads.factor, len(sums.overall) - 1
        crossed = factor.T @ sums.by_group / spreads.noise**2
        precisions = crossed[:, :, sums.varying] @ factor + np.eye(len(factor))
        self.doubts = np.linalg.inv(precisions)
        solved = self.doubts @ crossed
        left = sums.overall / spreads.noise**2 - np.tensordot(crossed, solved, ((0, 1), (0, 1)))
        self.priors = np.append(CONSTANT_SPREAD, np.full(width - 1, spreads.population))
        precision = left[:-1, :-1] + np.diag(self.priors**-2)
        self.covariance = np.linalg.inv(precision)
        self.population = self.covariance @ left[:-1, -1]
        self.pulls = solved[:, :, :-1]
        self.offsets = solved[:, :, -1] - self.pulls @ self.population
        self.misfit = left[-1, -1] - left[-1, :-1] @ self.population
        volume = np.linalg.slogdet(precisions)[1].sum() + np.linalg.slogdet(precision)[1]
        self.loss = (self.misfit + volume) / 2 + sums.rows * np.log(spreads.noise) + np.log(self.priors).sum()


def fit_mixed_model(
    design: Floats, y: Floats, weights: Floats | None, groups: Ints, count: int, varying: Ints, correlated: bool
) -> Posterior:
    """`groups` are below `count`. A row of group -1 is from some group of its own, which is not kept."""
    columns = np.column_stack([design, y])
    if weights is not None:
        columns *= np.sqrt(weights / weights.mean())[:, None]
    groups = np.where(groups < 0, count + np.cumsum(groups < 0), groups)
    present = np.unique(groups)
    chosen = sample(present, MOST_GROUPS_FOR_SPREADS, 0)
    rows = np.isin(groups, chosen)
    spreads = _likeliest(_Sums.of(columns[rows], varying, chosen.searchsorted(groups[rows]), len(chosen)), correlated)
    solution = _Solution(_Sums.of(columns, varying, groups, max(count, int(groups.max())) + 1), spreads)
    factor, kept = spreads.factor, slice(count + 1)  # The group after the last has no rows.
    return Posterior(
        population=Linear(solution.population[:, None], np.zeros(1)),
        covariance=solution.covariance,
        varying=varying,
        offsets=solution.offsets[kept] @ factor.T,
        pulls=factor @ solution.pulls[kept],
        doubts=factor @ solution.doubts[kept] @ factor.T,
        sizes=np.bincount(groups, minlength=count + 1)[kept],
        noise=float(spreads.noise),
        freedoms=(len(present), max(len(y) - len(present), len(present))),
    )


def _likeliest(sums: _Sums, correlated: bool) -> _Spreads:
    terms = len(sums.varying)
    free = np.tri(terms, k=-1, dtype=bool) & correlated
    start = np.concatenate([np.log([0.5, 0.5, 0.5] + [0.1] * (terms - 1)), np.zeros(free.sum())])
    bounds = [LOG_SPREADS] * (2 + terms) + [(None, None)] * free.sum()
    found = minimize(
        _loss, start, (sums, free), "L-BFGS-B", True, bounds=bounds, options={"maxiter": 300, "maxcor": 30}
    )
    return _Spreads.at(found.x, free)


def _loss(point: Floats, sums: _Sums, free: Bools) -> tuple[float, Floats]:
    """Minus the log posterior of the spreads, and its gradient, which follows from the coefficients' moments."""
    spreads = _Spreads.at(point, free)
    fit, factor = _Solution(sums, spreads), spreads.factor
    moments = fit.offsets.T @ fit.offsets + fit.doubts.sum(axis=0)
    moments += np.tensordot(fit.pulls @ fit.covariance, fit.pulls, ((0, 2), (0, 2)))
    by_factor = np.linalg.solve(factor.T, len(fit.offsets) * np.eye(len(factor)) - moments)
    by_priors = 1 - (fit.population**2 + fit.covariance.diagonal()) / fit.priors**2
    # Scaling every spread at once has a known slope, and what the others leave of it is the noise's.
    by_noise = sums.rows - fit.misfit - np.vdot(by_factor, factor) - by_priors.sum()
    by_factor += factor / PRIOR_SPREAD**2
    by_population = by_priors[1:].sum() + (spreads.population / PRIOR_SPREAD) ** 2 - 1
    penalty = (np.vdot(factor, factor) + spreads.population**2) / (2 * PRIOR_SPREAD**2)
    by_diagonal, by_unit = (by_factor * factor).sum(axis=1) - 1, by_factor * factor.diagonal()[:, None]
    gradient = np.concatenate([[by_noise, by_population], by_diagonal, by_unit[free]])
    return fit.loss + penalty - point[1 : 2 + len(factor)].sum(), gradient
