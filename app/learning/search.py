"""The four searches, which only propose candidates; and the choice among their trials."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pydantic import JsonValue

from app.errors import Failed
from app.learning.calibration import fit_softening
from app.learning.candidates import BASE, Candidate
from app.learning.catalogue.entry import Params
from app.learning.fitting import fit
from app.learning.recipe import Recipe, TuneRecipe
from app.learning.spaces import Space, Span, candidates_of, draws, grid, grid_size, space_of
from app.learning.study import Choice, Study, nothing_complete
from app.learning.trials import Record, Trials
from app.limits import Limits

DEFAULT_TRIALS = 30
TRIALS_WITH_BUDGET = 1000
HALVING_FACTOR = 3
HALVING_TRIALS = 81
HALVING_LEAST_ROWS = 200
# Not the number of cores, so that a search gives the same trials anywhere.
BAYES_BATCH = 2
SIMPLER_PREPROCESSING = {
    "preprocessing.polynomial_degree": -1,
    "preprocessing.select.k": -1,
    "preprocessing.reduce.n_components": -1,
}


@dataclass(frozen=True)
class Searcher:
    recipe: TuneRecipe
    space: Space
    trials: Trials
    count: int

    def run(self, settings: Sequence[Params], most_rows: int | None = None) -> list[Record]:
        """Settings that come to the same candidate are tried once."""
        pairs = candidates_of(self.recipe, self.trials.study.judge.task.name, settings)
        return self.trials.run(list({pair[1].key(): pair for pair in pairs}.values()), most_rows)


def candidate_of(recipe: Recipe, study: Study, setting: Params) -> Candidate:
    return Candidate.of(recipe.algorithm, study.judge.task.name, recipe.params | setting, recipe.preprocessing)


def _grid(searcher: Searcher) -> None:
    """With fewer `trials` than points, a random choice of them."""
    space: Space = {
        name: values.grid() if isinstance(values, Span) else values for name, values in searcher.space.items()
    }
    most = searcher.recipe.search.trials or grid_size(space)
    settings = list(grid(space)) if most >= grid_size(space) else draws(space, most, searcher.recipe.seed)
    searcher.trials.planned = len(settings)
    searcher.run(settings)


def _random(searcher: Searcher) -> None:
    settings = draws(searcher.space, searcher.count, searcher.recipe.seed)
    searcher.trials.planned = len(settings)
    searcher.run(settings)


def _halving(searcher: Searcher) -> None:
    """Each round gives the best third of the candidates three times the rows."""
    trials, problem = searcher.trials, searcher.trials.study.problem
    settings = draws(searcher.space, searcher.recipe.search.trials or HALVING_TRIALS, searcher.recipe.seed)
    rows = len(problem.folds[-1].fit(len(problem.train)))
    least = max(HALVING_LEAST_ROWS, 20 * problem.train.task.width)
    cuts = int(math.log(max(1, min(len(settings) / 2, rows / least)), HALVING_FACTOR))
    trials.planned = sum(math.ceil(len(settings) / HALVING_FACTOR**cut) for cut in range(cuts + 1))
    for remaining in range(cuts, -1, -1):
        ranked = sorted(
            searcher.run(settings, rows // HALVING_FACTOR**remaining if remaining else None), key=trials.loss
        )
        survivors = ranked[: math.ceil(len(settings) / HALVING_FACTOR)]
        settings = [record.trial.params for record in survivors if record.trial.state == "complete"]


def _bayes(searcher: Searcher) -> None:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space, trials = searcher.space, searcher.trials
    sampler = optuna.samplers.TPESampler(seed=searcher.recipe.seed, n_startup_trials=8, constant_liar=True)
    optimiser = optuna.create_study(sampler=sampler)
    finite = not any(isinstance(values, Span) for values in space.values())
    trials.planned = min(searcher.count, grid_size(space)) if finite else searcher.count
    losses: dict[str, float] = {}
    while len(losses) < trials.planned and len(optimiser.trials) < 3 * trials.planned + 20 and not trials.is_over:
        asked = [optimiser.ask() for _ in range(min(BAYES_BATCH, trials.planned - len(losses)))]
        settings = [{name: _suggest(ask, name, values) for name, values in space.items()} for ask in asked]
        for record in searcher.run([setting for setting in settings if repr(setting) not in losses]):
            losses[repr(record.trial.params)] = trials.loss(record)
        for ask, setting in zip(asked, settings, strict=True):
            optimiser.tell(ask, losses.get(repr(setting), math.inf))


def _suggest(ask: Any, name: str, values: Any) -> Any:
    if isinstance(values, Span):
        return values.at(ask.suggest_float(name, 0, 1))
    return values[ask.suggest_categorical(name, range(len(values)))]


STRATEGIES: dict[str, Callable[[Searcher], None]] = {
    "grid": _grid,
    "random": _random,
    "halving": _halving,
    "bayes": _bayes,
}


def search(study: Study, recipe: Recipe, limits: Limits) -> Choice:
    """Plain training is a search with one candidate."""
    trials = Trials(study)
    if isinstance(recipe, TuneRecipe):
        unbounded = min(TRIALS_WITH_BUDGET if recipe.time_budget_seconds else DEFAULT_TRIALS, limits.max_candidates)
        space = space_of(recipe, study.judge.task.name, limits)
        STRATEGIES[recipe.search.strategy](Searcher(recipe, space, trials, recipe.search.trials or unbounded))
    else:
        trials.run([(recipe.params, candidate_of(recipe, study, {}))])
    return _choose(trials, isinstance(recipe, TuneRecipe) and recipe.search.one_standard_error)


def _choose(trials: Trials, simplest: bool) -> Choice:
    """The winner's own score is flattered by having won, so each block is scored by the winner on the other blocks."""
    judge, records = trials.study.judge, [record for _, record in sorted(trials.records.items())]
    finalists = _finalists(records, trials.study)
    candidates = {proposal.number: proposal.candidate for proposal in trials.proposals}
    directions = _directions(trials.proposals[0].candidate) if simplest else None
    winner = _pick(finalists, [trials.loss(record) for record in finalists], directions)
    by_block = [
        _pick(finalists, losses, directions).trial.number
        for losses in zip(*(record.losses for record in finalists), strict=True)
    ]
    candidate = candidates[winner.trial.number]
    outputs = {number: trials.outputs(number) for number in {winner.trial.number, *by_block}}
    softenings = {n: fit_softening(candidates[n].entry.soften, judge.y, own) for n, own in outputs.items()}
    outputs |= {number: finish.apply(outputs[number]) for number, finish in softenings.items() if finish}
    policy = judge.policy(outputs[winner.trial.number], candidate.entry.calibrate)
    return Choice(
        candidate.algorithm,
        candidate.params,
        candidate.preprocessing.shown(),
        fit=partial(fit, candidate),
        refit=partial(fit, candidate),
        policy=replace(policy, calibration=policy.calibration or softenings[winner.trial.number]),
        cv=judge.settle([outputs[n] for n in by_block], [candidates[n].entry.calibrate for n in by_block]),
        fit_seconds=winner.fold_seconds,
        trials=tuple(record.trial for record in records),
    )


def _finalists(records: Sequence[Record], study: Study) -> list[Record]:
    """The complete trials that had the most rows."""
    complete = [record for record in records if record.trial.state == "complete"]
    if not complete:
        raise nothing_complete([record.trial for record in records], study.monitor.should_stop())
    if len(complete) > 1 and all(record.trial.mean is None for record in complete):
        message = f"No candidate has a defined {study.judge.metric.name} on these rows. Choose another `metric`."
        raise Failed("undefined_metric", message)
    most_rows = max(record.trial.rows or math.inf for record in complete)
    return [record for record in complete if (record.trial.rows or math.inf) == most_rows]


def _pick(finalists: Sequence[Record], losses: Sequence[float], directions: dict[str, int] | None) -> Record:
    """The best or, given the directions of simplicity, the simplest within a standard error of it."""
    best = finalists[losses.index(min(losses))]
    if directions is None:
        return best
    near = [at for at, loss in enumerate(losses) if loss <= min(losses) + (best.trial.std_error or 0)]
    return finalists[min(near, key=lambda at: (_complexity(finalists[at].trial.params, directions), losses[at]))]


def _directions(candidate: Candidate) -> dict[str, int]:
    of_base = {BASE + name: sign for base in candidate.members[:1] for name, sign in base.entry.simpler.items()}
    return {**SIMPLER_PREPROCESSING, **of_base, **candidate.entry.simpler}


def _complexity(setting: Params, directions: dict[str, int]) -> list[float]:
    return [-sign * _size(setting[name]) for name, sign in directions.items() if name in setting]


def _size(value: JsonValue) -> float:
    """A null is no limit, such as no greatest depth."""
    if isinstance(value, list):
        return sum(map(_size, value))
    return value if isinstance(value, int | float) else math.inf
