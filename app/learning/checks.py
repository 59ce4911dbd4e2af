"""Refuses what can be known to be wrong from a recipe and a dataset's summary, before any work is queued."""

import math
from collections.abc import Iterable, Mapping, Sequence

from app.errors import Invalid, unknown_column
from app.inference.tasks import TaskName
from app.learning.candidates import Candidate
from app.learning.catalogue import AUTO
from app.learning.metrics import metric_named
from app.learning.options import Encode
from app.learning.recipe import Recipe, TuneRecipe
from app.learning.spaces import corners, space_of
from app.learning.targets import task_name
from app.limits import MB, Limits
from app.tables.columns import ColumnType
from app.tables.summary import ColumnSummary

MOST_LEFT_OUT = 2000
# A fit holds its matrix, the library's copy, and about as much again while it works.
MATRIX_COPIES = 3


def check_recipe(recipe: Recipe, columns: Sequence[ColumnSummary], rows: int, limits: Limits) -> None:
    by_name = {column.name: column for column in columns}
    _check_columns(recipe, by_name)
    task = task_name(recipe, by_name[recipe.target], rows, limits)
    metric_named(recipe.metric, task)
    training_rows = round((rows - by_name[recipe.target].missing) * (1 - recipe.split.test_size * (not recipe.refit)))
    _check_validation(recipe, training_rows)
    features = [by_name[name] for name in feature_names(recipe, by_name) if name not in recipe.ignore]
    for candidate in _candidates(recipe, task, limits):
        _check_types(by_name, candidate.preprocessing.log or (), "log", ColumnType.NUMBER)
        _check_size(candidate, features, training_rows, limits)


def feature_names(recipe: Recipe, names: Iterable[str]) -> list[str]:
    """Ignored columns are still among these, since an ignored id must still group the split."""
    if recipe.features:
        return [name for name in dict.fromkeys(recipe.features) if name not in recipe.ignore]
    return [name for name in names if name not in _never_features(recipe)]


def _never_features(recipe: Recipe) -> dict[str | None, str]:
    split = recipe.split
    return {
        recipe.preprocessing.sample_weight: "sample_weight",
        split.column: "split.column",
        split.group: "split.group",
        recipe.target: "target",
    }


def _check_columns(recipe: Recipe, columns: Mapping[str, ColumnSummary]) -> None:
    roles, split = _never_features(recipe), recipe.split
    for name in (*roles, split.time, *(recipe.features or ()), *recipe.ignore):
        if name is not None and name not in columns:
            raise unknown_column(name, columns)
    for name in recipe.features or ():
        if name in roles:
            raise Invalid("bad_features", f"{name!r} is the `{roles[name]}`, so it cannot be among the `features`.")
    if recipe.target in (split.group, split.time, split.column):
        raise Invalid("bad_split", f"The target {recipe.target!r} cannot also decide the split.")
    if not set(feature_names(recipe, columns)) - set(recipe.ignore):
        raise Invalid("no_features", "No column is left to learn from.")
    _check_types(columns, [split.time], "split.time", ColumnType.DATETIME, ColumnType.NUMBER)
    _check_types(columns, [recipe.preprocessing.sample_weight], "sample_weight", ColumnType.NUMBER)


def _check_types(columns: Mapping[str, ColumnSummary], names: Iterable[str | None], option: str, *types: str) -> None:
    for name in filter(None, names):
        if name not in columns:
            raise unknown_column(name, columns)
        if columns[name].type not in types:
            message = f"`{option}` needs a {' or '.join(types)} column, but {name!r} is of type {columns[name].type}."
            raise Invalid("wrong_column_type", message)


def _check_validation(recipe: Recipe, rows: int) -> None:
    method = recipe.cv.method
    if method == "none" and (isinstance(recipe, TuneRecipe) or recipe.algorithm == AUTO):
        raise Invalid("bad_validation", "Choosing among candidates needs validation: `cv.method` cannot be `none`.")
    if recipe.split.time and method not in ("kfold", "holdout", "none"):
        raise Invalid(
            "bad_validation", f"`{method}` would fit on the future. With `split.time`, use `kfold` or `holdout`."
        )
    if method == "leave_one_out" and (recipe.algorithm == AUTO or (rows > MOST_LEFT_OUT and not recipe.split.group)):
        message = f"`leave_one_out` is for a named algorithm on up to {MOST_LEFT_OUT:,} rows, or groups. Use `kfold`."
        raise Invalid("bad_validation", message)


def _candidates(recipe: Recipe, task: TaskName, limits: Limits) -> list[Candidate]:
    if recipe.algorithm == AUTO:
        if recipe.params or isinstance(recipe, TuneRecipe):
            raise Invalid(
                "auto_tunes_itself", "`auto` takes no `params` or `search`. Name an `algorithm`, or use /train."
            )
        return [Candidate.of("lightgbm", task, {}, recipe.preprocessing)]
    if recipe.interpretable or recipe.max_latency_ms:
        raise Invalid("only_for_auto", "`interpretable` and `max_latency_ms` apply to `auto` only.")
    settings = corners(space_of(recipe, task, limits)) if isinstance(recipe, TuneRecipe) else [{}]
    return [Candidate.of(recipe.algorithm, task, recipe.params | each, recipe.preprocessing) for each in settings]


def _check_size(candidate: Candidate, features: Sequence[ColumnSummary], rows: int, limits: Limits) -> None:
    most_rows = candidate.entry.max_rows
    if most_rows and rows > most_rows:
        message = (
            f"{candidate.algorithm} takes up to {most_rows:,} training rows, since its cost grows steeply, and this has "
            f"{rows:,}. Use fewer rows, `lightgbm`, or a linear model with `reduce` set to `nystroem`."
        )
        raise Invalid("too_large_to_fit", message)
    width = _matrix_width(candidate, features)
    needed_mb = 8 * MATRIX_COPIES * width * max(rows, 100) // MB
    if needed_mb > limits.max_fit_memory_mb:
        message = (
            f"{rows:,} rows of {width:,} features would take about {needed_mb:,} MB to fit. Lower `polynomial_degree` "
            f"or `encode.max_levels`, or name fewer `features`. {limits.describe('max_fit_memory_mb')}"
        )
        raise Invalid("too_large_to_fit", message)


def _matrix_width(candidate: Candidate, features: Sequence[ColumnSummary]) -> int:
    options = candidate.preprocessing
    encode = options.encode or Encode()
    terms = 0 if candidate.entry.diet.sparse else (options.text and options.text.max_terms) or 300

    def width(column: ColumnSummary) -> int:
        if column.type is ColumnType.CATEGORY:
            fits = encode.method == "onehot" or (encode.method == "mixed" and column.distinct <= encode.max_levels)
            return min(column.distinct, encode.max_levels) if fits else 1
        return {ColumnType.TEXT: 1 + terms, ColumnType.DATETIME: 10}.get(column.type, 1)

    numbers = sum(column.type is ColumnType.NUMBER for column in features)
    powers = math.comb(numbers + max(options.polynomial_degree or 1, 1), numbers) - 1 - numbers
    reduced = options.reduce.n_components if options.reduce and options.reduce.n_components else 0
    return max(sum(map(width, features)) + powers, int(reduced))
