"""`fitserve train` and `fitserve tune`."""

import json
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.remote import display
from app.cli.remote.server import Json, Server, Status, Url, fail, is_dataset

Source = Annotated[str, typer.Argument(help="A file, - for standard input, or a dataset's id.")]
Target = Annotated[list[str], typer.Option("--target", "-t", help="The column to predict. May be repeated.")]
Model = Annotated[str | None, typer.Option("--model", "-m", help="The model's name; the file's if absent.")]
Algorithm = Annotated[str, typer.Option("--algorithm", "-a", help="Such as lightgbm or logistic_regression.")]
Metric = Annotated[str | None, typer.Option(help="What to select by.")]
Ignore = Annotated[list[str] | None, typer.Option(help="A column not to learn from. May be repeated.")]
Budget = Annotated[float | None, typer.Option(help="Seconds that the job may take.")]
Promote = Annotated[bool, typer.Option("--promote", help="Send production traffic to the new version.")]
Fields = Annotated[
    list[str] | None,
    typer.Option("--set", help="Any field of the request, as in params.C=10 or split.time=date. May be repeated."),
]
Reading = Annotated[
    list[str] | None, typer.Option("--read", help="A reading option, as in sheet=2024 or decimal=,. May be repeated.")
]


def train(
    source: Source,
    target: Target,
    model: Model = None,
    algorithm: Algorithm = "auto",
    metric: Metric = None,
    ignore: Ignore = None,
    budget: Budget = None,
    promote: Promote = False,
    fields: Fields = None,
    reading: Reading = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Upload a table, train a version on it, and print its scores."""
    body = _request(target, algorithm, metric, ignore, budget, promote, fields)
    _run(Server(url), "train", source, model, body, reading, as_json)


def tune(
    source: Source,
    target: Target,
    algorithm: Algorithm,
    model: Model = None,
    strategy: Annotated[str, typer.Option(help="grid, random, halving or bayes.")] = "grid",
    space: Annotated[list[str] | None, typer.Option(help="Values to try, as in C=0.1,1,10. May be repeated.")] = None,
    trials: Annotated[int | None, typer.Option(help="The most candidates to try.")] = None,
    metric: Metric = None,
    ignore: Ignore = None,
    budget: Budget = None,
    promote: Promote = False,
    fields: Fields = None,
    reading: Reading = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Like train, but search for an algorithm's best settings."""
    body = _request(target, algorithm, metric, ignore, budget, promote, fields)
    values = {name: _choices(text) for name, text in pairs(space).items()}
    body["search"] = {"strategy": strategy, "space": values or None, "trials": trials} | body.get("search", {})
    _run(Server(url), "tune", source, model, body, reading, as_json)


def pairs(given: Sequence[str] | None) -> dict[str, str]:
    for pair in given or ():
        if "=" not in pair:
            fail(f"{pair!r} must have the form NAME=VALUE.", Status.USAGE)
    return dict(pair.split("=", 1) for pair in given or ())


def _value(text: str) -> Any:
    """JSON, or else the text itself."""
    with suppress(ValueError):
        return json.loads(text, parse_constant=str)
    return text


def _choices(text: str) -> Any:
    return _value(text) if text.startswith(("[", "{")) else [_value(part) for part in text.split(",")]


def _request(
    targets: list[str],
    algorithm: str,
    metric: str | None,
    ignore: list[str] | None,
    budget: float | None,
    promote: bool,
    fields: list[str] | None,
) -> dict[str, Any]:
    given = {"metric": metric, "ignore": ignore, "time_budget_seconds": budget, "promote": promote or None}
    target = targets if len(targets) > 1 else targets[0]
    body = {"target": target, "algorithm": algorithm} | {k: v for k, v in given.items() if v is not None}
    return with_fields(body, fields)


def with_fields(body: dict[str, Any], fields: list[str] | None) -> dict[str, Any]:
    for path, text in pairs(fields).items():
        *parents, name = path.split(".")
        place = body
        for parent in parents:
            place = place.setdefault(parent, {})
            if not isinstance(place, dict):
                fail(f"{path} cannot be set, since {parent} is not an object.", Status.USAGE)
        place[name] = _value(text)
    return body


def _run(
    server: Server,
    kind: str,
    source: str,
    model: str | None,
    body: dict[str, Any],
    reading: list[str] | None,
    as_json: bool,
) -> None:
    dataset = dataset_of(server, source, reading)
    model = model or re.sub(r"[^A-Za-z0-9_-]+", "-", dataset["name"]).strip("-_")[:64] or "model"
    job = follow(server, server.call("POST", kind, json={"dataset": dataset["id"], "model": model} | body))
    version = server.call("GET", "models", model, "versions", job["result"]["version"])
    if as_json:
        return display.as_json(version)
    display.version(version)
    display.notices(job)
    rows = source if Path(source).is_file() else "FILE"
    step = (
        ["predict", model, rows] if "production" in version["aliases"] else ["promote", model, str(version["version"])]
    )
    return display.say(f"Next: fitserve {shlex.join(step)}")


def dataset_of(server: Server, source: str, reading: list[str] | None) -> Any:
    if is_dataset(source):
        return server.call("GET", "datasets", source)
    dataset = server.upload(source, **pairs(reading))
    display.note(f"Uploaded {dataset['rows']:,} rows of {len(dataset['columns'])} columns as {dataset['id']}.")
    display.notices(dataset)
    return dataset


def follow(server: Server, job: Any) -> Any:
    """Shows the job's progress until it succeeds."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    console = Console(stderr=True)
    try:
        with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
            task = bar.add_task("", total=None)
            while job["state"] in ("queued", "running"):
                progress = job["progress"]
                message = display.plain(progress["message"])
                bar.update(task, completed=progress["done"], total=progress["total"] or None, description=message)
                job = server.call("GET", "jobs", job["id"], params={"wait": 0.5})
    except KeyboardInterrupt:
        ends = f"`fitserve jobs stop {job['id']}` keeps the best so far; `wait` and `cancel` work likewise"
        fail(f"Interrupted, but the job goes on. {ends}.", Status.INTERRUPTED)
    if job["state"] != "succeeded":
        fail(job["error"]["message"] if job["error"] else f"The job was {job['state']}.", Status.JOB_FAILED)
    return job
