from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import mutual_info_score

from app.inference.values import Values
from app.learning.catalogue.entry import Lesson
from app.learning.estimators.tree_network import TreeNetwork
from app.learning.reports.plots.table import REPORT_PLOTS, draw
from app.learning.reports.version import report_of
from tests.support.learning import learn, table_of

WHOLE = {"split": {"test_size": 0}, "cv": {"method": "none"}}


def chain(rows=2000):
    """Given the class, `b` follows `a` and `c` follows `b`. Only `a` says anything of the class on its own."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, rows)
    a = y ^ (rng.random(rows) < 0.3)
    b = a ^ y ^ (rng.random(rows) < 0.1)
    return {"c": b ^ (rng.random(rows) < 0.2), "a": a, "b": b, "y": y}


def test_the_tree_and_its_probabilities_are_those_of_the_counts():
    columns = chain()
    c, a, b, y = columns.values()

    version = learn(table_of(**columns), "bayesian_network", params={"alpha": 1e-9}, **WHOLE)

    report = report_of(version.trained.card, version.bundle, version.evidence)
    assert report.network.root == "a"
    assert {(edge.parent, edge.child) for edge in report.network.edges} == {("a", "b"), ("b", "c")}
    shared = sum((y == k).mean() * mutual_info_score(a[y == k], b[y == k]) for k in (0, 1))
    assert report.network.edges[0].information == pytest.approx(shared)
    version.bundle = replace(version.bundle, predictor=version.bundle.predictor.member)  # Before calibration.
    joint = np.array([((y == k) & (a == 1) & (b == 0)).mean() * c[(y == k) & (b == 0)].mean() for k in (0, 1)])
    np.testing.assert_allclose(version.outputs(a=[1], b=[0], c=[1])[0], joint / joint.sum(), rtol=1e-6)
    without_c = [((y == k) & (a == 1) & (b == 0)).sum() / ((a == 1) & (b == 0)).sum() for k in (0, 1)]
    np.testing.assert_allclose(version.outputs(a=[1], b=[0], c=[None])[0], without_c, rtol=1e-6)
    np.testing.assert_allclose(version.outputs(a=[None], b=[None], c=[None])[0], [1 - y.mean(), y.mean()])
    assert b">c  (" in draw(REPORT_PLOTS, report, "network")


def test_it_learns_a_dependence_between_numbers_that_naive_bayes_cannot():
    u, v = np.random.default_rng(0).normal(size=(2, 1000))
    table = table_of(u=u, v=v, y=u * v > 0)

    network, naive = (learn(table, name, cv={"method": "none"}) for name in ("bayesian_network", "naive_bayes"))

    assert network.metrics.test["accuracy"] > 0.85 > 0.65 > naive.metrics.test["accuracy"]


def test_a_gap_that_training_saw_is_evidence():
    y = np.arange(200) % 2
    table = table_of(x=np.where(y, None, np.random.default_rng(0).normal(size=200)), y=y)

    assert learn(table, "bayesian_network", **WHOLE).outputs(x=[None, 0.5]).argmax(axis=1).tolist() == [1, 0]


def test_a_column_with_many_values_is_no_parent_by_chance():
    columns = chain(600) | {"town": [f"t{n}" for n in np.random.default_rng(1).integers(0, 200, 600)]}

    version = learn(table_of(**columns), "bayesian_network", **WHOLE)

    edges = report_of(version.trained.card, version.bundle, version.evidence).network.edges
    assert "town" not in {edge.parent for edge in edges}


def test_rare_categories_do_not_drown_the_column_that_tells():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 600)
    tickets = {f"ticket{n}": [f"t{at}" for at in rng.integers(0, 250, 600)] for n in range(3)}

    version = learn(table_of(**tickets, sign=y ^ (rng.random(600) < 0.1), y=y), "bayesian_network")

    assert version.metrics.test["accuracy"] > 0.85
    assert version.metrics.test["log_loss"] < 0.45  # The best possible is 0.33, and a coin has 0.69.


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e9, 1e9) | st.sampled_from([0.0, 1.0, np.nan]), min_size=2, max_size=40), st.integers(2, 8))
def test_any_number_falls_in_one_whole_bin_in_order(values, bins):
    matrix = np.sort(values)[:, None]

    scorer = TreeNetwork(1.0, bins).learn(Lesson(matrix, np.arange(len(values)) % 2))

    states = scorer.states.transform(Values(matrix))[:, 0]
    assert (states == states.round()).all()
    assert (np.diff(states) >= 0).all()
    assert states.max() < scorer.sizes[0] <= bins + 1
    np.testing.assert_allclose(scorer.score(matrix).sum(axis=1), 1)
