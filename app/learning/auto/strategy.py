"""Decides what to try next, and for how long: time goes to the families that lead."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Mapping

from app.errors import Invalid
from app.learning.auto.members import Member, Plan
from app.learning.auto.portfolio import BASELINE, FAMILIES, INTERPRETABLE, Facts, Family, Setting, paced
from app.learning.candidates import Candidate
from app.learning.catalogue.entry import Params
from app.learning.recipe import Recipe
from app.learning.study import Study

# A member's part of all the cores' time, when it is bagged over folds and when it is one fit.
BAGGED_SHARE, SINGLE_SHARE = 0.1, 0.2
LONGEST_SHARE_SECONDS = 600
LEAST_ROWS = 2000
# Kernels and forests cost more and add less as a table grows past this.
SMALL_ROWS = 5000
# A family this far behind the best member, as a share of its loss, is a third as promising.
BEHIND = 0.08
LEAST_PROMISE = 0.01


class Strategy:
    def __init__(self, study: Study, recipe: Recipe) -> None:
        self._study, self._recipe = study, recipe
        self._facts = Facts.of(study.problem, study.judge.metric.name)
        self._families = [BASELINE, *(INTERPRETABLE if recipe.interpretable else FAMILIES)]
        self._rng = random.Random(recipe.seed)
        self._settings: dict[str, Setting] = {}
        self._tried: Counter[str] = Counter()
        self._spent: dict[str, float] = defaultdict(float)
        folds = len(study.problem.folds)
        share = study.clock.budget_seconds * study.runner.slots * (BAGGED_SHARE if folds > 1 else SINGLE_SHARE)
        self.fit_seconds = min(min(share, LONGEST_SHARE_SECONDS) / folds, 0.4 * study.clock.budget_seconds)

    def next(self, losses: Mapping[Member, float], weights: Mapping[Member, float], most_seconds: float) -> Plan | None:
        """None if nothing is worth trying in the time that one fit could have."""
        promises = self._promises(losses, weights)
        hopeful = [family for family in self._families if promises[family.name] > LEAST_PROMISE]
        start = self.fit_seconds * len(self._study.problem.folds)
        for family in sorted(hopeful, key=lambda f: -promises[f.name] / (self._spent[f.name] + start / 2)):
            wanted = self.fit_seconds * (1.5 if promises[family.name] > 1 and self._tried[family.name] > 1 else 1)
            # Where another would not fit after it, a fit may as well take what is left.
            seconds = most_seconds if most_seconds < 1.4 * wanted else wanted
            if seconds >= self.fit_seconds * (0.3 if family.bagged else 0.7) and (
                plan := self._plan(family, seconds, losses)
            ):
                self._spent[family.name] += seconds * len(self._study.problem.folds)
                return plan
        return None

    def recall(self, plan: Plan, params: Params, seconds: float) -> None:
        """Counts what an earlier attempt tried."""
        self._settings[plan.candidate.key()] = plan.candidate.algorithm, params
        self._tried[plan.family] += 1
        self._spent[plan.family] += seconds

    def refund(self, plan: Plan, seconds: float) -> None:
        self._spent[plan.family] += seconds - plan.seconds * len(self._study.problem.folds)

    def _promises(self, losses: Mapping[Member, float], weights: Mapping[Member, float]) -> dict[str, float]:
        """A family's weight in the blend, plus something for being near the best. The first few open in turn."""
        least, promises = min(losses.values(), default=0) or 1e-12, dict[str, float]()
        for place, family in enumerate(self._families):
            own = [member for member in losses if member.plan.family == family.name]
            if own:
                behind = min(losses[member] for member in own) / least - 1
                nearness = math.exp(-behind / (BEHIND * (1 if self._facts.classes else 2)))
                unopened = self._tried[family.name] < len(family.openings(self._facts))
                weight = sum(weights.get(member, 0) for member in own)
                promises[family.name] = weight + (0.6 if unopened else 0.2) * nearness + 0.03 / len(own) ** 2
            elif family.like:
                suits = 1 if family.bagged else min(1, SMALL_ROWS / self._facts.rows)
                promises[family.name] = 0.6 * suits * min(promises[family.like], 1)
            else:
                promises[family.name] = 0.5 if self._tried[family.name] else 1000 / (place + 1)
        return promises

    def _plan(self, family: Family, seconds: float, losses: Mapping[Member, float]) -> Plan | None:
        facts, own = self._facts, [member for member in losses if member.plan.family == family.name]
        best = self._settings[min(own, key=losses.__getitem__).plan.candidate.key()] if own else None
        most_rows = max(LEAST_ROWS, round(family.cells_a_second * seconds / (facts.columns + 10 + facts.outputs)))
        for _ in range(10):
            setting = family.setting(facts, self._tried[family.name], best, self._rng)
            if setting is None:
                return None
            self._tried[family.name] += 1
            candidate = self._candidate(paced(setting, facts, seconds, list(losses)))
            if candidate and candidate.key() not in self._settings:
                self._settings[candidate.key()] = setting
                return Plan(family.name, candidate, seconds, most_rows, family.bagged)
        return None

    def _candidate(self, setting: Setting) -> Candidate | None:
        """The caller's own preprocessing stands; None if this algorithm cannot take it."""
        options = self._recipe.preprocessing
        fixed = {f"preprocessing.{name}" for name in options.shown()}
        params = {name: value for name, value in setting[1].items() if name not in fixed}
        try:
            return Candidate.of(setting[0], self._study.judge.task.name, params, options)
        except Invalid:
            return None
