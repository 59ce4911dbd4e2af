"""A linear model's equation in the columns' own units: the fitted weights, with every scaling undone."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from app.arrays import Floats, Ints
from app.inference.encoding import DAY_SECONDS, Form, Output, Read
from app.inference.features import Block, Features
from app.inference.predictors import Calibration, TargetUnits, Widening
from app.inference.scorers import Linear, Link
from app.inference.scorers.base import Matrix
from app.inference.signature import Signature
from app.inference.steps import Products, Projection, Selection
from app.inference.tasks import Classification, Task
from app.learning.reports.anatomy import Anatomy, origins
from app.learning.reports.version_shapes import Coefficients, Equation, Term
from app.learning.rows import Rows
from app.tables.columns import ColumnType, Label

MOST_TERMS = 200
MOST_TERMS_IN_ALL = 5000


@dataclass(frozen=True)
class Sum:
    """`terms @ weights + bias`, with a column for each output. `spreads` are the terms' standard deviations."""

    weights: Floats
    bias: Floats
    names: tuple[str, ...] = ()
    spreads: tuple[float, ...] = ()


def coefficients_of(anatomy: Anatomy, scorer: Linear, rows: Rows) -> Coefficients:
    finished, labels, output = _in_task_units(anatomy, scorer, rows.task)
    total = unwound(anatomy.features, finished, rows)
    most = min(MOST_TERMS, MOST_TERMS_IN_ALL // len(labels))
    return Coefficients(output=output, equations=[_equation(total, at, label, most) for at, label in enumerate(labels)])


def _equation(total: Sum, output: int, label: Label | None, most: int) -> Equation:
    weights = total.weights[:, output]
    effects = weights * total.spreads
    order = np.argsort(-np.abs(effects), kind="stable")
    terms = [Term(name=total.names[at], weight=weights[at], effect=effects[at]) for at in order[:most]]
    return Equation(label=label, constant=total.bias[output], terms=terms, terms_left_out=len(order) - len(terms))


def _in_task_units(anatomy: Anatomy, scorer: Linear, task: Task) -> tuple[Sum, list[Label | None], str]:
    if isinstance(task, Classification):
        return _in_log_odds(anatomy, scorer, task)
    units, output = anatomy.units, output_name(task.target.name, anatomy.units)
    if scorer.link is Link.EXP:
        return Sum(scorer.weights, scorer.bias + np.log(units.scale)), [None], f"log({output})"
    return Sum(scorer.weights * units.scale, scorer.bias * units.scale + units.shift), [None], output


def output_name(target: str, units: TargetUnits) -> str:
    if units.log_offset is None:
        return target
    return f"log({target} + {units.log_offset:g})" if units.log_offset else f"log({target})"


def _in_log_odds(anatomy: Anatomy, scorer: Linear, task: Classification) -> tuple[Sum, list[Label | None], str]:
    weights, bias = scorer.weights, scorer.bias
    if scorer.link is Link.LOGISTIC:
        weights, bias = np.pad(weights, ((0, 0), (1, 0))), np.pad(bias, (1, 0))
    seen = np.arange(len(bias))
    for finish in anatomy.finishes:
        if isinstance(finish, Widening):
            seen = finish.seen
        elif isinstance(finish, Calibration) and scorer.link is not Link.ONE_VS_REST:
            weights, bias = weights * finish.slope, bias * finish.slope + finish.bias[seen]
    if task.positive is not None and len(seen) == 2:
        contrast = np.array([[-1.0], [1.0]]) * (1 if task.positive else -1)
        return Sum(weights @ contrast, bias @ contrast), [task.classes[task.positive]], "the label's log-odds"
    output = "the label's log-odds against the rest" if scorer.link is Link.ONE_VS_REST else "the label's softmax score"
    return Sum(weights, bias), [task.classes[at] for at in seen], output


def unwound(block: Block, total: Sum, rows: Rows) -> Sum:
    """The same sum over what went into the block, as far back as its steps are linear."""
    if not isinstance(block, Features):
        return _over_inputs(block, total, rows)
    if not block.steps:
        edges = np.cumsum([len(part.names(rows.signature)) for part in block.blocks])[:-1]
        pieces = zip(block.blocks, np.split(total.weights, edges), strict=True)
        return _added([unwound(part, Sum(weights, 0 * total.bias), rows) for part, weights in pieces], total.bias)
    before, step = replace(block, steps=block.steps[:-1]), block.steps[-1]
    if isinstance(step, Selection):
        weights = np.zeros((len(before.names(rows.signature)), len(total.bias)))
        weights[step.columns] = total.weights
        return unwound(before, Sum(weights, total.bias), rows)
    if isinstance(step, Projection):
        return unwound(before, Sum(step.weights @ total.weights, total.bias + step.offset @ total.weights), rows)
    if isinstance(step, Products):
        weights = total.weights / step.scale[:, None]
        return _expanded(before, step.terms, Sum(weights, total.bias - step.shift @ weights), rows)
    return _over_inputs(block, total, rows)


def _added(parts: list[Sum], bias: Floats) -> Sum:
    return Sum(
        np.vstack([part.weights for part in parts]),
        bias + sum(part.bias for part in parts),
        tuple(name for part in parts for name in part.names),
        tuple(spread for part in parts for spread in part.spreads),
    )


def _over_inputs(block: Block, total: Sum, rows: Rows) -> Sum:
    names, shifts, scales = _units(block, rows.signature)
    weights = total.weights / scales[:, None]
    spreads = _spreads(block.transform(rows.values)) * scales
    return Sum(weights, total.bias - shifts @ weights, tuple(names), tuple(spreads))


def _expanded(block: Block, terms: Ints, total: Sum, rows: Rows) -> Sum:
    """Multiplies out products of scaled columns, to get a polynomial in the columns themselves."""
    names, shifts, scales = _units(block, rows.signature)
    polynomial: dict[tuple[int, ...], Floats] = defaultdict(lambda: np.zeros(len(total.bias)))
    for term, weights in zip(terms.tolist(), total.weights, strict=True):
        for monomial, factor in _monomials([column for column in term if column >= 0], shifts, scales):
            polynomial[monomial] += factor * weights
    constant = polynomial.pop((), 0)
    degree = terms.shape[1]
    monomials = np.array([(*monomial, *[-1] * (degree - len(monomial))) for monomial in polynomial], np.int64)
    products = Products(monomials.reshape(-1, degree), np.zeros(1), np.ones(1))
    spreads = products.apply(block.transform(rows.values) * scales + shifts).std(axis=0)
    weights = np.reshape(list(polynomial.values()), (-1, len(total.bias)))
    return Sum(weights, total.bias + constant, tuple(products.rename(names)), tuple(spreads))


def _monomials(columns: list[int], shifts: Floats, scales: Floats) -> Iterator[tuple[tuple[int, ...], float]]:
    factors: dict[tuple[int, ...], float] = {(): 1.0}
    for column in sorted(columns):
        grown: dict[tuple[int, ...], float] = defaultdict(float)
        for monomial, factor in factors.items():
            grown[(*monomial, column)] += factor / scales[column]
            grown[monomial] -= factor * shifts[column] / scales[column]
        factors = grown
    return iter(factors.items())


def _units(block: Block, signature: Signature) -> tuple[list[str], Floats, Floats]:
    """Each matrix column is `(what its name says - shift) / scale`."""
    described = zip(block.names(signature), origins(block, signature), strict=True)
    names, shifts, scales = zip(*(_unit(name, origin, signature) for name, origin in described), strict=True)
    return list(names), np.array(shifts), np.array(scales)


def _unit(name: str, origin: Output | None, signature: Signature) -> tuple[str, float, float]:
    if origin is None:
        return name, 0.0, 1.0
    column = signature.inputs[origin.source].column
    if origin.form is Form.INTERPOLATE:
        name = f"{name} (transformed)"
    elif origin.form is Form.SAME and origin.read is Read.LOG:
        name = f"log(1 + {'length of ' * (column.type is ColumnType.TEXT)}{column.name})"
    elif origin.form is Form.SAME and origin.read is Read.VALUE and column.type is ColumnType.DATETIME:
        return f"{name} (days since 1970)", origin.shift / DAY_SECONDS, origin.scale / DAY_SECONDS
    return name, origin.shift, origin.scale


def _spreads(matrix: Matrix) -> Floats:
    if isinstance(matrix, np.ndarray):
        return np.asarray(matrix.std(axis=0))
    variances = np.ravel(matrix.power(2).mean(axis=0)) - np.ravel(matrix.mean(axis=0)) ** 2
    return np.asarray(np.sqrt(variances.clip(0)))
