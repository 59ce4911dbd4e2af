import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import Invalid
from app.inference.conformal import Conformal, cover, fit_conformal
from app.inference.packing import pack, unpack
from app.inference.tasks import Classification, Regression
from app.tables.columns import Column, ColumnType

VALUE = Regression(Column("y", ColumnType.NUMBER))
CLASS = Classification(Column("y", ColumnType.CATEGORY), ("a", "b", "c", "d"))


def prices(count, seed):
    """Errors grow with the prediction."""
    random = np.random.default_rng(seed)
    predicted = random.uniform(1, 100, count)
    return predicted * random.normal(1, 0.1, count), predicted[:, None]


def votes(count, seed):
    random = np.random.default_rng(seed)
    outputs = random.dirichlet(np.ones(4), count)
    return (outputs.cumsum(axis=1) < random.random((count, 1))).sum(axis=1).astype(float), outputs


@pytest.mark.parametrize("coverage", [0.8, 0.9, 0.99])
@pytest.mark.parametrize(("task", "draw"), [(VALUE, prices), (CLASS, votes)])
def test_new_rows_are_covered_as_often_as_asked(task, draw, coverage):
    conformal = unpack(pack(fit_conformal(task, *draw(20_000, 0))), Conformal)
    y, outputs = draw(20_000, 1)

    assert cover(conformal, task, outputs, coverage).hold(y).mean() == pytest.approx(coverage, abs=0.01)


def test_intervals_widen_with_the_errors_and_cover_small_and_large_alike():
    y, outputs = prices(20_000, 1)

    held = cover(fit_conformal(VALUE, *prices(20_000, 0)), VALUE, outputs, 0.9).hold(y)

    assert [held[outputs[:, 0] < 30].mean(), held[outputs[:, 0] > 70].mean()] == pytest.approx([0.9, 0.9], abs=0.02)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.floats(-1e6, 1e6), min_size=9, max_size=150), st.integers(1, 9))
def test_on_few_rows_the_half_width_is_the_textbook_order_statistic(errors, tenths):
    conformal = fit_conformal(VALUE, np.array(errors), np.zeros((len(errors), 1)))

    (low, high), rank = (
        cover(conformal, VALUE, np.array([[5.0]]), tenths / 10).bounds[0],
        -(-(len(errors) + 1) * tenths // 10),
    )

    assert (high - 5, 5 - low) == pytest.approx([sorted(map(abs, errors))[rank - 1]] * 2, abs=1e-9)


def test_a_set_always_has_the_prediction():
    task = Classification(CLASS.target, ("ok", "fraud"), positive=1, threshold=0.1)
    sure = fit_conformal(task, np.zeros(50), np.tile([0.99, 0.01], (50, 1)))

    sets = cover(sure, task, np.array([[0.95, 0.05], [0.8, 0.2], [0.3, 0.7]]), 0.9).as_json()

    assert sets == [["ok"], ["ok", "fraud"], ["fraud"]]


def test_more_coverage_than_the_rows_can_vouch_for_is_refused():
    with pytest.raises(Invalid, match=r"above 0\.95"):
        cover(fit_conformal(VALUE, *prices(19, 0)), VALUE, np.ones((1, 1)), 0.96)
