import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

from app.learning.estimators.mixed_model import CONSTANT_SPREAD, PRIOR_SPREAD, fit_mixed_model
from app.learning.reports.version import report_of
from tests.support.api import ok
from tests.support.learning import learn, problem_of, refusal, table_of, versions

NAME = "hierarchical_linear"
BY_ID = {"params": {"group": "shop_id"}, "cv": {"method": "none"}}


def shops(groups, size, seed=0):
    """Sales are 100 + 3 price + 5 if large, with spreads of 8 and 1 between shops, and noise of 2."""
    rng = np.random.default_rng(seed)
    shop, price = np.repeat(np.arange(groups), size), rng.uniform(0, 10, groups * size).round(3)
    lines, large = rng.normal([100, 3], [8, 1], (groups, 2)), rng.random(groups * size) < 0.3
    y = lines[shop, 0] + lines[shop, 1] * price + 5 * large + rng.normal(0, 2, len(shop))
    return {"shop_id": shop, "price": price, "size": np.where(large, "large", "small"), "y": y}, lines


def report(version):
    return report_of(version.trained.card, version.bundle, version.evidence)


def test_the_posterior_is_that_of_the_textbook_formula_at_the_mode_of_the_spreads():
    rng = np.random.default_rng(0)
    groups, design = rng.integers(0, 8, 60), np.column_stack([np.ones(60), rng.normal(size=(60, 2))])
    y = design @ [0, 0.5, -0.3] + (rng.normal(0, 0.5, (8, 2))[groups] * design[:, :2]).sum(1) + rng.normal(0, 0.3, 60)
    asked = np.column_stack([np.ones(3), rng.normal(size=(3, 2))])
    rows, members = np.vstack([design, asked]), np.append(groups, [0, 5, -1])

    def covariance(point):
        factor, prior = np.array([[point[2], 0], [point[4], point[3]]]), [CONSTANT_SPREAD, point[1], point[1]]
        within = rows[:, :2] @ factor @ factor.T @ rows[:, :2].T * (members == members[:, None])
        return rows * np.square(prior) @ rows.T + within + point[0] ** 2 * np.eye(63)

    def loss(point):
        prior = np.log(np.abs(point[1:4])).sum() - (point[1:] ** 2).sum() / 2 / PRIOR_SPREAD**2
        return -multivariate_normal.logpdf(y, cov=covariance(point)[:60, :60]) - prior

    whole = covariance(minimize(loss, [0.3, 0.5, 0.5, 0.5, 0], method="Nelder-Mead", tol=1e-4).x)
    gain = np.linalg.solve(whole[:60, :60], whole[:60, 60:]).T

    posterior = fit_mixed_model(design, y, None, groups, 8, np.arange(2), correlated=True)

    np.testing.assert_allclose(posterior.mean(asked, members[60:])[:, 0], gain @ y, atol=1e-3)
    variances = posterior.variance(asked, members[60:]) + posterior.noise**2
    np.testing.assert_allclose(variances, (whole[60:, 60:] - gain @ whole[:60, 60:]).diagonal(), rtol=2e-3)


def test_the_report_recovers_the_lines_in_their_own_units_and_its_intervals_hold():
    columns, lines = shops(400, 8)

    made = report(learn(table_of(**columns), NAME, **BY_ID))

    population = {term.name: term for term in made.pooling.population}
    for name, truth in {"constant": 100, "price": 3, "size = large": 5}.items():
        low, high = population[name].interval
        assert abs(population[name].estimate - truth) < high - low < 2
    spreads = population["constant"].spread, population["price"].spread, made.pooling.noise
    assert spreads == pytest.approx((8, 1, 2), rel=0.1)
    bounds = np.array([[own.interval for own in line.coefficients[:2]] for line in made.pooling.groups])
    truths = lines[[line.value for line in made.pooling.groups]]
    assert ((bounds[..., 0] < truths) & (truths < bounds[..., 1])).mean() == pytest.approx(0.95, abs=0.03)
    assert [one.measured for one in made.coverage] == pytest.approx([0.8, 0.9, 0.95], abs=0.05)


def test_split_by_the_group_it_is_tested_on_new_groups_whose_intervals_hold_too():
    table = table_of(**shops(600, 3)[0])

    measured, whole = versions(table, algorithm=NAME, split={"group": "shop_id"}, refit=True, **BY_ID)

    assert measured.metrics.test["rmse"] == pytest.approx(np.sqrt(64 + 100 / 3 + 4), rel=0.15)
    assert report(measured).coverage[1].measured == pytest.approx(0.9, abs=0.06)
    assert len(report(whole).pooling.groups) == 600


def test_the_group_is_an_input_whatever_it_looks_like_and_does_not_group_the_split():
    columns, _ = shops(30, 5)
    lone = columns | {"shop_id": np.arange(150)}

    for table, options in ((columns, {}), (columns, {"features": ["price"]}), (lone, {})):
        problem = problem_of(table_of(**table), NAME, **BY_ID, **options)
        assert "shop_id" in problem.train.signature.names
        assert (problem.train.groups, problem.notices) == (None, ())


def test_no_group_is_lost_to_the_limit_on_categories():
    table = table_of(shop_id=np.arange(42_000) // 2, y=np.arange(42_000) // 2 + 0.1 * (np.arange(42_000) % 2))

    version = learn(table, NAME, split={"test_size": 0}, **BY_ID)

    np.testing.assert_allclose(version.outputs(shop_id=[0, 20_999])[:, 0], [0, 20_999], atol=0.2)


def test_slopes_are_those_named_or_else_those_that_differ_most_clearly():
    columns, _ = shops(100, 8)
    table = table_of(**{f"noise{n}": np.random.default_rng(n + 1).normal(size=800) for n in range(3)}, **columns)

    def varying(**params):
        pooling = report(learn(table, NAME, params={"group": "shop_id", **params}, cv={"method": "none"})).pooling
        return [term.name for term in pooling.population if term.spread]

    assert varying(max_slopes=1) == ["constant", "price"]
    assert varying(slopes=["size"]) == ["constant", "size = large"]
    assert varying(slopes=[]) == ["constant"]


def test_dropped_rows_null_groups_and_a_log_target_keep_each_row_with_its_group():
    shop = np.arange(120) % 6
    y, weight = 10.0**shop * np.random.default_rng(0).lognormal(0, 0.02, 120), np.arange(120) % 7
    table = table_of(shop_id=np.where(np.arange(120) % 11, shop, None), weight=weight, y=y)

    version = learn(table, NAME, preprocessing={"sample_weight": "weight", "log_target": True}, **BY_ID)

    np.testing.assert_allclose(version.outputs(shop_id=list(range(6)))[:, 0], 10.0 ** np.arange(6), rtol=0.03)


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({}, "conflicting_parameters"),
        ({"params": {"group": "shop"}}, "unknown_column"),
        ({"params": {"group": "y"}}, "bad_group"),
        ({"params": {"group": "shop_id"}, "ignore": ["shop_id"]}, "bad_group"),
        ({"params": {"group": "shop_id", "slopes": ["cost"]}}, "bad_parameter"),
        ({"params": {"group": "shop_id"}, "search": {"space": {"group": ["size"]}}}, "bad_group"),
    ],
)
def test_a_bad_group_is_refused(options, code):
    assert refusal(table_of(**shops(10, 4)[0]), algorithm=NAME, **options).code == code


@pytest.mark.sqlite_only
def test_served_an_unseen_or_null_group_gets_the_population_with_wider_intervals(api):
    columns, _ = shops(30, 10)
    dataset = api.upload([dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)])
    search = {"space": {"max_slopes": [0, 1]}}
    version = api.train(dataset, "y", algorithm=NAME, params={"group": "shop_id"}, search=search, cv={"folds": 2})
    rows = [{"shop_id": shop, "price": 4, "size": "small"} for shop in (7, "7", 7.0, 999, None)]

    answer = api.predict(rows, coverage=0.9)

    assert version["params"]["max_slopes"] == 1
    constant, price, _ = (
        term["estimate"] for term in ok(api.get("/models/m/versions/1/report"))["pooling"]["population"]
    )
    known, *same, unseen, null = answer["predictions"]
    assert same == [known, known]
    assert unseen == null == pytest.approx(constant + 4 * price)
    widths = np.diff(answer["intervals"])[:, 0]
    assert widths[3] == widths[4] > 3 * widths[0]
    assert api.predict(rows[:1], coverage=0.9)["intervals"] == answer["intervals"][:1]
    assert answer["notices"][0]["columns"] == ["shop_id"]
    [explained] = ok(api.post("/explain", json={"model": "m", "rows": rows[:1]}))["explanations"]
    assert explained["output"] == pytest.approx(known)
    assert ok(api.post("/evaluate", json={"model": "m", "dataset": dataset}))["metrics"]["rmse"] < 2.5
    assert "population" in api.get("/models/m/versions/1/plots/groups.svg").text


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(2, 12), st.integers(1, 6), st.sampled_from([0, 1e-9, 1, 1e9]), st.sampled_from([0, 1]))
def test_any_small_panel_gets_finite_intervals_around_its_predictions(groups, size, scale, noise):
    rng = np.random.default_rng([groups, size])
    shop = np.repeat(np.arange(groups), size + 1)[1:]
    x = rng.normal(size=len(shop))
    y = scale * (x + shop + noise * rng.standard_cauchy(len(shop)))
    y[0] += not scale
    table = table_of(shop_id=shop, x=x, twice=2 * x, of_shop=shop % 3, y=y)

    bundle = learn(table, NAME, task="regression", split={"test_size": 0}, **BY_ID).bundle

    values = bundle.signature.read_columns({name: [1, 99, None] for name in bundle.signature.names}, 3)
    (low, high), mean = bundle.predictor.bounds(values, 0.9).T, bundle.predictor.predict(values)[:, 0]
    assert np.isfinite([low, high]).all()
    assert ((low < mean) & (mean < high)).all()
