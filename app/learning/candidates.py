"""One fully stated way to fit: an algorithm, its parameters and its preprocessing, checked against the catalogue."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

from pydantic import ConfigDict, JsonValue, TypeAdapter, ValidationError

from app.errors import Fault, Invalid, suggestion
from app.inference.tasks import TaskName
from app.learning.catalogue import ALGORITHMS, algorithm_named
from app.learning.catalogue.entry import SCALED, Algorithm, Params
from app.learning.options import Preprocessing

PREPROCESSING = "preprocessing."
NO_OPTIONS = Preprocessing()


@dataclass(frozen=True)
class Candidate:
    algorithm: str
    params: Params
    preprocessing: Preprocessing

    @classmethod
    def of(
        cls, name: str, task: TaskName, params: Mapping[str, JsonValue], options: Preprocessing = NO_OPTIONS
    ) -> Self:
        """Fills in the algorithm's defaults. `params` may set options too, as "preprocessing.OPTION[.SETTING]"."""
        entry = algorithm_named(name)
        if task not in entry.estimators:
            others = ", ".join(other.name for other in ALGORITHMS.values() if task in other.estimators)
            raise _refusal("wrong_task", "algorithm", f"{name} cannot do {task}. Set `task`, or choose from: {others}.")
        own = {key: _checked(entry, task, key, value) for key, value in params.items() if "." not in key}
        options = _changed(options, {key: value for key, value in params.items() if "." in key})
        defaults = {key: value for key, value in entry.defaults.items() if key in entry.params_for(task)}
        return cls(name, defaults | own, _suited(entry, task, options))

    @property
    def entry(self) -> Algorithm:
        return ALGORITHMS[self.algorithm]

    def key(self, without: str | None = None) -> str:
        params = {name: value for name, value in self.params.items() if name != without}
        return json.dumps([self.algorithm, params, self.preprocessing.shown()], sort_keys=True)


@cache
def _adapter(algorithm: str, task: TaskName, name: str) -> TypeAdapter[Any]:
    return TypeAdapter(ALGORITHMS[algorithm].params_for(task)[name], config=ConfigDict(allow_inf_nan=False))


def _checked(entry: Algorithm, task: TaskName, name: str, value: JsonValue) -> JsonValue:
    allowed = entry.params_for(task)
    if name not in allowed:
        message = f"{entry.name} has no parameter {name!r} for {task}.{suggestion(name, allowed)}"
        raise _refusal("unknown_parameter", f"params.{name}", f"{message} Allowed: {', '.join(allowed) or 'none'}.")
    adapter = _adapter(entry.name, task, name)
    try:
        checked: JsonValue = adapter.dump_python(adapter.validate_json(json.dumps(value), strict=True), mode="json")
    except ValidationError as error:
        raise _refusal("bad_parameter", f"params.{name}", f"{name} cannot be {value!r}: {_reasons(error)}.") from error
    return checked


def _changed(options: Preprocessing, changes: Mapping[str, JsonValue]) -> Preprocessing:
    if not changes:
        return options
    given = options.model_dump(mode="json")
    for key, value in sorted(changes.items()):
        option, _, setting = key.removeprefix(PREPROCESSING).partition(".")
        if not key.startswith(PREPROCESSING) or option not in given or option == "sample_weight":
            allowed = [PREPROCESSING + name for name in given if name != "sample_weight"]
            message = f"{key!r} cannot be varied.{suggestion(key, allowed)} Allowed: {', '.join(allowed)}."
            raise _refusal("unknown_parameter", key, message)
        step = given[option] if isinstance(given[option], dict) else {"method": given[option]} if given[option] else {}
        given[option] = step | {setting: value} if setting else value
    try:
        return Preprocessing.model_validate(given)
    except ValidationError as error:
        raise _refusal("bad_parameter", "preprocessing", f"{dict(changes)} will not do: {_reasons(error)}.") from error


def _suited(entry: Algorithm, task: TaskName, options: Preprocessing) -> Preprocessing:
    """Steps that mix columns need them complete, comparable and free of category codes, whatever the algorithm."""
    mixes = bool(options.select or options.reduce or (options.polynomial_degree or 0) > 1)
    options = options.over(SCALED.over(entry.preprocessing) if mixes else entry.preprocessing)
    diet, step = entry.diet, "this selection, reduction or polynomial" if mixes else entry.name
    conflicts = {
        f"`impute` cannot be `none`: {step} takes no gaps.": (
            options.impute and options.impute.method == "none" and (mixes or not diet.gaps)
        ),
        f"`encode` cannot be `native`: {step} does not split on categories.": (
            options.encode and options.encode.method == "native" and (mixes or not diet.native_categories)
        ),
        f"{entry.name} takes no `class_weight` or `sample_weight`. Set `threshold`, or use another algorithm.": (
            (options.class_weight or options.sample_weight) and not diet.weights
        ),
        "`log_target` is for regression.": options.log_target and task != "regression",
        "`class_weight` is for classification.": options.class_weight and task != "classification",
        "`reduce` by `lda` is for classification.": (
            options.reduce and options.reduce.method == "lda" and task != "classification"
        ),
    }
    for message, holds in conflicts.items():
        if holds:
            raise _refusal("bad_preprocessing", "preprocessing", message)
    return options


def _reasons(error: ValidationError) -> str:
    return "; or ".join(dict.fromkeys(item["msg"].removeprefix("Input ") for item in error.errors()))


def _refusal(code: str, field: str, message: str) -> Invalid:
    return Invalid(code, message, [Fault(message, field=field)])
