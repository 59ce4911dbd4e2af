import html
import re
import shlex

import pytest
from bs4 import BeautifulSoup

from app.web import options
from tests.support.api import ok

pytestmark = pytest.mark.sqlite_only

ROWS = [{"visits": n % 9, "plan": ("basic", "secret")[n % 2], "spend": 3 * (n % 9) + n % 2 + n / 50} for n in range(60)]


def page(reply):
    assert reply.status_code == 200, reply.text
    return BeautifulSoup(reply.text, "html.parser")


@pytest.fixture
def recipe(api):
    return {"dataset": api.upload(ROWS), "target": "spend", "algorithm": "linear_regression", "cv": {"folds": 2}}


def test_a_predict_key_tries_its_own_models_and_sees_no_training_data(api, visit, recipe):
    api.train(**recipe)
    mine, others = visit("predict", models=["m"]), visit("predict", models=["other"])
    row = {"cells": [4, "basic"]}

    form, answer = mine.get("/ui/models/m/try"), page(mine.post("/ui/models/m/versions/1/try", json=row))

    assert "visits" in page(form).text
    assert "secret" not in form.text
    assert "secret" in visit("read").get("/ui/models/m/try").text
    assert others.get("/ui/models/m/try").status_code == 403
    assert others.post("/ui/models/m/versions/1/try", json=row).status_code == 403
    by_curl = ok(api.post("/predict", content=shlex.split(answer.pre.text)[-1]))
    assert float(answer.select_one(".big").text) == pytest.approx(by_curl["predictions"][0], rel=1e-3)


def test_a_scored_file_comes_back_with_its_columns_and_the_apis_predictions(api, visit, recipe):
    api.train(**recipe)
    visitor, file = visit("write"), ("new.csv", "id,visits,plan\na,1,basic\nb,7,secret\n")

    job = visitor.post("/ui/models/m/versions/1/score-file", files={"file": file}).headers["location"]
    api.worker.run_once()

    lines = visitor.get(page(visitor.get(job)).select_one("a.primary")["href"]).text.replace('"', "").splitlines()
    expected = api.predict([{"visits": 1, "plan": "basic"}, {"visits": 7, "plan": "secret"}])["predictions"]
    assert [line.rpartition(",")[0] for line in lines] == ["id,visits,plan", "a,1,basic", "b,7,secret"]
    assert [float(line.rpartition(",")[2]) for line in lines[1:]] == pytest.approx(expected)


def test_a_refused_promotion_says_why_and_one_that_breaks_callers_can_be_forced(api, visit, recipe):
    api.train(**recipe, features=["visits"])
    api.train(**recipe)
    visitor = visit()

    refusal = visitor.post("/ui/models/m/promote", json={"version": 2})
    verdict = page(visitor.post("/ui/models/m/promote-if-better", json={"version": 2, "force": True}))

    assert (refusal.status_code, "data-force" in refusal.text) == (409, True)
    assert "Version 2 was not promoted" in verdict.text  # Twelve test rows are too few to tell.
    visitor.post("/ui/models/m/promote", json={"version": 2, "force": True})
    assert ok(api.get("/models/m"))["aliases"] == {"production": 2}


def test_a_job_with_no_worker_says_so_and_can_be_cancelled(api, visit, recipe):
    visitor = visit("write")
    assert visitor.post("/ui/train", json=recipe | {"model": "m", "promote": True}).status_code == 403
    job = visitor.post("/ui/train", json=recipe | {"model": "m", "search": {"strategy": "grid"}}).headers["location"]
    assert "No worker is running" in page(visitor.get(job)).text

    visitor.post(f"{job}/cancel")

    assert [(item["kind"], item["state"]) for item in ok(api.get("/jobs"))["items"]] == [("tune", "cancelled")]
    assert not page(visitor.get(job)).main["data-every"]


def test_the_form_offers_every_parameter_of_every_algorithm(visit):
    visitor = visit()

    for name, algorithm in options.algorithms().items():
        fields = page(visitor.get(f"/ui/params?algorithm={name}")).select("[name^='params.']")
        assert [field["name"] for field in fields] == [f"params.{param}" for param in algorithm.params]


def test_the_reference_has_every_operation_and_loads_only_our_own_files(api, stranger):
    document, reply = ok(api.get("/openapi.json")), stranger.get("/docs")

    ids = {entry["id"] for entry in page(reply).select("[id]")}
    links = set(map(html.unescape, re.findall(r'(?:href|src)="([^"]*)"', reply.text)))

    assert {item["operationId"] for path in document["paths"].values() for item in path.values()} <= ids
    assert {link[1:] for link in links if link.startswith("#")} <= ids
    for link in (link for link in links if not link.startswith("#")):
        assert re.match(r"/\w", link)
        assert stranger.get(link).status_code in (200, 303)
    assert not any(path.startswith("/ui") for path in document["paths"])
