import numpy as np
import pytest
from scipy import stats

from app.inference.tasks import Classification, Regression
from app.learning.metrics import METRICS, score_all
from app.learning.outcomes import Outcomes
from app.learning.reports.bootstrap import differences, intervals
from app.tables.columns import Column, ColumnType

TARGET = Column("y", ColumnType.NUMBER)


def rare_class(rng, rows):
    y = (rng.uniform(size=rows) < 0.02) * 1.0
    probability = stats.logistic.cdf(2 * rng.normal(2 * y) - 5)
    return Outcomes(Classification(TARGET, (0, 1), 1, 0.2), y, np.column_stack([1 - probability, probability]))


def heavy_tails(rng, rows):
    y = rng.normal(0, 3, rows)
    return Outcomes(Regression(TARGET), y, (y + rng.standard_t(6, rows))[:, None])


@pytest.mark.parametrize("rows", [3000, 20_000])
@pytest.mark.parametrize(
    ("draw", "names"),
    [(rare_class, ["accuracy", "f1", "roc_auc", "pr_auc", "log_loss"]), (heavy_tails, ["rmse", "mae", "r2"])],
)
def test_an_interval_is_as_wide_as_the_spread_over_fresh_samples(draw, names, rows):
    rng = np.random.default_rng(0)
    samples = [draw(rng, rows) for _ in range(80)]
    scores = [score_all(one.task, one.y, one.outputs) for one in samples]
    metrics = [METRICS[samples[0].task.name][name] for name in names]

    found = [intervals(one, metrics, score) for one, score in zip(samples[:3], scores, strict=False)]

    for name in names:
        width = np.mean([np.ptp(one[name]) for one in found])
        assert width == pytest.approx(3.92 * np.std([score[name] for score in scores]), rel=0.3), name


@pytest.mark.parametrize(
    ("rows", "bias", "verdict"), [(500, 0.1, "unclear"), (500, 0.6, "better"), (50_000, 0.3, "better")]
)
def test_a_paired_difference_has_the_interval_of_a_paired_t_test(rows, bias, verdict):
    rng = np.random.default_rng(0)
    this = heavy_tails(rng, rows)
    other = Outcomes(this.task, this.y, this.outputs + rng.normal(bias, 0.1, (rows, 1)))
    expected = stats.ttest_rel(np.abs(this.residuals), np.abs(other.residuals)).confidence_interval()

    found = differences(this, other, [METRICS["regression"]["mae"]])["mae"]

    assert found.interval == pytest.approx(expected, abs=0.1 * np.ptp(expected))
    assert found.verdict == verdict == ("better" if expected.high < 0 else "unclear")


@pytest.mark.parametrize("groups", [100, 4000])
def test_rows_of_a_group_count_once_however_many_they_are(groups):
    one, mae = heavy_tails(np.random.default_rng(0), groups), METRICS["regression"]["mae"]
    group = np.arange(groups).repeat(12)
    repeated = Outcomes(one.task, one.y[group], one.outputs[group], group)

    found = intervals(repeated, [mae], score_all(one.task, one.y, one.outputs))["mae"]

    assert np.ptp(found) == pytest.approx(3.92 * stats.sem(np.abs(one.residuals)), rel=0.2)


def test_a_single_group_has_no_interval():
    one = heavy_tails(np.random.default_rng(0), 50)
    grouped = Outcomes(one.task, one.y, one.outputs, np.zeros(50, int))

    assert intervals(grouped, [METRICS["regression"]["mae"]], {"mae": 1.0}) == {"mae": None}
