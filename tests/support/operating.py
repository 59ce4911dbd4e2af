"""Rows in which `spend` and `left` follow `visits` and `plan`, and quick versions of them."""

import numpy as np

from tests.support.api import ok

FEATURES = ["visits", "age", "plan"]
QUICK = {"algorithm": "linear_regression", "features": FEATURES, "cv": {"folds": 2}}


def shoppers(count, seed=0, shift=0.0):
    draw = np.random.default_rng(seed)
    visits, age, gold = draw.normal(shift, 1, count), draw.normal(40, 10, count), draw.random(count) < 0.4
    spend = 3 * visits + 2 * gold + draw.normal(0, 1, count)
    return [
        {
            "customer": f"c{seed}-{row}",
            "visits": round(float(visits[row]), 4),
            "age": round(float(age[row]), 2),
            "plan": "gold" if gold[row] else "basic",
            "spend": round(float(spend[row]), 4),
            "left": "yes" if spend[row] < -0.5 else "no",
        }
        for row in range(count)
    ]


def inputs(rows):
    return [{name: row[name] for name in FEATURES} for row in rows]


def train(api, dataset, target="spend", **changes):
    return api.train(dataset, target, **QUICK | changes)["version"]


def monitoring(api, **query):
    return ok(api.get("/models/m/monitoring", params=query))


def configure(api, **settings):
    return ok(api.put("/models/m/monitoring", json=settings))


def drifted(report):
    return [item["column"] for item in report["drift"] if item["drifted"]]


def codes(reply):
    return [notice["code"] for notice in reply["notices"]]
