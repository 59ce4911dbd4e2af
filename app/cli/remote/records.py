"""`fitserve datasets`, `jobs`, `models`, `keys` and `promote`. A group with no command lists its records."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from operator import itemgetter
from typing import Annotated, Any

import typer

from app.cli.remote import display
from app.cli.remote.scoring import File, Model
from app.cli.remote.server import Json, Server, Url
from app.cli.remote.training import Reading, follow, pairs

Id = Annotated[str, typer.Argument(metavar="ID")]
Limit = Annotated[int, typer.Option(min=1, help="The most to list.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


def _group(name: str, summary: str, *fields: str, **derived: Callable[[Any], object]) -> typer.Typer:
    group = typer.Typer(name=name, help=summary, rich_markup_mode=None)
    columns = (
        {field: itemgetter(field) for field in fields} | derived | {"created": lambda item: item["created_at"][:16]}
    )

    @group.callback(invoke_without_command=True)
    def unless_told(context: typer.Context, limit: Limit = 50, url: Url = None, as_json: Json = False) -> None:
        if context.invoked_subcommand is None:
            list_them(limit, url, as_json)

    @group.command("list", help=f"List {name}.")
    def list_them(limit: Limit = 50, url: Url = None, as_json: Json = False) -> None:
        items = Server(url).items(name, most=limit)
        if as_json:
            return display.as_json(items)
        return display.table(list(columns), [[read(item) for read in columns.values()] for item in items])

    return group


def _aliases(model: Mapping[str, Any]) -> str:
    return ", ".join(f"{alias}={number}" for alias, number in model["aliases"].items())


datasets = _group("datasets", "List, upload, show or delete datasets.", "id", "name", "rows")
jobs = _group("jobs", "List, follow, stop or cancel jobs.", "id", "kind", "model", "state")
models = _group("models", "List, show or delete models.", "name", "versions", aliases=_aliases)
keys = _group("keys", "List, create or revoke keys.", "id", "name", "scope", "expires_at", "revoked_at")


def _show_dataset(dataset: Mapping[str, Any]) -> None:
    display.say(f"{dataset['id']} ({dataset['name']}): {dataset['rows']:,} rows")
    fields = ("name", "type", "missing", "distinct", "min", "max")
    display.table(fields, [[column.get(field) for field in fields] for column in dataset["columns"]])
    display.notices(dataset)


def _show_job(job: Mapping[str, Any]) -> None:
    detail = job["error"]["message"] if job["error"] else job["progress"]["message"]
    version = f" {job['model']} version {job['result']['version']}." if job["result"] and job["model"] else ""
    display.say(f"{job['id']}: {job['state']}. {detail}{version}")
    display.notices(job)


def _print(reply: Any, show: Callable[[Any], None], as_json: bool) -> None:
    (display.as_json if as_json else show)(reply)


def _delete(server: Server, sure: bool, what: str, *path: str) -> None:
    if not sure:
        typer.confirm(f"Delete {display.plain(what)} for good?", abort=True, err=True)
    server.call("DELETE", *path)


@datasets.command()
def upload(file: File, reading: Reading = None, url: Url = None, as_json: Json = False) -> None:
    """Upload a table, and show how it was read."""
    _print(Server(url).upload(file, **pairs(reading)), _show_dataset, as_json)


@datasets.command("show")
def show_dataset(dataset: Id, url: Url = None, as_json: Json = False) -> None:
    """Show a dataset's columns."""
    _print(Server(url).call("GET", "datasets", dataset), _show_dataset, as_json)


@datasets.command("delete")
def delete_dataset(dataset: Id, yes: Yes = False, url: Url = None) -> None:
    """Delete a dataset. Its versions stay."""
    _delete(Server(url), yes, dataset, "datasets", dataset)


@jobs.command("show")
def show_job(job: Id, url: Url = None, as_json: Json = False) -> None:
    """Show a job's state."""
    _print(Server(url).call("GET", "jobs", job), _show_job, as_json)


@jobs.command()
def wait(job: Id, url: Url = None, as_json: Json = False) -> None:
    """Follow a job until it ends."""
    server = Server(url)
    _print(follow(server, server.call("GET", "jobs", job)), _show_job, as_json)


@jobs.command()
def stop(job: Id, url: Url = None, as_json: Json = False) -> None:
    """End a search now, and keep the best so far."""
    server = Server(url)
    _print(follow(server, server.call("POST", "jobs", job, "stop")), _show_job, as_json)


@jobs.command()
def cancel(job: Id, url: Url = None, as_json: Json = False) -> None:
    """End a job now, and keep nothing."""
    _print(Server(url).call("POST", "jobs", job, "cancel"), _show_job, as_json)


@models.command("show")
def show_model(
    model: Model,
    version: Annotated[str, typer.Argument(help="A number, an alias or latest.")] = "production",
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Show a version's scores."""
    _print(Server(url).call("GET", "models", model, "versions", version), display.version, as_json)


@models.command()
def versions(model: Model, limit: Limit = 50, url: Url = None, as_json: Json = False) -> None:
    """List a model's versions."""

    def row(item: Mapping[str, Any]) -> list[object]:
        scores = [item["metrics"][part].get(item["metric"]) for part in ("test", "cv", "baseline")]
        return [item["version"], item["algorithm"], item["metric"], *scores, ", ".join(item["aliases"])]

    header = ("version", "algorithm", "metric", "test", "cv", "baseline", "aliases")
    items = Server(url).items("models", model, "versions", most=limit)
    _print(items, lambda listed: display.table(header, map(row, listed)), as_json)


@models.command("delete")
def delete_model(model: Model, yes: Yes = False, url: Url = None) -> None:
    """Delete a model and all its versions."""
    _delete(Server(url), yes, f"{model} and all its versions", "models", model)


def promote(
    model: Model,
    version: Annotated[str, typer.Argument(help="A number, an alias or latest.")],
    alias: Annotated[str, typer.Option(help="The alias to move.")] = "production",
    force: Annotated[bool, typer.Option("--force", help="Even if its callers would break.")] = False,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Send a model's traffic to a version."""
    body = {"version": int(version) if version.isdecimal() else version, "force": force}
    moved = Server(url).call("PUT", "models", model, "aliases", alias, json=body)
    _print(moved, lambda _: display.say(f"{alias} of {model} is now version {moved['version']}."), as_json)


@keys.command()
def create(
    name: Annotated[str, typer.Argument(help="Who or what will use it.")],
    scope: Annotated[str, typer.Option(help="predict, read, write, admin or metrics.")] = "predict",
    only: Annotated[list[str] | None, typer.Option("--model", help="Limit it to this model. May be repeated.")] = None,
    days: Annotated[int | None, typer.Option(min=1, max=36_500, help="Days until it expires.")] = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Make a key, and print its secret this once."""
    expiry = days and (datetime.now(UTC) + timedelta(days=days)).isoformat()
    key = Server(url).call("POST", "keys", json={"name": name, "scope": scope, "models": only, "expires_at": expiry})
    _print(key, lambda _: display.say(key["key"]), as_json)


@keys.command()
def revoke(key: Id, url: Url = None) -> None:
    """Revoke a key, everywhere within a second."""
    Server(url).call("DELETE", "keys", key)
