"""Fits the entries that are made of other entries. Every member prepares its own features from its own rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score

from app.arrays import Floats, Ints
from app.inference.composed import AgainstRest, Duels, Narrowed, Vote, narrow
from app.inference.predictors import Blend, Finish, Finished, Predictor, Stack
from app.inference.scorers import Scorer
from app.inference.tasks import Classification
from app.inference.values import Values
from app.learning.candidates import Candidate
from app.learning.catalogue.entry import Lesson, plain_fit
from app.learning.compiling.linear import classifier, regressor
from app.learning.fitting import Fitted, fit
from app.learning.preprocessing.targets import fit_target, for_estimator, row_weights
from app.learning.results import FitDetails
from app.learning.rows import Rows
from app.learning.screening import with_inputs
from app.learning.splits import deal


@dataclass(frozen=True)
class Ensemble:
    """`join` puts the members together alike, whether as their libraries hold them or compiled."""

    members: Sequence[Fitted]
    join: Callable[[tuple[Predictor, ...]], Predictor]
    details: FitDetails = field(default_factory=FitDetails)
    inputs: tuple[int, ...] | None = None

    @property
    def tolerance(self) -> float:
        return max(member.tolerance for member in self.members)

    def predict(self, values: Values) -> Floats:
        return self.join(tuple(self.members)).predict(values)

    def compile(self, probes: Values) -> Predictor:
        probes = probes if self.inputs is None else narrow(probes, self.inputs)
        return self.join(tuple(member.compile(probes) for member in self.members))


def voting(candidate: Candidate, rows: Rows, seed: int, threads: int) -> Fitted:
    members = [fit(member, rows, seed, threads) for member in candidate.members]
    if candidate.params.get("voting") == "hard":
        members = [_finished(member, Vote()) for member in members]
    return _mean(members, np.array(candidate.params.get("weights") or np.ones(len(members))))


def stacking(candidate: Candidate, rows: Rows, seed: int, threads: int) -> Fitted:
    """Rows too few to leave any out give the members' plain mean."""
    params: dict[str, Any] = candidate.params
    members = [fit(member, rows, seed, threads) for member in candidate.members]
    parts = deal(rows, params["cv"], seed)
    if not parts.any() or np.ptp(rows.y) == 0:
        return _mean(members, np.ones(len(members)))
    crossed = np.empty((len(rows), len(members) * rows.task.width))
    for part in np.unique(parts):
        taught, left_out = rows.take(np.flatnonzero(parts != part)), rows.values.take(np.flatnonzero(parts == part))
        crossed[parts == part] = np.hstack([fit(m, taught, seed, threads).predict(left_out) for m in candidate.members])
    widening = fit_target(rows, log=False, standardise=False)
    lesson = Lesson(crossed, for_estimator(rows, widening), row_weights(rows, candidate.preprocessing))
    return _finished(Ensemble(members, partial(Stack, scorer=_on_top(lesson, params["alpha"]))), widening)


def _on_top(lesson: Lesson, alpha: float) -> Scorer:
    if lesson.classes:
        plain_fit(logistic := LogisticRegression(alpha=alpha, max_iter=1000), lesson)
        return classifier(logistic)
    plain_fit(ridge := Ridge(alpha * float(lesson.y.var())), lesson)  # The members' outputs are in the target's units.
    return regressor(ridge)


def bagging(candidate: Candidate, rows: Rows, seed: int, threads: int) -> Fitted:
    """A row that is drawn twice is a group, so that no inner split of a member parts its copies."""
    params: dict[str, Any] = candidate.params
    rng, width = np.random.default_rng(seed), len(rows.signature.inputs)
    rows = replace(rows, groups=np.arange(len(rows)) if rows.groups is None else rows.groups)
    members, bags = [], []
    for _ in range(params["n_estimators"]):
        bag = np.sort(rng.choice(len(rows), _count(params["max_samples"], len(rows)), params["bootstrap"]))
        inputs = tuple(sorted(rng.choice(width, _count(params["max_features"], width), False).tolist()))
        member = fit(candidate.members[0], with_inputs(rows.take(bag), inputs), int(rng.integers(2**31)), threads)
        members.append(member if len(inputs) == width else _narrowed(member, inputs))
        bags.append(bag)
    score = _out_of_bag_score(members, bags, rows) if params.get("oob_score") else None
    return replace(_mean(members, np.ones(len(members))), details=FitDetails(out_of_bag_score=score))


def _count(asked: float, available: int) -> int:
    return max(1, min(available, asked if isinstance(asked, int) else int(asked * available)))


def _out_of_bag_score(members: Sequence[Fitted], bags: Sequence[Ints], rows: Rows) -> float | None:
    """Accuracy or R², as for a forest. A row is out of the bag only if its whole group is."""
    assert rows.groups is not None
    sums, counts = np.zeros((len(rows), rows.task.width)), np.zeros((len(rows), 1))
    for member, bag in zip(members, bags, strict=True):
        if len(outside := np.flatnonzero(~np.isin(rows.groups, rows.groups[bag]))):
            sums[outside] += member.predict(rows.values.take(outside))
            counts[outside] += 1
    scored = counts[:, 0] > 0
    if scored.sum() < 2:
        return None
    y, outputs = rows.y[scored], sums[scored] / counts[scored]
    return float((outputs.argmax(axis=1) == y).mean() if rows.task.width > 1 else r2_score(y, outputs))


def one_vs_rest(candidate: Candidate, rows: Rows, seed: int, threads: int) -> Fitted:
    base, rows, labels, widening = _for_two_classes(candidate, rows)
    members = [fit(base, replace(rows, y=(rows.y == label) * 1.0), seed, threads) for label in labels]
    return _finished(Ensemble(members, partial(Stack, scorer=AgainstRest())), widening)


def one_vs_one(candidate: Candidate, rows: Rows, seed: int, threads: int) -> Fitted:
    if np.ptp(rows.y) == 0:
        return one_vs_rest(candidate, rows, seed, threads)
    base, rows, labels, widening = _for_two_classes(candidate, rows)
    pairs, members = np.array(list(combinations(range(len(labels)), 2))), []
    for pair in labels[pairs]:
        duel = rows.take(np.flatnonzero(np.isin(rows.y, pair)))
        members.append(fit(base, replace(duel, y=(duel.y == pair[1]) * 1.0), seed, threads))
    return _finished(Ensemble(members, partial(Stack, scorer=Duels(pairs))), widening)


def _for_two_classes(candidate: Candidate, rows: Rows) -> tuple[Candidate, Rows, Floats, Finish | None]:
    """Weights by label are settled first, since the members do not know the labels. `balanced` is for each member."""
    base, widening = candidate.members[0], fit_target(rows, log=False, standardise=False)
    if isinstance(base.preprocessing.class_weight, dict):
        rows = replace(rows, weights=row_weights(rows, base.preprocessing))
        base = _without_class_weight(base)
    assert isinstance(rows.task, Classification)
    return base, replace(rows, task=Classification(rows.task.target, (0, 1), 1)), np.unique(rows.y), widening


def _without_class_weight(candidate: Candidate) -> Candidate:
    options = candidate.preprocessing.model_copy(update={"class_weight": None})
    return replace(candidate, preprocessing=options, members=tuple(map(_without_class_weight, candidate.members)))


def _mean(members: Sequence[Fitted], weights: Floats) -> Ensemble:
    return Ensemble(members, partial(Blend, weights=weights / weights.sum()))


def _finished(member: Fitted, finish: Finish | None) -> Fitted:
    return Ensemble([member], lambda one: Finished(one[0], finish)) if finish else member


def _narrowed(member: Fitted, inputs: tuple[int, ...]) -> Fitted:
    return Ensemble([member], lambda one: Narrowed(inputs, one[0]), inputs=inputs)
