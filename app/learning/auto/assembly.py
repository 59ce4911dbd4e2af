"""From the race's members to one predictor, and an honest estimate of how good it is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.arrays import Bools, Floats
from app.inference.predictors import Finish, Predictor
from app.learning.auto.blending import mixed, recalibration, weigh
from app.learning.auto.members import Member, blended, finished
from app.learning.candidates import Candidate
from app.learning.fitting import Compiled, fit
from app.learning.judging import Judge
from app.learning.publishing import probe_values
from app.learning.rows import Rows

# Only part of the allowed cost goes to new members, so that the heaviest can keep several of their folds.
MEMBERS_SHARE = 0.6


@dataclass(frozen=True)
class Mix:
    """`outputs` are out of fold, for all rows, whichever rows chose the weights and the finish."""

    weights: Floats
    finish: Finish | None
    outputs: Floats


@dataclass(frozen=True)
class Mixer:
    judge: Judge
    members: Sequence[Member]
    most_cost: float
    single: bool
    recalibrate: bool

    def mix(self, rows: Bools) -> Mix:
        judge, outputs = self.judge, [member.outputs for member in self.members]
        if self.single:
            losses = [judge.metric.as_loss(judge.score(judge.settle_one(each, False), rows)) for each in outputs]
            weights = np.eye(len(outputs))[np.argmin(losses)]
        else:
            costs = np.array([member.models[0].row_seconds for member in self.members])
            weights = weigh(judge, outputs, costs, MEMBERS_SHARE * self.most_cost, rows)
        blend = mixed(outputs, weights)
        finish = recalibration(judge, blend, rows) if self.recalibrate else None
        return Mix(weights, finish, finish.apply(blend) if finish else blend)

    def predictor(self, mix: Mix) -> Predictor:
        """Each member serves one fold's model; further folds go where they remove most variance for their cost."""
        chosen = np.flatnonzero(mix.weights).tolist()
        members, weights = [self.members[index] for index in chosen], mix.weights[chosen]
        costs = np.array([np.mean([model.row_seconds for model in member.models]) for member in members])
        counts, available = np.ones(len(members), np.int64), np.array([len(member.models) for member in members])
        while (gains := (counts < available) * (counts @ costs + costs <= self.most_cost) * weights**2).any():
            counts[np.argmax(gains / (counts * (counts + 1) * costs))] += 1
        bags = [
            finished(blended([model.predictor for model in member.models[:count]], np.ones(count)), member.finish)
            for member, count in zip(members, counts, strict=True)
        ]
        return finished(blended(bags, weights), mix.finish)


def refit(
    parts: Sequence[tuple[Candidate, Finish | None, float]], finish: Finish | None, rows: Rows, seed: int, threads: int
) -> Compiled:
    probes = probe_values(rows, rows)
    predictors = [finished(fit(candidate, rows, seed, threads).compile(probes), own) for candidate, own, _ in parts]
    return Compiled(finished(blended(predictors, np.array([weight for *_, weight in parts])), finish))
