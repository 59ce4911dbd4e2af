"""One fully stated way to fit: an algorithm, its parameters and its preprocessing, checked against the catalogue."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from typing import Any, Self, cast

from pydantic import ConfigDict, JsonValue, TypeAdapter, ValidationError

from app.errors import Invalid, suggestion
from app.inference.tasks import TaskName
from app.learning.catalogue import ALGORITHMS, AUTO, algorithm_named
from app.learning.catalogue.ensembles import Member
from app.learning.catalogue.entry import SCALED, Algorithm, Params
from app.learning.options import Preprocessing

PREPROCESSING = "preprocessing."
BASE = "base."
NO_OPTIONS = Preprocessing()
MOST_NESTED = 3
CONFLICT = "conflicting_parameters"
MODULES = {"crf": "pycrfsuite"}  # Of the extras that are not named after theirs.
ELSEWHERE = {
    "random_state": " Set `seed` instead.",
    "class_weight": " Set `preprocessing.class_weight` instead.",
    "n_jobs": " The service shares out the cores.",
    "probability": " Every classifier gives probabilities.",
    "estimator": " Set `base` instead.",
    "estimators": " Set `members` instead.",
}


@dataclass(frozen=True)
class Candidate:
    """`members` are the candidates that its parameters name, if it is made of other entries."""

    algorithm: str
    params: Params
    preprocessing: Preprocessing
    members: tuple[Candidate, ...] = ()

    @classmethod
    def of(
        cls,
        name: str,
        task: TaskName,
        params: Mapping[str, JsonValue],
        options: Preprocessing = NO_OPTIONS,
        depth: int = 0,
    ) -> Self:
        """Fills in the entry's defaults. `params` may also hold "preprocessing.OPTION[.SETTING]" and "base.NAME"."""
        entry = _available(name, task)
        of_base = {key: value for key, value in params.items() if entry.nests == "base" and key.startswith(BASE)}
        options = _changed(options, {key: value for key, value in params.items() if "." in key and key not in of_base})
        own = {key: value for key, value in entry.defaults.items() if key in entry.params_for(task)}
        own |= {key: _checked(entry, task, key, value) for key, value in params.items() if "." not in key}
        for message, holds in entry.conflicts(own).items():
            if holds:
                raise Invalid.at(CONFLICT, message, field="params")
        if entry.nests is None:
            return cls(name, own, _suited(_varied(entry, own), task, options))
        if of_base:
            base = cast(dict[str, Any], own["base"])
            own["base"] = base | {"params": base.get("params", {}) | {k[len(BASE) :]: v for k, v in of_base.items()}}
        return cls(name, own, options, tuple(_members(entry.nests, own[entry.nests], task, options, depth + 1)))

    @property
    def entry(self) -> Algorithm:
        """As it is under these parameters."""
        entry = ALGORITHMS[self.algorithm]
        if any(member.entry.calibrate for member in self.members):
            entry = replace(entry, calibrate=True)
        return _varied(entry, self.params)

    @property
    def takes_rows(self) -> bool:
        """Whether it makes its own features, and is not fitted on a prepared matrix."""
        return bool(self.members) or self.entry.takes_rows

    def key(self, without: str | None = None) -> str:
        params = {name: value for name, value in self.params.items() if name != without}
        return json.dumps([self.algorithm, params, self.preprocessing.shown()], sort_keys=True)


def _available(name: str, task: TaskName) -> Algorithm:
    entry = algorithm_named(name)
    if task not in entry.estimators:
        others = ", ".join(other.name for other in ALGORITHMS.values() if task in other.estimators)
        message = f"{name} cannot do {task}. Set `task`, or choose from: {others}."
        raise Invalid.at("wrong_task", message, field="algorithm")
    if entry.extra and find_spec(MODULES.get(entry.extra, entry.extra)) is None:
        message = f"{name} needs the extra `{entry.extra}`. An operator can install `fitserve[{entry.extra}]`."
        raise Invalid.at("missing_extra", message, field="algorithm")
    return entry


def _varied(entry: Algorithm, params: Params) -> Algorithm:
    changes = entry.variant(params)
    return replace(entry, **changes) if changes else entry


def _members(name: str, given: JsonValue, task: TaskName, options: Preprocessing, depth: int) -> Iterator[Candidate]:
    if depth > MOST_NESTED:
        message = f"Ensembles can be nested {MOST_NESTED} deep at most."
        raise Invalid.at("nested_too_deep", message, field=f"params.{name}")
    for number, member in enumerate(map(Member.model_validate, given if isinstance(given, list) else [given])):
        place = f"params.{name}[{number}]" if isinstance(given, list) else f"params.{name}"
        if member.algorithm == AUTO or member.preprocessing.sample_weight:
            message = f"{place} cannot be `auto`, or have a `sample_weight` of its own."
            raise Invalid.at("bad_parameter", message, field=place)
        if (entry := ALGORITHMS.get(member.algorithm)) and (entry.pool or entry.grouped):
            raise Invalid.at("bad_parameter", f"{place} cannot be {entry.name}, which must stand alone.", field=place)
        try:
            yield Candidate.of(member.algorithm, task, member.params, member.preprocessing.over(options), depth)
        except Invalid as error:
            raise Invalid.at(error.code, f"In {place}: {error}", field=place) from error


@cache
def _adapter(algorithm: str, task: TaskName, name: str) -> TypeAdapter[Any]:
    kind: Any = ALGORITHMS[algorithm].params_for(task)[name]
    return TypeAdapter(kind, config=None if kind is Member else ConfigDict(allow_inf_nan=False))


def _checked(entry: Algorithm, task: TaskName, name: str, value: JsonValue) -> JsonValue:
    allowed = entry.params_for(task)
    if name not in allowed:
        message = (
            f"{entry.name} has no parameter {name!r} for {task}.{ELSEWHERE.get(name) or suggestion(name, allowed)}"
        )
        message = f"{message} Allowed: {', '.join(allowed) or 'none'}."
        raise Invalid.at("unknown_parameter", message, field=f"params.{name}")
    adapter = _adapter(entry.name, task, name)
    try:
        checked: JsonValue = adapter.dump_python(
            adapter.validate_json(json.dumps(value), strict=name != entry.nests), mode="json"
        )
    except ValidationError as error:
        message = f"{name} cannot be {value!r}: {_reasons(error)}."
        raise Invalid.at("bad_parameter", message, field=f"params.{name}") from error
    return value if name == entry.nests else checked


def _changed(options: Preprocessing, changes: Mapping[str, JsonValue]) -> Preprocessing:
    if not changes:
        return options
    given = options.model_dump(mode="json")
    for key, value in sorted(changes.items()):
        option, _, setting = key.removeprefix(PREPROCESSING).partition(".")
        if not key.startswith(PREPROCESSING) or option not in given or option == "sample_weight":
            allowed = [PREPROCESSING + name for name in given if name != "sample_weight"]
            message = f"{key!r} cannot be varied.{suggestion(key, allowed)} Allowed: {', '.join(allowed)}."
            raise Invalid.at("unknown_parameter", message, field=key)
        step = given[option] if isinstance(given[option], dict) else {"method": given[option]} if given[option] else {}
        given[option] = step | {setting: value} if setting else value
    try:
        return Preprocessing.model_validate(given)
    except ValidationError as error:
        message = f"{dict(changes)} will not do: {_reasons(error)}."
        raise Invalid.at("bad_parameter", message, field="preprocessing") from error


def _suited(entry: Algorithm, task: TaskName, options: Preprocessing) -> Preprocessing:
    """Steps that mix columns need them complete, comparable and free of category codes, whatever the algorithm."""
    mixes = bool(options.select or options.reduce or (options.polynomial_degree or 0) > 1)
    options = options.over(SCALED if mixes and entry.diet.negatives else entry.preprocessing)
    diet, step = entry.diet, "this selection, reduction or polynomial" if mixes else entry.name
    conflicts = {
        f"{entry.name} makes its own features, so it takes no `preprocessing`.": task == "sequence" and options.shown(),
        f"`impute` cannot be `none`: {step} takes no gaps.": (
            options.impute and options.impute.method == "none" and (mixes or not diet.gaps)
        ),
        f"`encode` cannot be `native`: {step} does not split on categories.": (
            options.encode and options.encode.method == "native" and (mixes or not diet.native_categories)
        ),
        f"{entry.name} takes no `class_weight` or `sample_weight`. Set `threshold`, or use another algorithm.": (
            (options.class_weight or options.sample_weight) and not diet.weights
        ),
        f"{entry.name} counts here, so it takes no negative values: no `reduce`, and `scale` by `minmax` or `none`.": (
            not diet.negatives
            and (options.reduce or (options.scale and options.scale.method not in ("minmax", "none")))
        ),
        "`log_target` is for regression.": options.log_target and task != "regression",
        "`class_weight` is for classification.": options.class_weight and task != "classification",
        "`reduce` by `lda` is for classification.": (
            options.reduce and options.reduce.method == "lda" and task != "classification"
        ),
    }
    for message, holds in conflicts.items():
        if holds:
            raise Invalid.at("bad_preprocessing", message, field="preprocessing")
    return options


def _reasons(error: ValidationError) -> str:
    def reason(item: Any) -> str:
        named = item["type"] in ("missing", "extra_forbidden")
        return f"{item['msg']} ({item['loc'][-1]})" if named else str(item["msg"]).removeprefix("Input ")

    return "; or ".join(dict.fromkeys(map(reason, error.errors())))
