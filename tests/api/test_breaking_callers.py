"""Moving traffic never changes what a request means."""

import pytest

from tests.support.api import ok, refused

pytestmark = pytest.mark.sqlite_only

RECIPE = {"target": "y", "model": "m", "algorithm": "linear_regression", "cv": {"folds": 2}}


def table(date="{day}/{month}/2026", mark="."):
    """`y` is 100 times the price, plus the days since the year began."""
    starts = {1: 0, 2: 31, 3: 59, 4: 90}
    return [
        {
            "sold": date.format(day=f"{day:02}", month=f"{month:02}"),
            "price": f"{(price := day * month % 7 + 0.5)}".replace(".", mark),
            "y": int(100 * price) + start + day,
        }
        for month, start in starts.items()
        for day in range(1, 29)
    ]


@pytest.mark.parametrize(
    ("rows", "change", "said"),
    [
        (table(), {"features": ["price", "sold"]}, "another order"),
        (table("{month}/{day}/2026"), {}, "'sold' with the month first, not the day first"),
        (table(mark=","), {}, "'price' with a decimal comma, not a decimal point"),
    ],
)
def test_no_way_of_moving_traffic_reaches_a_version_that_would_misread_requests(api, rows, change, said):
    api.train(api.upload(table()), **RECIPE)
    api.train(api.upload(rows), **RECIPE | change)

    for reply in (
        api.put("/models/m/aliases/production", json={"version": 2}),
        api.post("/models/m/promote", json={"version": 2}),
        api.put("/models/m/traffic", json={"canary": {"version": 2, "share": 0.5}}),
    ):
        assert said in refused(reply, 409, "breaks_callers")["detail"]

    ok(api.put("/models/m/aliases/production", json={"version": 2, "force": True}))
    refused(api.post("/models/m/rollback"), 409, "breaks_callers")


def test_features_in_another_order_are_refused_before_a_job_that_would_promote_them(api):
    api.train(dataset := api.upload(table()), **RECIPE)

    reply = api.post("/train", json=RECIPE | {"dataset": dataset, "features": ["price", "sold"], "promote": True})

    refused(reply, 409, "breaks_callers")


def test_a_version_retrained_on_the_log_reads_dates_and_numbers_as_production_did(api):
    rows, asked = table(mark=","), [{"sold": "04/03/2026", "price": "2,5"}]
    api.train(api.upload(rows), **RECIPE)
    ok(api.put("/models/m/monitoring", json={"log": True, "id_column": "sold"}))
    api.predict(rows)
    ok(api.post("/feedback", json={"model": "m", "rows": rows}))
    logged = ok(api.post("/models/m/log/dataset"), 201)["id"]

    assert api.run("/models/m/retrain", dataset=logged, promote=True)["result"]["promoted"]

    assert api.predict(asked)["predictions"] == pytest.approx([250 + 59 + 4], abs=0.1)
