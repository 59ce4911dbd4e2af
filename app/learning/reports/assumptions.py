"""Checks of what a linear model takes for granted.

On many rows every test finds something, so an assumption fails only if the departure is also large enough to matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, stats

from app.arrays import Floats
from app.learning.metrics import defined
from app.learning.reports.version_shapes import Assumption

SIGNIFICANT = 0.01
NOTABLE_SHARE = 0.02
NOTABLE_INFLATION = 10
NOTABLE_SPREAD_RATIO = 1.5
NOTABLE_AUTOCORRELATION = 0.2
NOTABLE_SHAPIRO = 0.97
NOTABLE_LEVERAGE = 0.5
ROUNDING = 1e-9


@dataclass(frozen=True)
class Measurements:
    """The inputs that are numbers and vary, with gaps filled."""

    names: Sequence[str]
    values: Floats

    @cached_property
    def standard(self) -> Floats:
        return _standardised(self.values)


@dataclass(frozen=True)
class Fit:
    """A fit on its linear scale, in the rows' order. Each row of a generalised model is scaled by `precision`."""

    terms: Floats
    fitted: Floats
    residuals: Floats
    precision: Floats

    @cached_property
    def basis(self) -> Floats:
        with_constant = np.column_stack([np.ones(len(self.terms)), _standardised(self.terms)])
        return np.asarray(linalg.orth(with_constant * self.precision[:, None], ROUNDING))

    @cached_property
    def freedom(self) -> int:
        return len(self.residuals) - int(self.basis.shape[1])

    @cached_property
    def unexplained(self) -> Floats:
        """Without what a penalty left of the terms' own effects, which is no fault in the model's form."""
        return self.beyond_terms(self.residuals)

    def beyond_terms(self, values: Floats) -> Floats:
        return values - self.basis @ (self.basis.T @ values)


def error_checks(fit: Fit, inputs: Measurements) -> list[Assumption]:
    if fit.freedom < 4 or fit.unexplained.std() <= ROUNDING * fit.fitted.std():
        message = "The model leaves no errors to check, or there are too few rows for its terms."
        names = ("linearity", "spread", "independence", "normality", "outliers")
        return [Assumption.model_validate({"name": name, "holds": None, "message": message}) for name in names]
    return [linearity(fit, inputs), _spread(fit), _independence(fit), _normality(fit), _outliers(fit)]


def linearity(fit: Fit, inputs: Measurements) -> Assumption:
    """Ramsey's RESET, with each input's square added as well."""
    fitted = _standardised(fit.fitted[:, None])
    bends = np.column_stack([fitted**2, fitted**3, inputs.standard**2]) * fit.precision[:, None]
    directions, sizes, _ = np.linalg.svd(fit.beyond_terms(bends), full_matrices=False)
    added = directions[:, sizes > np.sqrt(ROUNDING * len(bends))]
    extra, total = added.shape[1], fit.unexplained @ fit.unexplained
    if not 0 < extra < fit.freedom or not total:
        return Assumption(name="linearity", holds=None, message="The inputs have too few values to show a curve.")
    share = min(float(np.sum((added.T @ fit.unexplained) ** 2) / total), 1 - ROUNDING)
    statistic = (share / extra) / ((1 - share) / (fit.freedom - extra))
    p_value = float(stats.f.sf(statistic, extra, fit.freedom - extra))
    holds = p_value >= SIGNIFICANT or share < NOTABLE_SHARE
    fault = (
        f"The relation is curved: squares and cubes would explain {share:.0%} of the remaining error. "
        "Try polynomial_degree, log, or gam."
    )
    message = "The errors show no curve that matters." if holds else fault
    return Assumption(name="linearity", holds=holds, message=message, statistic=statistic, p_value=p_value)


def collinearity(inputs: Measurements) -> Assumption:
    """The largest variance inflation factor."""
    rows, columns = inputs.values.shape
    if columns < 2:
        return Assumption(name="collinearity", holds=True, message="No two inputs are numbers that could overlap.")
    if rows <= columns + 1:
        return Assumption(name="collinearity", holds=None, message="There are too few rows for so many inputs.")
    correlations = inputs.standard.T @ inputs.standard / rows
    inflation = np.linalg.inv(correlations + ROUNDING * np.eye(columns)).diagonal()
    inflated = [inputs.names[at] for at in np.argsort(-inflation)[:10] if inflation[at] > NOTABLE_INFLATION]
    fault = (
        f"Each of {', '.join(map(repr, inflated))} is nearly determined by the other inputs, so their separate weights "
        "mean little. Drop one, or try ridge."
    )
    message = fault if inflated else "No input is close to a combination of the others."
    return Assumption(name="collinearity", holds=not inflated, message=message, statistic=float(inflation.max()))


def leverage(inputs: Measurements) -> Assumption:
    """The largest hat value, which is the share that a row has in its own prediction."""
    rows, columns = inputs.values.shape
    if not columns:
        return Assumption(name="leverage", holds=None, message="No input is a number.")
    hats = 1 / rows + (linalg.orth(inputs.standard, ROUNDING) ** 2).sum(axis=1)
    row = int(hats.argmax())
    holds = bool(hats[row] <= max(NOTABLE_LEVERAGE, 3 * (columns + 1) / rows))
    column = int(np.abs(inputs.standard[row]).argmax())
    fault = (
        f"One row, where {inputs.names[column]!r} is {inputs.values[row, column]:.6g}, lies so far from the rest that "
        "it decides a weight by itself. Check that row, or collect more like it."
    )
    message = "No single row decides the fit." if holds else fault
    return Assumption(name="leverage", holds=holds, message=message, statistic=float(hats[row]))


def equal_covariances(inputs: Measurements, y: Floats) -> Assumption:
    """Box's M, by its chi-squared approximation."""
    columns = len(inputs.names)
    groups = [group for label in np.unique(y) if len(group := inputs.standard[y == label]) > columns + 1]
    if len(groups) < 2 or not columns:
        return Assumption(name="equal_covariances", holds=None, message="The classes have too few rows or numbers.")
    freedoms = np.array([len(group) - 1 for group in groups])
    covariances = np.array([np.cov(group.T).reshape(columns, columns) + ROUNDING * np.eye(columns) for group in groups])
    pooled = np.average(covariances, axis=0, weights=freedoms)
    m = freedoms.sum() * np.linalg.slogdet(pooled)[1] - freedoms @ np.linalg.slogdet(covariances)[1]
    shrink = (np.sum(1 / freedoms) - 1 / freedoms.sum()) * (2 * columns**2 + 3 * columns - 1)
    statistic = float(m * (1 - shrink / (6 * (columns + 1) * (len(groups) - 1))))
    p_value = float(stats.chi2.sf(statistic, columns * (columns + 1) * (len(groups) - 1) / 2))
    holds = bool(p_value >= SIGNIFICANT or m / (freedoms.sum() * columns) < NOTABLE_SHARE)
    fault = "The classes spread differently, though LDA gives them all one covariance. Try qda."
    message = "The classes spread alike." if holds else fault
    return Assumption(name="equal_covariances", holds=holds, message=message, statistic=statistic, p_value=p_value)


def _spread(fit: Fit) -> Assumption:
    """Brown and Forsythe's test, between the rows with low, middling and high predictions."""
    thirds = np.array_split(fit.unexplained[np.argsort(fit.fitted, kind="stable")], 3)
    deviations = [np.abs(third - np.median(third)) for third in thirds]
    sizes = [float(part.mean()) for part in deviations]
    if min(map(len, thirds)) < 3 or not fit.fitted.std() or not max(sizes):
        return Assumption(name="spread", holds=None, message="There are too few different predictions to compare.")
    test = stats.f_oneway(*deviations)
    holds = bool(test.pvalue >= SIGNIFICANT or max(sizes) < NOTABLE_SPREAD_RATIO * min(sizes))
    fault = (
        f"The errors' spread is uneven: about {sizes[0]:.3g}, {sizes[1]:.3g} and {sizes[2]:.3g} for low, middling and "
        "high predictions. If it grows, try log_target."
    )
    message = "The errors spread evenly." if holds else fault
    return Assumption(
        name="spread", holds=holds, message=message, statistic=defined(test.statistic), p_value=defined(test.pvalue)
    )


def _independence(fit: Fit) -> Assumption:
    """Durbin and Watson's statistic, which is 2 for independent errors, by its normal approximation."""
    errors = fit.unexplained
    statistic = float(np.sum(np.diff(errors) ** 2) / (errors @ errors))
    correlation = 1 - statistic / 2
    p_value = float(2 * stats.norm.sf(abs(correlation) * np.sqrt(len(errors))))
    holds = p_value >= SIGNIFICANT or abs(correlation) < NOTABLE_AUTOCORRELATION
    fault = (
        f"Neighbouring rows have related errors (correlation {correlation:.2f}). "
        "If the rows are in order of time or come in groups, set split.time or split.group."
    )
    message = "Neighbouring rows have unrelated errors." if holds else fault
    return Assumption(name="independence", holds=holds, message=message, statistic=statistic, p_value=p_value)


def _normality(fit: Fit) -> Assumption:
    """Shapiro and Wilk's test."""
    statistic, p_value = map(float, stats.shapiro(_standardised(fit.unexplained)))
    holds = p_value >= SIGNIFICANT or statistic >= NOTABLE_SHAPIRO
    fault = "The errors are skewed or heavy-tailed; the Q-Q plot shows which. Try log_target, or huber."
    message = "The errors are close to normal." if holds else fault
    return Assumption(name="normality", holds=holds, message=message, statistic=statistic, p_value=p_value)


def _outliers(fit: Fit) -> Assumption:
    """The largest externally studentised residual, with Bonferroni's correction."""
    errors = fit.unexplained
    own = errors**2 / np.maximum(1 - (fit.basis**2).sum(axis=1), ROUNDING)
    scores = np.sqrt(own * (fit.freedom - 1) / np.maximum(errors @ errors - own, ROUNDING * (errors @ errors)))
    p_values = np.minimum(2 * stats.t.sf(scores, fit.freedom - 1) * len(errors), 1)
    count, worst = int((p_values < SIGNIFICANT).sum()), int(scores.argmax())
    fault = (
        f"{count} of {len(errors):,} rows checked {'lies' if count == 1 else 'lie'} far from the fit, the worst by "
        f"{scores[worst]:,.1f} standard deviations. Check the labels, or try huber."
    )
    message = fault if count else "No row lies far from the fit."
    return Assumption(
        name="outliers",
        holds=not count,
        message=message,
        statistic=float(scores[worst]),
        p_value=float(p_values[worst]),
    )


def _standardised(values: Floats) -> Floats:
    spread = values.std(axis=0)
    return np.asarray((values - values.mean(axis=0)) / np.where(spread > 0, spread, 1))
