"""`fitserve predict`, `evaluate` and `explain`."""

import json
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli.remote import display
from app.cli.remote.server import STDIN, Json, Server, Url, is_dataset, opened
from app.cli.remote.training import Reading, Source, pairs
from app.notices import headline

if TYPE_CHECKING:
    from httpx import Response

SHOWN_CONTRIBUTIONS = 10

Model = Annotated[str, typer.Argument(help="The model's name.")]
File = Annotated[str, typer.Argument(help="A file in any format of an upload, or - for standard input.")]
Version = Annotated[str | None, typer.Option("--version", "-v", help="A number, an alias or latest; else production.")]
Target = Annotated[str | None, typer.Option("--target", "-t", help="One of the version's several targets.")]


def predict(
    model: Model,
    file: File = STDIN,
    version: Version = None,
    id_column: Annotated[str | None, typer.Option(help="A column to copy into the output.")] = None,
    coverage: Annotated[float | None, typer.Option(help="Add intervals or label sets, as in 0.9.")] = None,
    threshold: Annotated[float | None, typer.Option(help="With two classes, replaces the version's.")] = None,
    reading: Reading = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Write a file's predictions to standard output, as CSV."""
    query = {"model": model, "version": version, "id_column": id_column, "coverage": coverage, "threshold": threshold}
    reply = _send(Server(url), "predict", file, query | pairs(reading), "application/json" if as_json else "text/csv")
    sys.stdout.buffer.write(reply.content + b"\n" * as_json)
    display.notices({"notices": json.loads(reply.headers.get("fitserve-notices", "[]"))})


def evaluate(
    model: Model,
    source: Source = STDIN,
    version: Version = None,
    slices: Annotated[list[str] | None, typer.Option("--slice", help="Also score by this column's values.")] = None,
    against: Annotated[str | None, typer.Option(help="A version, or a column of scores, to compare with.")] = None,
    target: Target = None,
    reading: Reading = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Score a version on labelled rows."""
    server, asked = Server(url), {"model": model, "version": version, "slices": slices or [], "against": against}
    asked["target"] = target
    if is_dataset(source):
        result = server.call("POST", "evaluate", json=asked | {"dataset": source})
    else:
        result = _send(server, "evaluate", source, asked | pairs(reading)).json()
    if as_json:
        return display.as_json(result)
    display.say(f"{model} version {result['version']} on {result['rows']:,} rows")
    _scores(result, "")
    for name, own in (result["targets"] or {}).items():
        _scores(own, name)
    return display.notices(result)


def _scores(result: dict[str, Any], title: str) -> None:
    display.say()
    metric, new_rows = result["metric"], (result["new_rows"] or {}).get("metrics", {})
    display.scores(metric, {"all rows": result["metrics"], "new rows": new_rows, "baseline": result["baseline"]}, title)
    for part in result["slices"]:
        display.say()
        groups = [[group["value"], group["rows"], group["metrics"][metric]] for group in part["groups"]]
        display.table([part["column"], "rows", metric], groups)
    if other := result["against"]:
        display.say()
        shown = [name for name in headline(other["metrics"], metric) if name in other["metrics"]]
        rows = [[name, *(other["metrics"][name][field] for field in ("this", "other", "verdict"))] for name in shown]
        display.table(["", "this version", other["name"], "verdict"], rows)


def explain(
    model: Model,
    file: File = STDIN,
    version: Version = None,
    methods: Annotated[list[str] | None, typer.Option("--method", help="Such as rule. May be repeated.")] = None,
    target: Target = None,
    reading: Reading = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Say why each row of a file gets its prediction."""
    query = {"model": model, "version": version, "target": target, "methods": ",".join(methods or ["contributions"])}
    result = _send(Server(url), "explain", file, query | pairs(reading)).json()
    if as_json:
        return display.as_json(result)
    for row, (prediction, explanation) in enumerate(zip(result["predictions"], result["explanations"], strict=True)):
        display.say(
            f"Row {row}: {display.plain(prediction[target] if isinstance(prediction, dict) and target else prediction)}"
        )
        for method in methods or ["contributions"]:
            if method == "contributions":
                _contributions(explanation)
            else:
                display.say(f"{method}: {json.dumps(explanation[method], ensure_ascii=False)}")
        display.say()
    return display.notices(result)


def _contributions(explanation: dict[str, Any]) -> None:
    ranked = sorted(explanation["contributions"].items(), key=lambda pair: -abs(pair[1]))
    rest = [("(the rest)", sum(value for _, value in ranked[SHOWN_CONTRIBUTIONS:]))] * (
        len(ranked) > SHOWN_CONTRIBUTIONS
    )
    scale = explanation["scale"] + f" of {explanation.get('label')}" * (explanation["scale"] != "target")
    rows = [("(base)", explanation["base"]), *ranked[:SHOWN_CONTRIBUTIONS], *rest, ("(sum)", explanation["output"])]
    display.table(["column", scale], rows)


def _send(server: Server, route: str, source: str, query: dict[str, Any], accept: str = "application/json") -> Response:
    with opened(source) as file:
        headers = {"Content-Type": "application/octet-stream", "Accept": accept}
        return server.send("POST", route, params=query, headers=headers, content=file)
