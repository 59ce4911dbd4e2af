"""A linear fit to the model's outputs on rows scattered around the caller's, as in LIME."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Literal

import numpy as np

from app.arrays import Floats
from app.inference.encoding import DAY_SECONDS
from app.inference.values import Values
from app.learning.explaining.explainer import Case
from app.learning.explaining.shapes import Surrogate, SurrogateTerm
from app.tables.columns import ColumnType

SAMPLES = 2000
MOST_COLUMNS, MOST_WORDS = 50, 100
WIDTH = 0.5  # Of a column's spread.
CHANGED_SHARE = 0.3
RIDGE = 1e-9


@dataclass(frozen=True)
class _Term:
    """`offsets` are 0 at the row itself."""

    position: int
    word: str | None
    per: Literal["unit", "day", "presence"]
    offsets: Floats


def surrogate(case: Case) -> Surrogate:
    rng, values = case.rng(), case.copies(SAMPLES)
    scattered = [term for at in case.explainer.leading(MOST_COLUMNS) for term in _scatter(case, values, at, rng)]
    terms = [term for term in scattered if np.ptp(term.offsets)]
    outputs = case.predict(values)[:, case.output]
    offsets = np.array([term.offsets for term in terms]).reshape(-1, SAMPLES).T
    means, deviations, centred = offsets.mean(axis=0), offsets.std(axis=0), outputs - outputs.mean()
    design = (offsets - means) / deviations
    effects = np.linalg.solve(design.T @ design + RIDGE * np.eye(len(terms)), design.T @ centred)
    weights, names = effects / deviations, case.explainer.names
    shown = [
        SurrogateTerm(column=names[term.position], word=term.word, per=term.per, weight=weight, effect=effect)
        for term, weight, effect in zip(terms, weights.tolist(), effects.tolist(), strict=True)
    ]
    return Surrogate(
        output=float(outputs.mean() - means @ weights),
        r2=float(1 - (centred - design @ effects).var() / centred.var()) if np.ptp(outputs) else None,
        terms=sorted(shown, key=lambda term: -abs(term.effect)),
    )


def _scatter(case: Case, values: Values, position: int, rng: np.random.Generator) -> Iterator[_Term]:
    """Varies one column of the values in place."""
    domain, own = case.explainer.domains[position], case.row.numbers[0, position]
    if domain.type is ColumnType.TEXT:
        wording = case.wordings[position]
        words = case.explainer.words[position].commonest(wording.words, MOST_WORDS)
        dropped = rng.random((SAMPLES, len(words))) < CHANGED_SHARE
        texts = [wording.toggled(list(compress(words, row))) for row in dropped.tolist()]
        values.numbers[:, position], values.texts[position][:] = [len(text) or np.nan for text in texts], texts
        yield from (_Term(position, word, "presence", -1.0 * row) for word, row in zip(words, dropped.T, strict=True))
    elif domain.ordered and len(domain.known) and not np.isnan(own):
        moves = domain.rounded(rng.normal(0, max(WIDTH * domain.spread, domain.step / 2), SAMPLES))
        # Far outside the training range, it is the model's slope there that is wanted.
        inside = domain.known[0] <= own <= domain.known[-1]
        column = values.numbers[:, position] = (own + moves).clip(*domain.known[[0, -1]]) if inside else own + moves
        by_day = domain.type is ColumnType.DATETIME
        yield _Term(position, None, "day" if by_day else "unit", (column - own) / (DAY_SECONDS if by_day else 1))
    else:
        others = domain.coarse[~np.isnan(domain.coarse) if np.isnan(own) else domain.coarse != own]
        changed = (rng.random(SAMPLES) < CHANGED_SHARE) & bool(len(others))
        values.numbers[changed, position] = rng.choice(others, changed.sum())
        yield _Term(position, None, "presence", np.where(changed, -1.0, 0.0))
