import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.learning.auto.blending import weigh
from app.learning.judging import Judge
from tests.support.learning import numbered, problem_of, recipe_of


def judge_of(**options):
    rng = np.random.default_rng(0)
    return Judge.of(problem_of(numbered(rng.normal(size=(2000, 1)), rng.normal(size=2000))), recipe_of(**options))


@pytest.fixture(scope="module")
def judge():
    return judge_of()


def noisy(judge, spreads):
    rng = np.random.default_rng(1)
    return [(judge.y + rng.normal(0, spread, len(judge.y)))[:, None] for spread in spreads]


def test_independent_errors_are_weighed_by_their_inverse_variance(judge):
    weights = weigh(judge, noisy(judge, [1, 2, 100]), np.zeros(3), most_cost=1)

    assert weights == pytest.approx([0.8, 0.2, 0], abs=0.05)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.floats(0.1, 1), min_size=2, max_size=8), st.floats(1, 3))
def test_the_members_cost_no_more_than_is_allowed(judge, costs, most_cost):
    weights = weigh(judge, noisy(judge, np.ones(len(costs))), np.array(costs), most_cost)

    assert np.array(costs)[weights > 0].sum() <= most_cost + 1e-9
    assert weights.sum() == pytest.approx(1)


def test_the_callers_metric_decides():
    squared, absolute = judge_of(metric="rmse"), judge_of(metric="mae")
    [steady] = noisy(squared, [1])
    erratic = (squared.y + 30 * (np.arange(len(squared.y)) % 50 == 0))[:, None]

    assert weigh(squared, [steady, erratic], np.zeros(2), 1)[0] > 0.8
    assert weigh(absolute, [steady, erratic], np.zeros(2), 1)[1] > 0.8
