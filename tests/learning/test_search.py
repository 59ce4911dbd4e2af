from concurrent.futures import Future
from dataclasses import dataclass, field

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from app.errors import Failed
from app.learning.folds import fit_folds
from app.learning.progress import Monitor
from app.learning.runner import InlineRunner
from tests.support.learning import learn, mixed, numbered, problem_of, table_of

NOISE = np.random.default_rng(0)
MATRIX = NOISE.normal(size=(50, 20))
Y = MATRIX[:, :5].sum(axis=1) + NOISE.normal(0, 2, 50)
TABLE = numbered(MATRIX, Y)
ALPHAS = [0.01, 1, 10, 30, 1000]
RIDGE_GRID = {"space": {"alpha": ALPHAS}}


@dataclass
class Watched(InlineRunner):
    """Notes each fold's fit. For the `odd` alpha, the third fold fails or never ends."""

    odd: float | None = None
    hangs: bool = False
    fitted: list = field(default_factory=list)
    killed: list = field(default_factory=list)

    def submit(self, task, threads=1):
        if task.func is not fit_folds:
            return super().submit(task, threads)
        _, folds, family, _ = task.args
        self.fitted.append(alpha := family[0].params.get("alpha"))
        if alpha != self.odd or 2 not in folds:
            return super().submit(task, threads)
        future = Future()
        future.set_running_or_notify_cancel()
        if not self.hangs:
            future.set_exception(Failed("fit_crashed", "The fit's process crashed."))
        return future

    def kill(self, future):
        if not future.done():
            self.killed.append(future)
            future.set_exception(Failed("killed", "Killed."))


def test_a_grid_scores_every_fold_as_grid_search_cv_does():
    problem = problem_of(TABLE)
    folds = [(fold.fit(40), fold.check) for fold in problem.folds]
    pipeline = make_pipeline(StandardScaler(), Ridge())
    peer = GridSearchCV(pipeline, {"ridge__alpha": ALPHAS}, scoring="neg_mean_squared_error", cv=folds)
    results = peer.fit(problem.train.values.numbers, problem.train.y).cv_results_

    version = learn(TABLE, "ridge", search=RIDGE_GRID, metric="mse")
    trials = version.evidence.trials

    assert version.params["alpha"] == peer.best_params_["ridge__alpha"]
    assert [trial.mean for trial in trials] == pytest.approx(-results["mean_test_score"])
    assert [trial.std_error for trial in trials] == pytest.approx(results["std_test_score"] / 2)
    assert [trial.train_mean for trial in trials] == sorted(trial.train_mean for trial in trials)


@pytest.mark.parametrize("strategy", ["grid", "random", "halving", "bayes"])
def test_each_strategy_finds_a_good_value_in_a_range_and_repeats_itself(strategy):
    search = {"strategy": strategy, "space": {"alpha": {"low": 0.001, "high": 100_000, "log": True}}, "trials": 12}

    first, again = (learn(TABLE, "ridge", search=search, cv={"folds": 3}) for _ in range(2))

    assert 3 < first.params["alpha"] < 300
    assert first.params == again.params
    assert len(first.evidence.trials) <= 12


def test_training_scores_are_of_what_the_fit_saw_and_of_the_rows_that_are_validated():
    noise = np.random.default_rng(2)
    table = table_of(
        town=[f"t{n}" for n in noise.integers(80, size=500)], x=noise.normal(size=500), y=noise.normal(size=500)
    )
    space = {"min_samples_leaf": [1000, 1]}

    stump, deep = learn(table, "decision_tree", search={"space": space}).evidence.trials

    assert stump.train_mean == pytest.approx(stump.mean, rel=0.01)
    assert deep.train_mean == pytest.approx(0)


def test_halving_gives_the_best_candidates_more_rows():
    matrix = np.random.default_rng(1).normal(size=(3000, 2))
    search = {"strategy": "halving", "space": {"max_depth": {"low": 1, "high": 18}}}

    version = learn(numbered(matrix, matrix.prod(axis=1)), "decision_tree", search=search, cv={"folds": 2})
    rows = [trial.rows for trial in version.evidence.trials]

    assert rows == [400] * 18 + [None] * 6
    assert version.params["max_depth"] in [trial.params["max_depth"] for trial in version.evidence.trials[18:]]


def test_preprocessing_is_searched_and_the_version_shows_what_was_chosen():
    x = np.linspace(-1, 1, 40)
    search = {"space": {"preprocessing.polynomial_degree": {"low": 0, "high": 4}}, "one_standard_error": True}

    version = learn(table_of(x=x, y=x**2 + MATRIX[:40, 0] / 20), "linear_regression", search=search)

    assert version.preprocessing["polynomial_degree"] == 2


def test_one_standard_error_picks_a_simpler_candidate_than_the_best():
    search = {"space": {"alpha": [1, 3, 10, 12, 14, 16, 20, 10_000]}}

    best, simplest = (learn(TABLE, "ridge", search=search | {"one_standard_error": rule}) for rule in (False, True))

    winner = min(best.evidence.trials, key=lambda trial: trial.mean)
    near = [trial.params["alpha"] for trial in best.evidence.trials if trial.mean <= winner.mean + winner.std_error]

    assert best.params["alpha"] < simplest.params["alpha"] == max(near)


def test_the_parameters_of_a_base_are_searched():
    version = learn(mixed("tier"), "one_vs_rest", ignore=["note"], search={}, cv={"method": "holdout"})

    assert version.params["base"]["params"]["C"] > 0.01


def test_values_that_cannot_go_together_are_passed_over():
    search = {"space": {"penalty": ["l1", "l2"], "solver": ["lbfgs", "liblinear"]}}

    version = learn(numbered(MATRIX, Y > 0), "logistic_regression", search=search)

    assert [trial.state for trial in version.evidence.trials] == ["complete"] * 3


def test_the_winners_cv_score_is_not_flattered_by_its_selection():
    flattery = []
    for seed in range(4):
        table = numbered(np.random.default_rng(seed).normal(size=(60, 8)), [0, 1] * 30)
        search = {"space": {"max_features": [1, 2, 3, 5], "max_depth": [1, 2, 3, 5]}}
        version = learn(table, "decision_tree", search=search, metric="accuracy", cv={"folds": 2})
        flattery.append(max(trial.mean for trial in version.evidence.trials) - version.metrics.cv["accuracy"])

    assert np.mean(flattery) > 0.03


def test_a_candidate_that_fails_on_one_fold_is_not_ranked():
    best = learn(TABLE, "ridge", search=RIDGE_GRID).params["alpha"]

    version = learn(TABLE, "ridge", search=RIDGE_GRID, runner=Watched(odd=best))
    [failed] = [trial for trial in version.evidence.trials if trial.state != "complete"]

    assert version.params["alpha"] != best
    assert (failed.params, failed.mean, failed.error) == ({"alpha": best}, None, "The fit's process crashed.")


def test_a_candidate_that_outlasts_the_budget_is_killed_and_the_rest_are_ranked():
    runner = Watched(odd=10, hangs=True)

    version = learn(TABLE, "ridge", search=RIDGE_GRID, runner=runner, time_budget_seconds=1.5)

    assert {t.params["alpha"]: t.state for t in version.evidence.trials}[10] == "timed_out"
    assert version.params["alpha"] != 10
    assert len(runner.killed) == 1


def test_with_no_complete_candidate_the_job_fails_with_the_cause():
    with pytest.raises(Failed, match="process crashed"):
        learn(TABLE, "ridge", params={"alpha": 1}, runner=Watched(odd=1))


@pytest.mark.parametrize("strategy", ["grid", "random", "halving", "bayes"])
def test_stopping_keeps_the_best_so_far(strategy):
    seen = []
    monitor = Monitor(on_trial=lambda trial, state: seen.append(trial), should_stop=lambda: len(seen) >= 2)

    version = learn(TABLE, "ridge", search=RIDGE_GRID | {"strategy": strategy}, monitor=monitor)

    assert len(seen) == 2
    assert version.params == min(seen, key=lambda trial: trial.mean).params


@pytest.mark.parametrize("strategy", ["grid", "bayes"])
def test_a_resumed_search_fits_only_what_it_lacks_and_ends_alike(strategy):
    states, runner = [], Watched()
    search = {"strategy": strategy, "space": {"alpha": [1e6, 1e5, 1e4, 30, 10]}}
    whole = learn(TABLE, "ridge", search=search, monitor=Monitor(on_trial=lambda *told: states.append(told)))
    known = [state for trial, state in states if trial.params["alpha"] > 100]

    resumed = learn(TABLE, "ridge", search=search, monitor=Monitor(resumed=known), runner=runner)

    assert (resumed.params, resumed.metrics) == (whole.params, whole.metrics)
    assert set(runner.fitted) == {30, 10}


@pytest.mark.parametrize("strategy", ["grid", "bayes"])
def test_a_resumed_search_over_lists_ends_alike(strategy):
    states, space = [], {"hidden_layer_sizes": [[3], [2], [1]]}
    search = {"strategy": strategy, "space": space, "one_standard_error": True}
    asked = {"search": search, "params": {"max_iter": 2}, "cv": {"folds": 2}}
    whole = learn(TABLE, "mlp", **asked, monitor=Monitor(on_trial=lambda trial, state: states.append(state)))

    resumed = learn(TABLE, "mlp", **asked, monitor=Monitor(resumed=states))

    assert (resumed.params, resumed.metrics) == (whole.params, whole.metrics)
    assert sorted(trial.params["hidden_layer_sizes"] for trial in resumed.evidence.trials) == [[1], [2], [3]]
