from datetime import UTC, datetime, timedelta

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from app.inference.encoding import Encoding, Output, Read
from app.inference.values import Values
from app.learning.catalogue.entry import Diet, wanting
from app.learning.preprocessing.prepare import prepare
from tests.support.learning import learn, numbered, problem_of, table_of


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.integers(-(10**10), 10**10))
def test_calendar_parts_are_those_of_the_standard_library(seconds):
    moment = datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds)
    encoding = Encoding.of(1, [Output(0, part) for part in (Read.YEAR, Read.MONTH, Read.DAY, Read.WEEKDAY, Read.HOUR)])

    [parts] = encoding.transform(Values(np.array([[moment.timestamp()]])))

    assert parts.tolist() == [moment.year, moment.month, moment.day, moment.weekday(), moment.hour]


def test_arithmetic_finds_the_pair_that_matters():
    matrix = np.random.default_rng(0).normal(size=(1000, 6))
    rows = problem_of(numbered(matrix, matrix[:, 1] * matrix[:, 4] + matrix[:, 0])).train

    prepared = prepare(rows, wanting(arithmetic=1), Diet(), 0)

    assert prepared.features.names(rows.signature)[-1] == "x1 * x4"


def test_ramps_let_a_line_follow_a_curve():
    x = np.random.default_rng(0).uniform(0, 6, 1000)

    version = learn(table_of(x=x, y=np.sin(x)), "linear_regression", preprocessing={"ramps": 20})

    assert np.allclose(version.outputs(x=[1, 3, 5])[:, 0], np.sin([1, 3, 5]), atol=0.02)


def test_value_means_read_a_number_as_a_code():
    rng = np.random.default_rng(0)
    code, effects = rng.integers(100, 140, 1000), rng.normal(size=140)

    version = learn(table_of(zone=code, y=effects[code]), "ridge", preprocessing={"value_means": True})

    assert version.metrics.test["r2"] > 0.95
