"""Refuses what can be known to be wrong from a plan and a dataset's summary, before any work is queued."""

import math
from collections.abc import Mapping, Sequence

from app.errors import Invalid, unknown_column
from app.inference.encoder import require_extra
from app.learning.exploring.methods import METHODS, Method, params_of
from app.learning.exploring.plan import Plan
from app.limits import MB, Limits
from app.tables.columns import ColumnType
from app.tables.summary import ColumnSummary

FEWEST_ROWS = 4
# A job holds the table's cells, its typed values, and a copy of those while it screens them.
TABLE_COPIES = 3
# The steps that need no target and leave no row out, with the methods that each may have.
STEPS = {
    "impute": ("median", "mean", "most_frequent", "constant"),
    "scale": None,
    "encode": ("onehot", "ordinal"),
    "text": None,
    "log": None,
    "outliers": ("clip",),
    "reduce": ("pca", "svd"),
}


def check_plan(plan: Plan, columns: Sequence[ColumnSummary], rows: int, limits: Limits) -> None:
    method, params, by_name = METHODS[plan.method], params_of(plan), {column.name: column for column in columns}
    basket = getattr(params, "basket", None)
    for name in (plan.against, basket, *(plan.features or ()), *plan.ignore, *(plan.preprocessing.log or ())):
        if name is not None and name not in by_name:
            raise unknown_column(name, by_name)
    if rows < FEWEST_ROWS:
        raise Invalid("too_few_rows", f"Exploring needs at least {FEWEST_ROWS} rows, and the dataset has {rows}.")
    features = [by_name[name] for name in plan.feature_names(list(by_name)) if name != basket]
    if not any(_values(column) > 1 for column in features if method.takes(column.type)):
        raise no_features()
    _check_size(plan, method, rows, len(features), limits)
    _check_counts(plan, method, min(rows, plan.sample_rows or method.sample_rows), features)
    _check_preprocessing(plan, method, by_name)
    if plan.embeds:
        _check_embedding(features)
    if plan.against is not None:
        _check_against(plan, method, by_name[plan.against], limits)


def no_features() -> Invalid:
    message = "No column that tells rows apart is left to explore. Ids are left out, unless `features` names them."
    return Invalid("no_features", message)


def _values(column: ColumnSummary) -> int:
    return column.distinct + (column.missing > 0)


def _check_size(plan: Plan, method: Method, rows: int, columns: int, limits: Limits) -> None:
    if method.max_rows and min(rows, plan.sample_rows or 0) > method.max_rows:
        message = f"{plan.method} is fitted on up to {method.max_rows:,} rows, since its cost grows steeply."
        raise Invalid.at("too_large_to_fit", f"{message} Lower `sample_rows`.", field="sample_rows")
    if (needed_mb := 8 * TABLE_COPIES * rows * columns // MB) > limits.max_fit_memory_mb:
        message = f"{rows:,} rows of {columns:,} columns would take about {needed_mb:,} MB. Name fewer `features`."
        raise Invalid("too_large_to_fit", f"{message} {limits.describe('max_fit_memory_mb')}")


def _check_counts(plan: Plan, method: Method, fitted: int, features: Sequence[ColumnSummary]) -> None:
    if plan.k is not None:
        if method.family != "clusters":
            raise Invalid.at("only_for_clusters", f"`k` is for clusters, and {plan.method} makes none.", field="k")
        if plan.ks[0] > (most := min(fitted - 1, math.prod(map(_values, features)))):
            raise too_many_clusters(plan.ks[0], most)
    for name in ("n_neighbors", "perplexity"):
        if isinstance(asked := plan.params.get(name), int | float) and asked >= fitted:
            message = f"{name} must be below the number of rows that are fitted on, which is {fitted:,}."
            raise Invalid.at("bad_parameter", message, field=f"params.{name}")


def too_many_clusters(asked: int, most: int) -> Invalid:
    message = f"There are too few different rows for {asked} clusters. `k` can be {most} at most."
    return Invalid.at("too_few_rows", message, field="k")


def _check_preprocessing(plan: Plan, method: Method, columns: Mapping[str, ColumnSummary]) -> None:
    usable = set(STEPS) - ({"reduce"} if method.family == "outliers" or plan.method == "pca" else set())
    for name, step in plan.preprocessing:
        if step is None:
            continue
        if method.family == "rules" and (name != "text" or step.model_fields_set - {"stop_words"}):
            message = f"{plan.method} counts the cells as they are. Of preprocessing it takes `text.stop_words` alone."
        elif name not in usable:
            message = f"{plan.method} takes no `{name}`. It takes: {', '.join(filter(usable.__contains__, STEPS))}."
        elif (allowed := STEPS[name]) and step.method not in allowed:
            message = f"When exploring, `{name}` cannot be `{step.method}`. Choose from: {', '.join(allowed)}."
        else:
            continue
        raise Invalid.at("bad_preprocessing", message, field=f"preprocessing.{name}")
    for name in plan.preprocessing.log or ():
        if columns[name].type is not ColumnType.NUMBER:
            message = f"`log` needs a number column, but {name!r} is of type {columns[name].type}."
            raise Invalid.at("wrong_column_type", message, field="preprocessing.log")


def _check_embedding(features: Sequence[ColumnSummary]) -> None:
    require_extra()
    if not any(column.type is ColumnType.TEXT for column in features):
        message = "`embedding` needs a column of type text, and there is none. Upload again, with `types` set."
        raise Invalid.at("wrong_column_type", message, field="preprocessing.text")


def _check_against(plan: Plan, method: Method, column: ColumnSummary, limits: Limits) -> None:
    if method.family == "rules":
        message = f"{plan.method} takes no `against`: any column can be in a rule."
        raise Invalid.at("bad_against", message, field="against")
    if column.name in (plan.features or ()):
        message = f"{column.name!r} is `against`, so it cannot be among the `features`."
        raise Invalid.at("bad_features", message, field="features")
    if column.type is ColumnType.IMAGE:
        message = f"`against` needs a column of groups, but {column.name!r} has images."
        raise Invalid.at("bad_against", message, field="against")
    is_scale = column.type is ColumnType.NUMBER and method.family != "clusters"
    if not column.distinct or (column.distinct > limits.max_classes and not is_scale):
        message = f"`against` needs a column of groups, but {column.name!r} has {column.distinct:,} different values."
        raise Invalid.at("bad_against", message, field="against")
