import pytest
from bs4 import BeautifulSoup

from tests.support.api import ok

pytestmark = pytest.mark.sqlite_only

SIZE = "<u>size</u>"
ROWS = [{SIZE: row % 2 * 10 + row / 100, "kind": ("<u>a", "b")[row % 2]} for row in range(30)]


def page(reply):
    assert reply.status_code == 200, reply.text
    soup = BeautifulSoup(reply.text, "html.parser")
    assert not soup.select("u")
    return soup


def test_each_family_shows_its_findings_and_clusters_can_be_saved(api, visit):
    visitor, dataset = visit("write"), api.upload(ROWS)
    headings = {
        "association_rules": "rules in 30 baskets",
        "outliers": "0 outliers",
        "pca": "A map",
        "kmeans": "2 clusters",
    }

    for method, heading in headings.items():
        job = visitor.post("/ui/explore", json={"dataset": dataset, "method": method}).headers["location"]
        api.worker.run_once()

        shown = page(visitor.get(job))
        assert heading in shown.main.text
        assert SIZE in shown.select_one("#findings").text
        assert heading in page(visitor.get("/ui/jobs")).text
    assert visitor.get(shown.select_one("#findings img")["src"]).headers["content-type"].startswith("image/svg")
    assert visit("read").post(f"{job}/dataset", json={}).status_code == 403
    saved = visitor.post(f"{job}/dataset", json={}).headers["location"]
    assert ok(api.get(saved.removeprefix("/ui")))["columns"][-1]["name"] == "cluster"


def test_the_form_offers_every_parameter_of_every_method(api, visit):
    visitor, methods = visit(), ok(api.get("/explore/methods"))["items"]

    offered = page(visitor.get(f"/ui/datasets/{api.upload(ROWS)}")).select(
        "[action='/ui/explore'] [name=method] option"
    )

    assert [option.text for option in offered] == [method["name"] for method in methods]
    for method in methods:
        fields = page(visitor.get(f"/ui/explore/params?method={method['name']}")).select("[name^='params.']")
        assert [field["name"] for field in fields] == [f"params.{name}" for name in method["params"]]
