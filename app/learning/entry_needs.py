"""What some entries ask of a table beyond labelled rows: a column of groups, or rows with no label."""

from collections.abc import Mapping, Sequence

from app.errors import Invalid, unknown_column
from app.learning.candidates import Candidate
from app.learning.catalogue import ALGORITHMS
from app.learning.recipe import Recipe
from app.tables.columns import Column, ColumnType
from app.tables.summary import ColumnSummary

GROUP_TYPES = (ColumnType.CATEGORY, ColumnType.NUMBER, ColumnType.TEXT)


def wants_pool(recipe: Recipe) -> bool:
    return recipe.algorithm in ALGORITHMS and ALGORITHMS[recipe.algorithm].pool


def model_group(recipe: Recipe) -> str | None:
    """The column by which the model itself varies. It is always an input, whatever it looks like."""
    name = recipe.params.get("group")
    grouped = recipe.algorithm in ALGORITHMS and ALGORITHMS[recipe.algorithm].grouped
    return name if grouped and isinstance(name, str) else None


def as_category(column: Column) -> Column:
    if column.type is ColumnType.CATEGORY:
        return column
    numeric = column.type is ColumnType.NUMBER
    return Column(column.name, ColumnType.CATEGORY, null_words=column.null_words, numeric_keys=numeric)


def pool_rows(candidate: Candidate, target: ColumnSummary) -> int:
    """The most unlabelled rows that a fit may add."""
    return min(target.missing, int(str(candidate.params["max_unlabelled"]))) if candidate.entry.pool else 0


def check_group(recipe: Recipe, columns: Mapping[str, ColumnSummary]) -> None:
    if (name := model_group(recipe)) is None:
        return
    if name not in columns:
        raise unknown_column(name, columns)
    if name in (*recipe.targets, recipe.preprocessing.sample_weight, recipe.split.column, *recipe.ignore):
        raise Invalid("bad_group", f"{name!r} cannot be `params.group`: it is ignored, or has another role.")
    if columns[name].type not in GROUP_TYPES or columns[name].distinct < 2:
        message = f"`params.group` needs a column of names or numbers with two or more values, and {name!r} is not one."
        raise Invalid("bad_group", message)


def check_needs(candidate: Candidate, recipe: Recipe, target: ColumnSummary, features: Sequence[ColumnSummary]) -> None:
    if candidate.entry.pool and not target.missing:
        message = f"{candidate.algorithm} learns from rows with an empty {target.name!r}, and every row has a label."
        advice = "If a value such as -1 or NA marks them, empty those cells. Or add some, or train its base alone."
        raise Invalid("no_unlabelled_rows", f"{message} {advice}")
    if not candidate.entry.grouped:
        return
    group, slopes = model_group(recipe), candidate.params["slopes"]
    if candidate.params["group"] != group:
        raise Invalid(
            "bad_group", "`group` decides how the table is read, so it cannot be searched. Set it in `params`."
        )
    for name in slopes if isinstance(slopes, list) else ():
        if name == group or all(name != column.name for column in features):
            raise Invalid("bad_parameter", f"`slopes` names {name!r}, which is not a feature beside the group.")
    if slopes and candidate.preprocessing.reduce:
        raise Invalid("bad_preprocessing", "`reduce` mixes the columns, so `slopes` cannot name them.")
