"""Fits `hierarchical_linear`: features from every column but the group, and a mixed model over them."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from app.arrays import Floats, Ints
from app.inference.bayesian import GroupedLines
from app.inference.predictors import TargetUnits
from app.inference.steps import Products
from app.inference.values import UNSEEN
from app.learning.candidates import Candidate
from app.learning.estimators.mixed_model import fit_mixed_model
from app.learning.fitting import Compiled, Fitted
from app.learning.preprocessing.prepare import kept_rows, prepare
from app.learning.rows import Rows


def hierarchical_linear(candidate: Candidate, rows: Rows, seed: int, threads: int) -> Fitted:
    params: dict[str, Any] = candidate.params
    group, options = rows.signature.names.index(params["group"]), candidate.preprocessing
    blind = _without_group(rows, group)
    prepared = prepare(blind, options, candidate.entry.diet, seed)
    groups = np.fmax(rows.values.numbers[kept_rows(blind, options), group], -1).astype(np.int64)
    design = (step := _standardising(prepared.matrix)).apply(prepared.matrix)
    features, y = replace(prepared.features, steps=(*prepared.features.steps, step)), prepared.y.astype(np.float64)
    allowed = np.arange(1, design.shape[1])
    if params["slopes"] is not None:
        allowed = allowed[[_is_term_of(name, params["slopes"]) for name in prepared.features.names(rows.signature)]]
    varying = np.append(0, allowed[_most_varied(design[:, 1:], y, groups, allowed - 1)[: params["max_slopes"]]])
    count, correlated = len(rows.signature.inputs[group].levels), params["covariance"] == "full"
    posterior = fit_mixed_model(design, y, prepared.weights, groups, count, np.sort(varying), correlated)
    assert isinstance(prepared.finish, TargetUnits)
    lines = GroupedLines(features, group, posterior, prepared.finish)
    return Compiled(lines, candidate.entry.tolerance, prepared.details)


def _without_group(rows: Rows, group: int) -> Rows:
    """A category with no known value gives no feature, and the other columns keep their positions."""
    numbers = rows.values.numbers.copy()
    numbers[:, group] = UNSEEN
    return replace(rows, values=replace(rows.values, numbers=numbers))


def _standardising(matrix: Floats) -> Products:
    """A column that is constant in training is scaled to nothing, so that no other value of it counts.

    One that is mostly zeros is scaled by its range: all share one prior, and a rare word or level must not look large.
    """
    ranges, is_rare = np.ptp(matrix, axis=0), 2 * np.count_nonzero(matrix, axis=0) < len(matrix)
    scales = np.select([ranges == 0, is_rare], [np.inf, ranges], matrix.std(axis=0))
    return Products(np.arange(-1, matrix.shape[1])[:, None], np.append(0, matrix.mean(axis=0)), np.append(1, scales))


def _is_term_of(term: str, columns: list[str]) -> bool:
    return any(term in (name, f"log({name})", f"{name} (encoded)") or term.startswith(f"{name} = ") for name in columns)


def _most_varied(matrix: Floats, y: Floats, groups: Ints, allowed: Ints) -> Ints:
    """Places in `allowed`, by a score test that the column's slope differs between groups, the clearest first.

    A column that is constant within every group has no slope there, and is left out.
    """
    members = csr_array((np.ones(len(y)), (groups + 1, np.arange(len(y)))))
    sizes = np.maximum(members.sum(axis=1), 1)
    matrix, y = (cells - (members @ cells / sizes[:, None])[groups + 1] for cells in (matrix, y[:, None]))
    squares = matrix.T @ matrix
    residuals = y - matrix @ np.linalg.solve(squares + np.eye(len(squares)), matrix.T @ y)
    scores = matrix[:, allowed] * residuals
    excess = (members @ scores) ** 2 - members @ scores**2
    clarity = excess.sum(axis=0) / (np.linalg.norm(excess, axis=0) + 1e-12)
    order = np.argsort(-clarity, kind="stable")
    return np.asarray(order[squares.diagonal()[allowed][order] > 1e-9])
