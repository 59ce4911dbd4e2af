import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import update

from app.inference.histograms import BINS, EDGES, Histograms
from app.learning.drift import bin_labels, judge
from app.main import create_app
from app.models import Window
from app.services.sweeping import sweep
from tests.support.api import Api, ok, refused
from tests.support.customers import FEATURES, customers, unlabelled
from tests.support.learning import learn, table_of
from tests.support.operating import codes, configure, drifted, inputs, monitoring, shoppers, train
from tests.support.protocols import WAYS
from tests.support.workers import eventually


def gauges(api, name):
    samples = [item for family in text_string_to_metric_families(api.get("/metrics").text) for item in family.samples]
    return {item.labels.get("column"): item.value for item in samples if item.name == name}


def test_counts_add_up_across_processes_and_only_the_shifted_column_is_flagged(api, start_api, dataset):
    train(api, dataset)
    other = start_api()

    api.predict(shoppers(60, seed=1, shift=5))
    few = monitoring(api)
    other.predict(shoppers(190, seed=2, shift=1))

    assert (few["enough_rows"], drifted(few), codes(few)) == (False, [], ["too_few_rows"])
    assert few["drift"][0]["score"] is None
    eventually(lambda: monitoring(api)["rows"] == 250)
    report = monitoring(api)
    assert drifted(report) == ["visits"]
    assert report["prediction_drift"]["drifted"]
    assert gauges(api, "fitserve_drifted") == {"visits": 1, "age": 0, "plan": 0}
    assert gauges(other, "fitserve_drift_score") == {item["column"]: item["score"] for item in report["drift"]}


@pytest.mark.sqlite_only
def test_every_protocol_and_size_is_counted_but_explanations_are_not(api, dataset):
    train(api, dataset)
    for seed, way in enumerate(WAYS.values(), 1):
        way(api, "m", inputs(shoppers(10, seed)))
    api.predict(sorted(inputs(shoppers(20_000, seed=99)), key=lambda row: row["age"]))
    api.run("/predict/batch", model="m", dataset=dataset)
    ok(api.post("/explain", json={"model": "m", "rows": shoppers(1)}))
    refused(api.post("/predict", json={"model": "m", "rows": [{"visits": 1}]}), 422)

    report = monitoring(api)

    assert report["rows"] == 10 * len(WAYS) + 20_600
    assert (drifted(report), report["prediction_drift"]["drifted"]) == ([], False)
    assert {item["label"]: item["observed"] for item in report["drift"][2]["bins"]} == pytest.approx(
        {"basic": 0.6, "gold": 0.4}, abs=0.06
    )
    configure(api, drift=False)
    api.predict(shoppers(5))
    assert monitoring(api)["rows"] == report["rows"]


@pytest.mark.sqlite_only
def test_every_type_of_column_can_drift_alone(api):
    dataset = api.upload(customers(500))
    changes = {"age": 90, "income": None, "plan": "new", "member": True, "joined": "2031-01-01", "note": "ok"}
    for name, value in [(None, None), *changes.items()]:
        version = train(api, dataset, features=FEATURES)
        api.predict([row | {name or "other": value} for row in unlabelled(200)], version=version)

        assert drifted(monitoring(api, version=version)) == ([name] if name else [])


def test_old_hours_leave_the_window_and_are_swept(api, dataset):
    train(api, dataset)
    api.predict(shoppers(200, seed=1, shift=2))
    monitoring(api)

    def age(hours):
        with api.context.db.write() as session:
            session.execute(update(Window).values(start=Window.start - hours * 3600))

    age(30)
    assert monitoring(api)["rows"] == 0
    (hour,) = monitoring(api, hours=48)["history"]
    assert (hour["rows"], hour["drifted"]) == (200, ["visits"])
    age(90 * 24)
    sweep(api.context)
    age(-90 * 24)
    assert monitoring(api, hours=48)["rows"] == 0


@pytest.mark.sqlite_only
def test_counts_outlive_their_process(api, dataset):
    train(api, dataset)
    with Api(create_app(api.context.settings, api.context.helpers), None) as other:
        other.predict(shoppers(3))

    assert monitoring(api)["rows"] == 3


def draw_columns(random, rows):
    return {
        "normal": random.normal(size=rows),
        "sparse": np.where(random.random(rows) < 0.93, 0, random.exponential(size=rows)),
        "count": random.poisson(2, rows),
        "level": [f"l{level}" for level in random.zipf(1.4, rows) % 500],
    }


def verdicts_for(bundle, columns, rows):
    values = bundle.signature.read_columns({name: np.asarray(cells).tolist() for name, cells in columns.items()}, rows)
    sums = np.zeros(bundle.histograms.sums_shape)
    bundle.histograms.count(values.numbers, bundle.predictor.predict(values), 1.0, sums)
    return judge(bundle.histograms, sums)


@pytest.mark.parametrize(("algorithm", "trained_rows"), [("linear_regression", 80), ("extra_trees", 1500)])
def test_unshifted_rows_raise_no_alarm_whether_new_or_fitted_on(algorithm, trained_rows):
    random = np.random.default_rng(0)
    columns = draw_columns(random, trained_rows)
    table = table_of(**columns, y=0.3 * columns["normal"] + random.normal(size=trained_rows))
    params = {"n_estimators": 10, "min_samples_leaf": 1} if algorithm == "extra_trees" else {}
    bundle = learn(table, algorithm, params=params, features=list(columns), cv={"folds": 2}).bundle

    samples = [(draw_columns(random, rows), rows) for rows in [100, 300, 3000] * 10]
    for sample, rows in [*samples, *[(columns, trained_rows)] * (trained_rows >= 100)]:
        verdicts = verdicts_for(bundle, sample, rows)
        assert not verdicts.drifted.any(), verdicts.scores
        labels = bin_labels(bundle.histograms, bundle.signature.inputs, bundle.task)
        assert all(
            set(np.flatnonzero(shares)) <= set(named) for shares, named in zip(verdicts.observed, labels, strict=True)
        )


def test_the_score_of_a_shifted_normal_is_its_squared_shift():
    random = np.random.default_rng(0)
    table = table_of(x=random.normal(size=20_000), y=random.integers(30, size=20_000))
    bundle = learn(table, "lda", task="classification", cv={"method": "none"}).bundle

    verdicts = verdicts_for(bundle, {"x": random.normal(0.5, size=20_000)}, 20_000)

    assert verdicts.scores[0] == pytest.approx(0.5**2, rel=0.12)
    assert list(bin_labels(bundle.histograms, bundle.signature.inputs, bundle.task)[-1].values())[-2:] == [
        "23",
        "(other)",
    ]


@pytest.mark.parametrize("used", [0, 1, 5, 13, EDGES])
def test_values_fall_in_the_bins_that_numpy_finds(used):
    edges = np.tile(np.where(np.arange(EDGES) < used, np.arange(EDGES), np.inf), (2, 1))
    values = np.arange(-2, EDGES + 2, 0.5)[:, None]
    histograms = Histograms(edges, np.zeros(2, bool), np.empty(0), np.empty(0))

    histograms.count(values, values, 2.0, sums := np.zeros(histograms.sums_shape))

    expected = 2 * np.bincount(np.digitize(values[:, 0], edges[0]), minlength=BINS)
    assert sums[:2].tolist() == [expected.tolist()] * 2
