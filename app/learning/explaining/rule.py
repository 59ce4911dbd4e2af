"""A few conditions under which the prediction holds, as in Anchors.

The rule grows greedily. Training rows are made to meet it and are predicted; the next condition is the one that
best picks, among those, the rows whose prediction held.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from app.arrays import Bools, Floats, Ints
from app.inference.tasks import Classification
from app.inference.values import Values
from app.learning.explaining.explainer import Case
from app.learning.explaining.shapes import Anchor, Operator, RuleCondition
from app.learning.explaining.stand_ins import CROWD, gathered
from app.tables.columns import ColumnType, Label

SAMPLES = 1500
MOST_COLUMNS, MOST_CUTS, MOST_WORDS = 30, 50, 100
MOST_STEPS, MOST_CONDITIONS = 10, 6
FEW_HELD = 30
NOISE = 0.01  # A loss of precision that is not worth a condition.


@dataclass(frozen=True)
class _Condition:
    """The row meets it, and `met` says which training rows do."""

    position: int
    operator: Operator
    value: Label | None
    met: Bools


def rule(case: Case) -> Anchor:
    search, wanted = _Search(case), case.question.rule.precision
    chosen = search.pruned(search.grown(wanted), wanted)
    precision = search.precision(chosen)  # On fresh rows, since the search favours lucky ones.
    covered = int(_all_met(chosen, search.rows).sum())
    conditions = [
        RuleCondition(column=case.explainer.names[c.position], operator=c.operator, value=c.value) for c in chosen
    ]
    return Anchor(
        text=" and ".join(map(_text, conditions)) or "any row",
        conditions=conditions,
        between=search.between,
        precision=precision,
        coverage=covered / search.rows if covered >= CROWD else 0.0,
        found=precision >= wanted,
    )


class _Search:
    def __init__(self, case: Case) -> None:
        explainer = case.explainer
        self._case, self._rng = case, case.rng()
        self._pool = Values.joined([explainer.fitted.values, case.row])
        self.rows = len(explainer.fitted)
        possible = (condition for at in explainer.leading(MOST_COLUMNS) for condition in _conditions(case, at))
        self._open = [condition for condition in possible if CROWD <= condition.met.sum() < self.rows]
        self.between: tuple[float, float] | None = None
        if not isinstance(case.task, Classification):
            tolerance = case.question.rule.tolerance or float(explainer.fitted_outputs.std()) / 2
            self.between = (float(case.outputs[0]) - tolerance, float(case.outputs[0]) + tolerance)

    def grown(self, wanted: float) -> list[_Condition]:
        chosen: list[_Condition] = []
        for _ in range(MOST_STEPS):
            donors = self._donors(chosen)
            held = self._held(donors)
            if _at_least(int(held.sum()), SAMPLES) >= wanted or held.all():
                break
            if held.sum() < FEW_HELD:  # Too few to learn from: look nearer the row.
                donors = np.where(self._rng.random(donors.shape) < self._rng.random((SAMPLES, 1)), self.rows, donors)
                held = self._held(donors)
            if (best := self._best(chosen, donors, held, wanted)) is None:
                break
            chosen = [*(other for other in chosen if not _is_looser(other, best)), best]
            if len(chosen) == MOST_CONDITIONS:
                break
        return chosen

    def pruned(self, chosen: list[_Condition], wanted: float) -> list[_Condition]:
        whole = self.precision(chosen)
        enough = min(wanted + NOISE, whole) if whole >= wanted else whole - NOISE
        for condition in chosen.copy():
            rest = [other for other in chosen if other is not condition]
            if self.precision(rest) >= enough:
                chosen = rest
        return chosen

    def precision(self, chosen: list[_Condition]) -> float:
        return float(self._held(self._donors(chosen)).mean())

    def _donors(self, chosen: list[_Condition]) -> Ints:
        """Random training rows, in which a cell that fails the rule is replaced by one that meets it."""
        rows = self._rng.integers(self.rows, size=SAMPLES)
        donors = np.repeat(rows[:, None], len(self._case.explainer.names), axis=1)
        for position, met in self._met_by_column(chosen).items():
            failing = ~met[rows]
            donors[failing, position] = self._rng.choice(np.flatnonzero(met), failing.sum())
        return donors

    def _held(self, donors: Ints) -> Bools:
        case = self._case
        outputs = case.predict(gathered(self._pool, donors))
        if isinstance(case.task, Classification):
            return np.equal(case.task.decide(outputs), case.task.decide(case.outputs[None]))
        assert self.between
        return (self.between[0] <= outputs[:, 0]) & (outputs[:, 0] <= self.between[1])

    def _best(self, chosen: list[_Condition], donors: Ints, held: Bools, wanted: float) -> _Condition | None:
        """The widest condition that completes the rule, or else the one with the most gain, as FOIL measures it."""
        so_far = self._met_by_column(chosen)
        options = [c for c in self._open if c.position not in so_far or (c.met & so_far[c.position]).sum() >= CROWD]
        if not options or not held.any():
            return None
        met = np.array([np.append(option.met, True)[donors[:, option.position]] for option in options])
        kept, hits = met.sum(axis=1), (met & held).sum(axis=1)
        complete = _at_least(hits, kept) >= wanted
        gains = hits * np.log((hits + held.mean()) / (kept + 1) / held.mean())
        scores = np.where(complete, kept, 0) if complete.any() else np.where(kept < SAMPLES, gains, 0)
        return options[scores.argmax()] if scores.max() > 0 else None

    def _met_by_column(self, chosen: list[_Condition]) -> dict[int, Bools]:
        positions = dict.fromkeys(condition.position for condition in chosen)
        return {at: _all_met([c for c in chosen if c.position == at], self.rows) for at in positions}


def _conditions(case: Case, position: int) -> Iterator[_Condition]:
    explainer = case.explainer
    item, domain = explainer.inputs[position], explainer.domains[position]
    column, own = explainer.fitted.values.numbers[:, position], case.row.numbers[0, position]
    if np.isnan(own):
        yield _Condition(position, "is missing", None, np.isnan(column))
    elif domain.type is ColumnType.TEXT:
        index = explainer.words[position]
        for word in index.commonest(case.wordings[position].words, MOST_WORDS):
            yield _Condition(position, "has the word", word, index.rows_with(word))
    elif domain.ordered:
        for cut in domain.grid(MOST_CUTS).tolist():
            above = own > cut
            yield _Condition(position, ">" if above else "<=", item.show(cut), column > cut if above else column <= cut)
    else:
        yield _Condition(position, "=", item.show(own), column == own)


def _at_least(hits: Ints | int, tries: Ints | int) -> Floats:
    """A share less two standard errors."""
    share = (hits + 0.5) / (tries + 1)
    return np.asarray(share - 2 * np.sqrt(share * (1 - share) / (tries + 1)))


def _is_looser(one: _Condition, other: _Condition) -> bool:
    return one.position == other.position and one.operator == other.operator and one.operator in (">", "<=")


def _all_met(conditions: list[_Condition], rows: int) -> Bools:
    return reduce(np.logical_and, (condition.met for condition in conditions), np.ones(rows, bool))


def _text(condition: RuleCondition) -> str:
    value = condition.value
    shown = "" if value is None else f" {str(value).lower() if isinstance(value, bool) else repr(value)}"
    return f"{condition.column} {condition.operator}{shown}"
