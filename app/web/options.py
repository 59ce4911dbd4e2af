"""The forms' fields, drawn from the catalogue and the request's own schema."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import BaseModel

from app.learning import catalogue
from app.learning.catalogue import AlgorithmInfo
from app.learning.exploring.methods import METHODS
from app.learning.exploring.plan import MethodName
from app.learning.metrics import METRICS
from app.learning.options import Preprocessing
from app.learning.recipe import CrossValidation, Search
from app.web.wording import cell

type Schema = Mapping[str, Any]
SIGNS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


@dataclass(frozen=True)
class Option:
    """Without `choices` it is typed, and read as JSON where it can be."""

    path: str
    name: str
    choices: list[object]
    default: str
    hint: str


@cache
def algorithms() -> dict[str, AlgorithmInfo]:
    return {algorithm.name: algorithm for algorithm in catalogue.describe()}


def metrics() -> Mapping[Any, Mapping[str, object]]:
    return METRICS


def params(algorithm: AlgorithmInfo) -> list[Option]:
    return [_option("params", name, kind, algorithm.defaults.get(name)) for name, kind in algorithm.params.items()]


@cache
def preprocessing() -> list[Option]:
    return _options("preprocessing", Preprocessing)


@cache
def cross_validation() -> list[Option]:
    return _options("cv", CrossValidation)


@cache
def search() -> list[Option]:
    return _options("search", Search)


def explore_methods() -> dict[str, list[str]]:
    families = dict.fromkeys(method.family for method in METHODS.values())
    return {family: [name for name, method in METHODS.items() if method.family == family] for family in families}


def exploring(name: MethodName) -> list[Option]:
    method = METHODS[name]
    k = Option("k", "k", [], "2 to 10", "How many clusters, or a list to choose among, such as `[3, 5, 8]`.")
    rows = Option("sample_rows", "sample_rows", [], cell(method.sample_rows), "The most rows to fit on.")
    return [k] * (method.family == "clusters") + _options("params", method.params) + [rows]


def _options(group: str, shape: type[BaseModel]) -> list[Option]:
    properties = shape.model_json_schema()["properties"]
    return [_option(group, name, schema, schema.get("default")) for name, schema in properties.items()]


def _option(group: str, name: str, schema: Schema, default: object) -> Option:
    kinds = [kind for kind in _alternatives(schema) if kind.get("type") not in (None, "null")]
    named = [choice for kind in kinds for choice in _choices(kind)]
    is_closed = all(_choices(kind) for kind in kinds)
    allowed = "" if is_closed else " or ".join(dict.fromkeys(map(_described, kinds))) + "."
    hint = schema.get("description") or allowed[:1].upper() + allowed[1:]
    return Option(f"{group}.{name}", name, list(dict.fromkeys(named)) if is_closed else [], cell(default), hint)


def _alternatives(schema: Schema) -> Iterator[Schema]:
    if "anyOf" not in schema:
        yield schema
    for part in schema.get("anyOf", ()):
        yield from _alternatives(part)


def _choices(kind: Schema) -> list[object]:
    if kind["type"] == "boolean":
        return [True, False]
    return [kind["const"]] if "const" in kind else list(kind.get("enum", ()))


def _described(kind: Schema) -> str:
    if choices := _choices(kind):
        return ", ".join(f"`{cell(choice)}`" for choice in choices)
    noun = {"integer": "a whole number", "array": "a JSON list", "object": "a JSON object", "string": "a name"}
    bounds = ", ".join(f"{sign} {cell(kind[key])}" for key, sign in SIGNS.items() if key in kind)
    return f"{noun.get(kind['type'], 'a number')} {bounds}".strip()
