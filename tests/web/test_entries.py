import pytest
from bs4 import BeautifulSoup

pytestmark = pytest.mark.sqlite_only

ROWS = [{"<b>x": n % 7, "shop": f"s{n % 5}", "y": n % 7 + n % 5 + n / 99, "big": n % 7 > 3} for n in range(60)]
QUICK = {"features": ["<b>x"], "cv": {"folds": 2}}


def table(visitor, name):
    page = BeautifulSoup(visitor.get("/ui/models/m/versions/1/report").text, "html.parser")
    return [[cell.text for cell in row("th") + row("td")] for row in page.find(attrs={"aria-label": name})("tr")]


def test_a_hierarchical_version_shows_the_populations_line(api, visit):
    api.train(api.upload(ROWS), "y", algorithm="hierarchical_linear", params={"group": "shop"}, **QUICK)

    _, constant, slope = table(visit(), "The population's line")

    assert (constant[0], slope[0]) == ("constant", "<b>x")
    assert float(slope[1]) == pytest.approx(1, abs=0.1)


def test_a_self_trained_version_is_shown_beside_its_base(api, visit):
    rows = [row | {"<b>x": row["y"], "big": row["big"] if at % 2 else None} for at, row in enumerate(ROWS)]
    version = api.train(api.upload(rows), "big", algorithm="self_training", params={"max_iter": 1}, **QUICK)

    heads, first, *_ = table(visit(), "Self-training")

    assert heads[1] == "logistic_regression alone"
    assert first[3] == version["self_training"]["verdict"]
