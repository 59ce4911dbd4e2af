"""A small, plausible change to the row that gives a wanted class or value.

Changes that work are found two ways: by taking the best single edit again and again, and by borrowing from the
nearest stand-ins that already give the result, which crosses the flat stretches of trees. Each is then stripped of
needless edits, its numbers are moved back as far as they can go, and the smallest and most usual one wins.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.arrays import Bools, Floats
from app.errors import Invalid
from app.inference.predictors import TINY
from app.inference.tasks import Classification
from app.inference.values import Values
from app.learning.explaining.explainer import Case, class_named, shown_row
from app.learning.explaining.shapes import Counterfactual
from app.learning.explaining.stand_ins import CROWD
from app.learning.rows import sample

MOST_COLUMNS, MOST_WORDS = 40, 200
GRID, LEVELS = 12, 30
MOST_STEPS = 25
DONORS, FINALISTS = 1000, 3
SHRINK_POINTS = 16
# The cost of a change is in spreads: this much for touching a column at all, and for each of the others.
TOUCH, SWAP, WORD, STRANGENESS = 1.0, 2.0, 1.0, 4.0
FIELD = "counterfactual.wanted"


class Place(NamedTuple):
    position: int
    word: str | None = None


type Change = dict[Place, float]  # A word's value is unused: it goes if the text has it, and else is added.


@dataclass(frozen=True)
class _Goal:
    """`progress` rises towards it."""

    reached: Callable[[Floats], Bools]
    progress: Callable[[Floats], Floats]
    label: int | None = None


def counterfactual(case: Case) -> Counterfactual:
    explainer, goal = case.explainer, _goal(case)
    kept = {explainer.position(name, "counterfactual.keep") for name in case.question.counterfactual.keep}
    search = _Search(case, goal, explainer.leading(MOST_COLUMNS, sorted(set(range(len(explainer.names))) - kept)))
    for change in search.ranked():
        changed = shown_row(explainer.inputs, search.values([change]), 0)
        changes = {name: changed[name] for name in (explainer.names[place.position] for place in change)}
        outputs = explainer.predict(_as_sent(case, changes))
        if goal.reached(outputs)[0]:
            probability = None if goal.label is None else float(outputs[0, goal.label])
            prediction = case.task.predictions(outputs)[0]
            return Counterfactual(found=True, changes=changes, prediction=prediction, probability=probability)
    return Counterfactual(found=False, changes={}, prediction=None, probability=None)


class _Search:
    def __init__(self, case: Case, goal: _Goal, free: list[int]) -> None:
        self._case, self._goal, self._free = case, goal, free
        self._domains, self._own = case.explainer.domains, case.row.numbers[0]

    def ranked(self) -> list[Change]:
        if self._goal.reached(self._case.outputs[None])[0]:
            return [{}]
        found = [self._pruned(self._shrunk(self._pruned(change))) for change in (*self._climbed(), *self._borrowed())]
        return sorted(found, key=lambda change: self._size(change) + STRANGENESS * self._strangeness(change))

    def values(self, changes: Sequence[Change]) -> Values:
        return self._case.varied(list(map(self._cells, changes)))

    def _cells(self, change: Change) -> dict[int, float | str]:
        cells: dict[int, float | str] = {}
        words = defaultdict(list)
        for (position, word), value in change.items():
            if word is None:
                cells[position] = value
            else:
                words[position].append(word)
        return cells | {position: self._case.wordings[position].toggled(words[position]) for position in words}

    def _try(self, changes: Sequence[Change]) -> tuple[Bools, Floats]:
        outputs = self._case.predict(self.values(changes))
        return self._goal.reached(outputs), self._goal.progress(outputs)

    def _edits(self) -> Iterator[tuple[Place, float]]:
        for position in self._free:
            if index := self._case.explainer.words.get(position):
                common = (word for word, rows in index.counts.most_common(MOST_WORDS) if rows >= CROWD)
                own = index.commonest(self._case.wordings[position].words, 5 * MOST_WORDS)
                yield from ((Place(position, word), 0.0) for word in dict.fromkeys([*own, *common]))
            else:
                domain = self._domains[position]
                grid = domain.grid(GRID if domain.ordered else LEVELS)
                yield from ((Place(position), value) for value in grid.tolist() if value != self._own[position])

    def _climbed(self) -> list[Change]:
        edits, best = list(self._edits()), self._goal.progress(self._case.outputs[None])[0]
        change: Change = {}
        for _ in range(MOST_STEPS if edits else 0):
            options = [change | {place: value} for place, value in edits]
            reached, progress = self._try(options)
            if reached.any():
                cheapest: dict[Place, Change] = {}
                for at in sorted(np.flatnonzero(reached), key=lambda at: (self._size(options[at]), -progress[at])):
                    cheapest.setdefault(edits[at][0], options[at])
                return list(cheapest.values())[:FINALISTS]
            if progress.max() <= best:
                break
            change, best = options[progress.argmax()], progress.max()
        return []

    def _borrowed(self) -> list[Change]:
        stand_ins = self._case.explainer.stand_ins
        free = [position for position in self._free if position not in stand_ins.texts]
        # They come in order of prediction, so the ends hold the rarest results.
        ends = np.arange(-DONORS // 10, DONORS // 10) % len(stand_ins)
        rows = np.union1d(sample(np.arange(len(stand_ins)), DONORS, self._case.question.seed), ends)
        lent, values = stand_ins.numbers[rows][:, free], self._case.copies(len(rows))
        usable = np.where([self._domains[at].ordered for at in free], ~np.isnan(lent), lent >= 0)
        usable &= lent != self._own[free]
        values.numbers[:, free] = np.where(usable, lent, self._own[free])
        working = np.flatnonzero(self._goal.reached(self._case.predict(values)))
        changes = ({Place(free[at]): float(lent[row, at]) for at in np.flatnonzero(usable[row])} for row in working)
        return sorted(changes, key=self._size)[:FINALISTS]

    def _pruned(self, change: Change) -> Change:
        while len(change) > 1:
            options = [{place: value for place, value in change.items() if place != undone} for undone in change]
            reached, progress = self._try(options)
            if not reached.any():
                break
            change = options[np.where(reached, progress, -np.inf).argmax()]
        return change

    def _shrunk(self, change: Change) -> Change:
        for place in filter(self._is_distance, list(change)):
            domain, near = self._domains[place.position], self._own[place.position]
            for _ in range(2):
                points = domain.rounded(np.linspace(near, change[place], SHRINK_POINTS)[1:-1])
                points = np.append(points.clip(domain.known[0], domain.known[-1]), change[place])
                first = int(self._try([change | {place: point} for point in points.tolist()])[0].argmax())
                change, near = change | {place: float(points[first])}, points[first - 1] if first else near
        return change

    def _is_distance(self, place: Place) -> bool:
        return self._domains[place.position].ordered and not math.isnan(self._own[place.position])

    def _size(self, change: Change) -> float:
        return sum(self._edit_size(place, value) for place, value in change.items())

    def _edit_size(self, place: Place, value: float) -> float:
        if self._is_distance(place):
            return TOUCH + float(abs(value - self._own[place.position])) / self._domains[place.position].spread
        return SWAP if place.word is None else WORD

    def _strangeness(self, change: Change) -> float:
        return float(np.sort(self._case.explainer.distances(self.values([change])))[:CROWD].mean())


def _as_sent(case: Case, changes: Mapping[str, object]) -> Values:
    """The changed row as `/predict` will read it."""
    values = case.copies(1)
    for name, cell in changes.items():
        position = case.explainer.names.index(name)
        values.numbers[:, position], texts = case.explainer.inputs[position].read([cell])
        if texts is not None:
            values.texts[position] = texts
    return values


def _goal(case: Case) -> _Goal:
    task, wanted = case.task, case.question.counterfactual.wanted
    if isinstance(task, Classification):
        others = np.where(np.arange(task.width) == task.decide(case.outputs[None])[0], -1, case.outputs)
        label = int(others.argmax()) if wanted is None else class_named(task, wanted, FIELD)

        def lead(outputs: Floats) -> Floats:
            rival = np.delete(outputs, label, axis=1).max(axis=1)
            return np.asarray(np.log(outputs[:, label] + TINY) - np.log(rival + TINY))

        return _Goal(lambda outputs: task.decide(outputs) == label, lead, label)
    low, high = _wanted_range(wanted, float(case.outputs[0]))
    return _Goal(
        lambda outputs: (low <= outputs[:, 0]) & (outputs[:, 0] <= high),
        lambda outputs: np.minimum(outputs[:, 0] - low, high - outputs[:, 0]),
    )


def _wanted_range(wanted: object, present: float) -> tuple[float, float]:
    if isinstance(wanted, list) and wanted[0] < wanted[1]:
        return wanted[0], wanted[1]
    if isinstance(wanted, int | float) and not isinstance(wanted, bool):
        return (wanted, math.inf) if wanted >= present else (-math.inf, wanted)
    message = f"For a model that predicts a value, `{FIELD}` must be a number to reach, or `[low, high]`."
    raise Invalid.at("no_wanted_value", message, field=FIELD)
