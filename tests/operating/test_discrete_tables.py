"""Where few rows are possible, new ones equal training rows by chance."""

import numpy as np
import pytest

from tests.support.api import ok

pytestmark = pytest.mark.sqlite_only


def answers(count, seed, questions):
    """The label follows the first answer, but for one row in ten."""
    draw = np.random.default_rng(seed)
    picks, slips = draw.choice(["p", "q"], (count, questions)), draw.random(count) < 0.1
    return [
        {f"q{at}": str(pick) for at, pick in enumerate(row)} | {"y": "yes" if (row[0] == "p") != slip else "no"}
        for row, slip in zip(picks, slips, strict=True)
    ]


def train(api, dataset, algorithm):
    api.train(dataset, "y", algorithm=algorithm, cv={"method": "none"})


def promote(api, version, **body):
    return ok(api.post("/models/m/promote", json={"version": version, **body}))


@pytest.mark.parametrize("questions", [3, 9, 12])
def test_a_version_that_knows_nothing_does_not_win_on_the_rows_with_surprising_labels(api, questions):
    dataset = api.upload(answers(2000, 0, questions))
    train(api, dataset, "logistic_regression")
    train(api, dataset, "baseline")

    reply = promote(api, 2, dataset=api.upload(answers(3000, 1, questions)))

    assert reply["comparison"]["verdict"] == "worse"
    assert reply["comparison"]["other"] == pytest.approx(-0.1 * np.log(0.1) - 0.9 * np.log(0.9), abs=0.12)


def test_the_better_version_wins_on_its_test_rows_though_each_equals_a_training_row(api):
    dataset = api.upload(answers(1000, 0, 3))
    train(api, dataset, "baseline")
    train(api, dataset, "logistic_regression")

    reply = promote(api, 2)

    assert (reply["promoted"], reply["rows"], reply["fitted_rows"]) == (True, 200, 800)


def test_an_evaluation_does_not_pass_the_surprising_rows_off_as_the_new_ones(api):
    train(api, api.upload(answers(1000, 0, 6)), "logistic_regression")

    reply = ok(api.post("/evaluate", json={"model": "m", "rows": answers(1000, 1, 6)}))

    assert 900 < reply["fitted_rows"] < 1000
    assert reply["new_rows"] is None


def test_an_update_is_scored_on_all_its_new_rows(api):
    train(api, api.upload(answers(1000, 0, 6)), "naive_bayes")

    job = api.run("/models/m/update", dataset=api.upload(answers(1000, 1, 6)))

    version = ok(api.get(f"/models/m/versions/{job['result']['version']}"))
    assert version["rows"]["test"] == 200
    assert version["metrics"]["test"]["accuracy"] == pytest.approx(0.9, abs=0.06)
