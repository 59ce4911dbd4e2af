"""Every algorithm, by its public name."""

from dataclasses import dataclass

from pydantic import JsonValue, TypeAdapter

from app.errors import Invalid, suggestion
from app.inference.tasks import TaskName
from app.learning.catalogue import (
    bayesian,
    boosters,
    boosting,
    ensembles,
    generative,
    kernels,
    least_squares,
    linear,
    networks,
    portfolio,
    sequences,
    trees,
)
from app.learning.catalogue.entry import Algorithm
from app.learning.recipe import Range

AUTO = "auto"
FAMILIES = (
    least_squares,
    linear,
    generative,
    bayesian,
    kernels,
    trees,
    boosting,
    boosters,
    networks,
    portfolio,
    ensembles,
    sequences,
)
ALGORITHMS: dict[str, Algorithm] = {entry.name: entry for family in FAMILIES for entry in family.ENTRIES}


@dataclass(frozen=True)
class AlgorithmInfo:
    """`params` has a JSON Schema for each parameter. One left out has its value in `defaults`, or the library's."""

    name: str
    summary: str
    tasks: list[TaskName]
    params: dict[str, dict[str, JsonValue]]
    defaults: dict[str, JsonValue]
    space: dict[str, list[JsonValue] | Range]
    preprocessing: dict[str, JsonValue]
    max_rows: int | None
    extra: str | None = None


def algorithm_named(name: str) -> Algorithm:
    if name not in ALGORITHMS:
        names = [AUTO, *ALGORITHMS]
        message = f"There is no algorithm {name!r}.{suggestion(name, names)} Choose from: {', '.join(names)}."
        raise Invalid.at("unknown_algorithm", message, field="algorithm")
    return ALGORITHMS[name]


def describe() -> list[AlgorithmInfo]:
    summary = "Tries a portfolio of the others within a time budget, and blends the best."
    auto = AlgorithmInfo(AUTO, summary, ["classification", "regression"], {}, {}, {}, {}, None)
    return [auto, *map(_describe, ALGORITHMS.values())]


def _describe(entry: Algorithm) -> AlgorithmInfo:
    kinds: dict[str, list[object]] = {}
    for task in entry.estimators:
        for name, kind in entry.params_for(task).items():
            kinds.setdefault(name, []).append(kind)
    return AlgorithmInfo(
        entry.name,
        entry.summary,
        list(entry.estimators),
        {name: TypeAdapter(each[0] | each[-1]).json_schema() for name, each in kinds.items()},  # type: ignore[operator]
        entry.defaults,
        dict(entry.space),
        entry.preprocessing.shown(),
        entry.max_rows,
        entry.extra,
    )
