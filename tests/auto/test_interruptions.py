"""An interrupted job keeps its finished trials, and an outage is no fault of any candidate's."""

from concurrent.futures import Future

import pytest

from app.errors import Unavailable
from app.learning.auto.members import fit_fold
from app.learning.auto.resuming import Ended, clock_after
from app.learning.clock import Clock
from app.learning.folds import fit_folds
from app.learning.progress import Monitor
from app.learning.runner import InlineRunner
from tests.support.learning import learn, mixed

FEATURES = ["age", "plan", "member"]


def race(trials, resumed=(), features=FEATURES):
    """The version, and the trials and states of this attempt alone."""
    told = []
    monitor = Monitor(
        on_trial=lambda *pair: told.append(pair), should_stop=lambda: len(told) >= trials, resumed=resumed
    )
    options = {"features": features, "cv": {"folds": 2}, "time_budget_seconds": 600, "max_latency_ms": 1000}
    version = learn(mixed("left"), "auto", monitor=monitor, **options)
    return version, [trial for trial, _ in told], [state for _, state in told]


@pytest.fixture(scope="module")
def interrupted():
    return race(3)


def test_a_race_that_was_asked_to_stop_ends_alike_with_no_further_fit(interrupted):
    whole, _, states = interrupted

    resumed, trials, _ = race(0, states)

    assert trials == []
    assert resumed.members == whole.members
    assert resumed.metrics.cv == whole.metrics.cv


def test_a_resumed_race_goes_on_to_other_candidates(interrupted):
    _, before, states = interrupted

    resumed, after, _ = race(1, [*states, b"damaged"])

    assert [trial.number for trial in resumed.evidence.trials] == [1, 2, 3, 4]
    assert after[0].algorithm not in {trial.algorithm for trial in before}


def test_members_that_took_the_columns_in_another_order_are_not_served(interrupted):
    resumed, after, _ = race(2, interrupted[2], FEATURES[::-1])

    assert [trial.number for trial in after] == [trial.number for trial in resumed.evidence.trials] == [1, 2]


@pytest.mark.parametrize(("spent", "left"), [(0, 1000), (300, 700), (990, 200)])
def test_kept_trials_count_against_the_budget_but_leave_a_fifth(spent, left):
    assert clock_after(Clock(1000), [Ended(None, None, None, spent)]).left == pytest.approx(left, abs=5)


class LosingItsCluster(InlineRunner):
    def submit(self, task, threads=1):
        if task.func not in (fit_fold, fit_folds):
            return super().submit(task, threads)
        future = Future()
        future.set_exception(Unavailable("cluster_unavailable", "The cluster is away."))
        return future


@pytest.mark.parametrize("algorithm", ["auto", "logistic_regression"])
def test_an_outage_ends_the_attempt_and_fails_no_trial(algorithm):
    trials = []
    monitor = Monitor(on_trial=lambda trial, state: trials.append(trial))

    with pytest.raises(Unavailable):
        learn(mixed("left"), algorithm, features=FEATURES, runner=LosingItsCluster(), monitor=monitor)

    assert trials == []
