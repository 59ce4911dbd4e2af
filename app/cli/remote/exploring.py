"""`fitserve explore`."""

from typing import Annotated, Any

import typer

from app.cli.remote import display
from app.cli.remote.server import Json, Server, Url
from app.cli.remote.training import Fields, Reading, Source, dataset_of, follow, with_fields

SHOWN, SHOWN_WEIGHTS = 20, 5
TABLES = {
    "by_k": ("k", "inertia", "silhouette", "bic", "adjusted_rand"),
    "clusters": ("cluster", "rows", "description"),
    "components": ("explained_variance", "loadings"),
    "outliers": ("row", "id", "score", "outlier", "reasons"),
    "rules": ("antecedent", "consequent", "support", "confidence", "lift"),
}
FIGURES = ("k", "trustworthiness", "outlier_count", "rule_count")


def explore(
    source: Source,
    method: Annotated[str, typer.Argument(help="Such as kmeans, pca, outliers or association_rules.")],
    fields: Fields = None,
    save: Annotated[bool, typer.Option("--save", help="Store a dataset with each row's findings added.")] = False,
    reading: Reading = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Find clusters, a map, outliers or association rules in a table."""
    server, body = Server(url), with_fields({"method": method}, fields)
    dataset = dataset_of(server, source, reading)
    job = follow(server, server.call("POST", "explore", json={"dataset": dataset["id"]} | body))
    if as_json:
        display.as_json(server.call("GET", "jobs", job["id"], "exploration"))
    else:
        _print(job["result"])
    display.notices(job)
    display.note(f"The plots are at {server.url}/ui/jobs/{job['id']}")
    if save:
        display.note(f"Saved as {server.call('POST', 'jobs', job['id'], 'dataset')['id']}.")


def _print(found: dict[str, Any]) -> None:
    for name, header in TABLES.items():
        if items := found.get(name):
            header = tuple(field for field in header if any(item.get(field) is not None for item in items))
            display.table(header, [[_shown(item[field]) for field in header] for item in items[:SHOWN]])
            display.say()
    for name in FIGURES:
        if name in found:
            display.say(f"{name}: {display.plain(found[name])}")


def _shown(value: Any) -> object:
    if isinstance(value, dict):
        return ", ".join(f"{name} {weight:+.2f}" for name, weight in list(value.items())[:SHOWN_WEIGHTS])
    if not isinstance(value, list):
        return value
    return ", ".join(
        item if isinstance(item, str) else f"{item['column']} = {display.plain(item['value'])}" for item in value
    )
