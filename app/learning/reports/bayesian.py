"""What the Bayesian entries learnt: coefficients with their posterior intervals, and the tree of a network."""

import numpy as np

from app.arrays import Floats, Ints
from app.inference.bayesian import GroupedLines, Posterior, TreeOfTables
from app.inference.features import Features
from app.inference.signature import Signature
from app.inference.steps import Products
from app.learning.reports.anatomy import Anatomy
from app.learning.reports.coefficients import MOST_TERMS, Sum, output_name, unwound
from app.learning.reports.version_shapes import Dependency, Estimate, GroupLine, Network, Pooling
from app.learning.rows import Rows

CREDIBILITY = 0.95
MOST_GROUPS = 1000
MOST_VARYING = 21
POPULATION = -1


def pooling_of(lines: GroupedLines, rows: Rows) -> Pooling:
    posterior, group, units = lines.posterior, rows.signature.inputs[lines.group], lines.units
    names, terms = _terms(lines, rows)
    varying = np.flatnonzero(terms[:, posterior.varying].any(axis=1))[:MOST_VARYING]
    own = terms[:, posterior.varying]
    spreads = np.sqrt((own @ posterior.doubts[POPULATION] * own).sum(axis=1))
    means, bounds = _population(posterior, terms)
    shifts = units.shift * (np.arange(len(terms)) == 0)
    population = [
        Estimate(name=name, estimate=mean, interval=interval, spread=spread or None)
        for name, mean, interval, spread in zip(names, means + shifts, bounds + shifts[:, None], spreads, strict=True)
    ]
    known = np.flatnonzero(posterior.sizes)
    groups = []
    for code in known[:MOST_GROUPS]:
        means, bounds = _of_group(posterior, terms[varying], np.full(len(varying), code))
        estimates = [
            Estimate(name=names[at], estimate=mean + shifts[at], interval=interval + shifts[at], spread=None)
            for at, mean, interval in zip(varying, means, bounds, strict=True)
        ]
        groups.append(GroupLine(value=group.show(code), rows=posterior.sizes[code], coefficients=estimates))
    return Pooling(
        group=group.column.name,
        output=output_name(rows.task.target.name, units),
        noise=posterior.noise * units.scale,
        population=population,
        groups=groups,
        groups_left_out=len(known) - len(groups),
    )


def _terms(lines: GroupedLines, rows: Rows) -> tuple[list[str], Floats]:
    """The constant and the terms in the columns' own units, each as weights on the fitted coefficients."""
    *steps, standard = lines.features.steps
    assert isinstance(standard, Products)
    weights = np.diag(1 / standard.scale)
    bias = weights[0] - standard.shift @ weights
    total = unwound(Features(lines.features.blocks, tuple(steps)), Sum(weights[1:], bias), rows)
    effects = np.abs(total.weights @ lines.posterior.population.weights[:, 0]) * total.spreads
    varies = total.weights[:, lines.posterior.varying].any(axis=1)
    order = np.lexsort((-effects, ~varies))
    order = order[total.weights[order].any(axis=1)][:MOST_TERMS]
    terms = np.vstack([total.bias, total.weights[order]]) * lines.units.scale
    return ["constant", *(total.names[at] for at in order)], terms


def _population(posterior: Posterior, terms: Floats) -> tuple[Floats, Floats]:
    means, variances = posterior.population.score(terms), (terms @ posterior.covariance * terms).sum(axis=1)
    return means[:, 0], posterior.bounds(means, variances, np.zeros(len(terms), bool), CREDIBILITY)


def _of_group(posterior: Posterior, terms: Floats, groups: Ints) -> tuple[Floats, Floats]:
    means, variances = posterior.mean(terms, groups), posterior.variance(terms, groups)
    return means[:, 0], posterior.bounds(means, variances, np.ones(len(terms), bool), CREDIBILITY)


def network_of(anatomy: Anatomy, scorer: TreeOfTables, signature: Signature) -> Network:
    names = [name.removesuffix(" (encoded)") for name in anatomy.features.names(signature)]
    root = int(np.flatnonzero(scorer.parents == np.arange(len(names)))[0])
    children = [child for child in np.argsort(-scorer.information, kind="stable") if child != root]
    edges = [
        Dependency(parent=names[scorer.parents[child]], child=names[child], information=scorer.information[child])
        for child in children
    ]
    return Network(root=names[root], edges=edges)
