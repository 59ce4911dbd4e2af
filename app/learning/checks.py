"""Refuses what can be known to be wrong from a recipe and a dataset's summary, before any work is queued."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from app.errors import Invalid, unknown_column
from app.inference.encoder import require_extra
from app.inference.tasks import Classification, TaskName
from app.learning.candidates import Candidate
from app.learning.catalogue import AUTO
from app.learning.entry_needs import check_group, check_needs, model_group, pool_rows, wants_pool
from app.learning.metrics import metric_named
from app.learning.options import names_embedding
from app.learning.preprocessing.targets import class_position
from app.learning.recipe import Recipe, TuneRecipe
from app.learning.sizing import check_size
from app.learning.spaces import candidates_of, corners, draws, space_of
from app.learning.targets import TAGGERS, task_name
from app.limits import Limits
from app.tables.columns import Column, ColumnType
from app.tables.summary import LONGEST_LABEL, ColumnSummary

MOST_LEFT_OUT = 2000
CHECKED_DRAWS = 100
TRAIN, TEST, VALIDATION = range(3)
PARTS = {
    **dict.fromkeys(("train", "training", "false", "no", "0"), TRAIN),
    **dict.fromkeys(("test", "true", "yes", "1"), TEST),
    **dict.fromkeys(("validation", "valid", "val"), VALIDATION),
}
COUNTING_LOSSES = ("poisson", "Poisson", "tweedie", "gamma")


def check_recipe(recipe: Recipe, columns: Sequence[ColumnSummary], rows: int, limits: Limits) -> None:
    by_name = {column.name: column for column in columns}
    check_group(recipe, by_name)
    _check_columns(recipe, by_name)
    _check_targets(recipe)
    if isinstance(recipe.target, str):
        return _check_target(recipe, by_name, rows, limits)
    for name in recipe.target:
        try:
            _check_target(recipe.of_target(name), by_name, rows, limits)
        except Invalid as error:
            raise Invalid(error.code, f"For {name!r}: {error}", error.faults) from error
    return None


def _check_targets(recipe: Recipe) -> None:
    listed = recipe.target if isinstance(recipe.target, list) else []
    for name in recipe.per_target.keys() - set(listed):
        raise Invalid("unknown_target", f"`per_target` names {name!r}, which is not in a list given as `target`.")
    if len(set(listed)) < len(listed):
        raise Invalid("bad_target", f"`target` names {max(listed, key=listed.count)!r} twice.")
    if listed and (recipe.algorithm in TAGGERS or wants_pool(recipe)):
        raise Invalid("unsupported_task", f"{recipe.algorithm} takes one `target`, not a list.")


def _check_target(recipe: Recipe, by_name: Mapping[str, ColumnSummary], rows: int, limits: Limits) -> None:
    target = by_name[recipe.targets[0]]
    task = task_name(recipe, target, rows, limits)
    metric_named(recipe.metric, task)
    labelled = rows - target.missing
    training_rows = round(labelled * (1 - recipe.split.test_size * (not recipe.refit)))
    _check_validation(recipe, training_rows)
    _check_split(recipe, by_name, labelled)
    if recipe.metric == "mape" and 0 in (target.min, target.max):
        raise Invalid("undefined_metric", f"`mape` divides by the target, and {target.name!r} has zeros. Use `mae`.")
    if recipe.positive_label is not None:
        _check_labels([recipe.positive_label], target, "positive_label")
    features = [by_name[name] for name in feature_names(recipe, by_name)]
    _check_embedding(recipe, features)
    for candidate in _candidates(recipe, task, limits):
        check_needs(candidate, recipe, target, features)
        fitted_rows = training_rows + pool_rows(candidate, target)
        check_size(candidate, features, fitted_rows, 1 if task == "regression" else target.distinct, limits)
        for leaf in _leaves(candidate):
            _check_types(by_name, leaf.preprocessing.log or (), "log", ColumnType.NUMBER)
            _check_signs(leaf, target, features)
            if isinstance(leaf.preprocessing.class_weight, dict):
                _check_labels(leaf.preprocessing.class_weight, target, "class_weight")


def feature_names(recipe: Recipe, names: Iterable[str]) -> list[str]:
    """Before any is found to mislead."""
    asked = [*(recipe.features or free_names(recipe, names)), *filter(None, [model_group(recipe)])]
    return [name for name in dict.fromkeys(asked) if name not in recipe.ignore]


def free_names(recipe: Recipe, names: Iterable[str]) -> list[str]:
    """The columns that have no other role."""
    roles = _never_features(recipe)
    return [name for name in names if name not in roles]


def _never_features(recipe: Recipe) -> dict[str | None, str]:
    split = recipe.split
    return {
        recipe.preprocessing.sample_weight: "sample_weight",
        split.column: "split.column",
        split.group: "split.group",
        **dict.fromkeys(recipe.targets, "target"),
    }


def _check_columns(recipe: Recipe, columns: Mapping[str, ColumnSummary]) -> None:
    roles, split = _never_features(recipe), recipe.split
    for name in (*roles, split.time, *(recipe.features or ()), *recipe.ignore):
        if name is not None and name not in columns:
            raise unknown_column(name, columns)
    for name in recipe.features or ():
        if name in roles and name != model_group(recipe):
            raise Invalid("bad_features", f"{name!r} is the `{roles[name]}`, so it cannot be among the `features`.")
    for name in {split.group, split.time, split.column}.intersection(recipe.targets):
        raise Invalid("bad_split", f"The target {name!r} cannot also decide the split.")
    if not feature_names(recipe, columns):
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


def _check_embedding(recipe: Recipe, features: Sequence[ColumnSummary]) -> None:
    if names_embedding(recipe.model_dump(mode="json")):
        require_extra()
        if not any(column.type is ColumnType.TEXT for column in features):
            message = "`embedding` needs a feature of type text, and there is none. Upload again, with `types` set."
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


def _check_split(recipe: Recipe, columns: Mapping[str, ColumnSummary], labelled: int) -> None:
    """Faults that may lie in unlabelled rows alone, which are left out, are for the job to find."""
    split, unlabelled = recipe.split, columns[recipe.targets[0]].missing
    weight = recipe.preprocessing.sample_weight
    for option, name in (("split.time", split.time), ("split.column", split.column), ("sample_weight", weight)):
        if name and columns[name].missing > unlabelled:
            raise Invalid("missing_value", f"`{option}` needs a value in every labelled row, but {name!r} has gaps.")
    if weight and not unlabelled and (_is_negative(columns[weight]) or columns[weight].max == 0):
        raise Invalid("bad_weights", f"The weights in {weight!r} must be zero or more, and not all zero.")
    if split.column and not unlabelled:
        _check_marks(columns[split.column])
    if split.time and split.gap and split.test_size:
        _check_gap(split.gap, columns[split.time])
    units = [labelled]
    units += [columns[name].distinct + columns[name].missing for name in (split.group, split.time) if name]
    least = 1 + (split.test_size > 0 and not split.column) + (recipe.cv.method != "none")
    if min(units) < least or labelled < 2 + (split.test_size > 0):
        message = "There are too few rows, groups or times to split. Add some, or set `split.test_size` to 0."
        raise Invalid("too_few_rows", message)


def _check_gap(gap: float, column: ColumnSummary) -> None:
    ends = [str(end).removesuffix("Z") for end in (column.min, column.max)]
    if column.type is ColumnType.DATETIME:
        span = float(np.diff(np.array(ends, "datetime64[us]"))[0] / np.timedelta64(1, "D"))
    else:
        span = float(ends[1]) - float(ends[0])
    if gap >= span:
        message = f"A `gap` of {gap:g} leaves no rows to train on: {column.name!r} spans only {span:g}."
        raise Invalid("bad_split", message)


def _check_marks(column: ColumnSummary) -> None:
    marks = [str(mark).lower() for mark in [one.value for one in column.top or ()] or (column.min, column.max)]
    if odd := [mark for mark in marks if mark not in PARTS]:
        message = f"{column.name!r} must mark each row `train`, `validation` or `test`, but it has {odd[0]}."
        raise Invalid("bad_split", message)
    if not any(PARTS[mark] == TRAIN for mark in marks):
        raise Invalid("bad_split", f"{column.name!r} marks no row `train`.")


def _check_labels(labels: Iterable[object], target: ColumnSummary, option: str) -> None:
    """Where the summary lists every class."""
    classes = [one.value for one in target.top or ()] or [end for end in (target.min, target.max) if end is not None]
    if len(classes) == target.distinct and all(len(str(label)) < LONGEST_LABEL for label in classes):
        task = Classification(Column(target.name, target.type), tuple(classes))
        for label in labels:
            if str(label).lower() not in (str(known).lower() for known in classes):
                class_position(task, label, option)


def _check_signs(candidate: Candidate, target: ColumnSummary, features: Sequence[ColumnSummary]) -> None:
    options = candidate.preprocessing
    counts = any(name in COUNTING_LOSSES for name in (candidate.algorithm, *candidate.params.values()))
    if _is_negative(target) and (options.log_target or counts):
        asker = "`log_target`" if options.log_target else "A Poisson loss"
        raise Invalid(
            "negative_target", f"{asker} needs a target with no negative values, and {target.name!r} has some."
        )
    if counts and options.log_target:
        raise Invalid("bad_preprocessing", "A Poisson loss already works on the log scale. Leave `log_target` out.")
    if not candidate.entry.diet.negatives and options.scale and options.scale.method == "none":
        for column in filter(_is_negative, features):
            message = f"{candidate.algorithm} counts here, but {column.name!r} has negative values. Scale by `minmax`."
            raise Invalid("bad_preprocessing", message)


def _is_negative(column: ColumnSummary) -> bool:
    return isinstance(column.min, int | float) and column.min < 0


def _leaves(candidate: Candidate) -> Iterator[Candidate]:
    yield from (leaf for member in candidate.members for leaf in _leaves(member)) if candidate.members else [candidate]


def _candidates(recipe: Recipe, task: TaskName, limits: Limits) -> list[Candidate]:
    if recipe.algorithm == AUTO:
        if recipe.params or isinstance(recipe, TuneRecipe):
            raise Invalid(
                "auto_tunes_itself", "`auto` takes no `params` or `search`. Name an `algorithm`, or use /train."
            )
        return [Candidate.of("lightgbm", task, {}, recipe.preprocessing)]
    if recipe.interpretable or recipe.max_latency_ms:
        raise Invalid("only_for_auto", "`interpretable` and `max_latency_ms` apply to `auto` only.")
    if not isinstance(recipe, TuneRecipe):
        return [Candidate.of(recipe.algorithm, task, recipe.params, recipe.preprocessing)]
    space = space_of(recipe, task, limits)
    settings = corners(space) + draws(space, CHECKED_DRAWS, recipe.seed)
    pairs = candidates_of(recipe, task, settings)
    # With no setting that will do, this raises the reason.
    return [pair[1] for pair in pairs] or [
        Candidate.of(recipe.algorithm, task, recipe.params | settings[0], recipe.preprocessing)
    ]
