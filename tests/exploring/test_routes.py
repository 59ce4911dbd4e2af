from xml.etree import ElementTree

import pytest

from app.schemas.exploring import ExplorationOut
from tests.support.api import ok, refused

SIZE, KIND = "<script>size $\\x$</script>", "_=cmd()\x01 kind"
ROWS = [
    {"code": f"{row % 3:03}", SIZE: row % 3 * 10 + row / 100, KIND: ("<b>a", "_b", "=c")[row % 3], "cluster": row % 3}
    for row in range(30)
]


def test_cluster_labels_become_a_dataset_that_keeps_the_sources_cells(api):
    dataset = api.upload(ROWS, name="shops")
    job = api.run("/explore", dataset=dataset, method="kmeans", k={"low": 2, "high": 4}, against="cluster")
    once = {"Idempotency-Key": "once"}

    saved = ok(api.post(job["result"]["save"], headers=once), 201)

    output = ok(api.get(f"/jobs/{job['id']}/exploration"))
    assert output == ok(api.get(job["output"]))
    assert ExplorationOut.model_validate(output).model_dump(mode="json") == output
    assert (job["result"]["k"], job["result"]["by_k"][1]["adjusted_rand"]) == (3, 1)
    assert (saved["name"], saved["columns"][-1]["type"]) == ("shops kmeans", "category")
    assert ok(api.post(job["result"]["save"], headers=once), 201)["id"] == saved["id"]
    before, after = (ok(api.get(f"/datasets/{each}/rows"))["rows"] for each in (dataset, saved["id"]))
    assert [row.pop("cluster_2") for row in after] == output["per_row"]["cluster"]
    assert after == before
    ok(api.delete(f"/datasets/{dataset}"), 204)
    refused(api.post(job["result"]["save"]), 404)


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("method", "plots", "added"),
    [
        ("hierarchical", ["by_k", "map", "distances", "dendrogram"], ["cluster_2"]),
        ("pca", ["map", "explained_variance"], ["map_x", "map_y"]),
        ("outliers", ["map", "scores"], ["outlier", "outlier_score"]),
        ("association_rules", ["rules", "itemsets"], None),
    ],
)
def test_each_family_has_plots_in_which_users_text_stays_text(api, method, plots, added):
    job = api.run("/explore", dataset=api.upload(ROWS), method=method, against=added and KIND)

    assert list(job["result"]["plots"]) == plots
    for path in job["result"]["plots"].values():
        tags = {element.tag.rpartition("}")[2] for element in ElementTree.fromstring(api.get(path).content).iter()}
        assert "text" in tags
        assert not tags & {"script", "b"}
    refused(api.get(f"/jobs/{job['id']}/plots/roc.svg"), 404)
    saving = api.post(f"/jobs/{job['id']}/dataset", json={"name": "found"})
    if added:
        assert [column["name"] for column in ok(saving, 201)["columns"]] == [*ROWS[0], *added]
    else:
        refused(saving, 422, "nothing_to_save")


@pytest.mark.sqlite_only
def test_a_wrong_request_makes_no_job_and_a_waiting_job_has_nothing_to_show(api):
    body = {"dataset": api.upload(ROWS), "method": "kmeans"}

    refused(api.post("/explore", json=body | {"method": "dbscan"}), 422)
    refused(api.post("/explore", json=body | {"k": {"low": 5, "high": 2}}), 422)
    refused(api.post("/explore", json=body | {"ignore": ["Code"]}), 422, "unknown_column")
    refused(api.post("/explore", json=body | {"dataset": "ds_none"}), 404)

    assert ok(api.get("/jobs"))["items"] == []
    job = api.submit("/explore", **body)["id"]
    refused(api.get(f"/jobs/{job}/plots/map.svg"), 409, "job_not_ended")
    refused(api.post(f"/jobs/{job}/dataset"), 409, "job_not_ended")
    refused(api.post(f"/jobs/{job}/stop"), 409, "not_stoppable")
    refused(api.delete(f"/datasets/{body['dataset']}"), 409)


@pytest.mark.sqlite_only
def test_a_job_fails_when_its_time_has_passed(api):
    job = api.run("/explore", dataset=api.upload(ROWS), method="tsne", time_budget_seconds=0.001)

    assert (job["state"], job["error"]["code"]) == ("failed", "time_budget_exceeded")
