"""Training as in a notebook, on small made-up tables."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pytest

from app.errors import Invalid
from app.inference.bundle import Bundle
from app.learning.checks import check_recipe
from app.learning.problem import build_problem
from app.learning.progress import Monitor
from app.learning.recipe import Recipe, TuneRecipe
from app.learning.results import Evidence, Trained
from app.learning.runner import InlineRunner
from app.learning.training import train
from app.limits import Limits
from app.tables.options import ReadOptions
from app.tables.reading import read_table
from app.tables.summary import summarize
from tests.support.api import as_csv
from tests.support.customers import FEATURES, customers

LIMITS = Limits()
QUIET = Monitor()


def table_of(**columns):
    lists = [np.asarray(column, object).tolist() for column in columns.values()]
    return table_from([dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)])


def table_from(rows):
    return read_table(as_csv(rows).encode(), ReadOptions(), LIMITS)


def numbered(matrix, y, **more):
    return table_of(**{f"x{number}": column for number, column in enumerate(matrix.T)}, y=y, **more)


@cache
def mixed(target, count=150):
    """Every type of column, gaps, and a column with no value at all. The target is `y`."""
    rows = [row | {"spend": row["spend"] + 20} for row in customers(count)]
    return table_from([{name: row[name] for name in FEATURES} | {"blank": None, "y": row[target]} for row in rows])


def recipe_of(target="y", **options):
    return (TuneRecipe if "search" in options else Recipe)(target=target, **options)


def checked(table, limits=LIMITS, **options):
    check_recipe(recipe := recipe_of(**options), summarize(table), len(table), limits)
    return recipe


def refusal(table, **options):
    """The error that comes before any job."""
    with pytest.raises(Invalid) as caught:
        checked(table, **options)
    return caught.value


def problem_of(table, algorithm="baseline", **options):
    return build_problem(table, checked(table, algorithm=algorithm, **options), LIMITS)


@dataclass
class Version:
    trained: Trained

    def __getattr__(self, name):
        return getattr(self.trained.card, name)

    @cached_property
    def bundle(self):
        return Bundle.from_bytes(self.trained.bundle)

    @cached_property
    def evidence(self):
        return Evidence.from_bytes(self.trained.evidence)

    @property
    def told(self):
        return {notice.code: notice for notice in self.notices}

    @property
    def inputs(self):
        return [column.name for column in self.signature]

    def outputs(self, **columns):
        count = len(next(iter(columns.values())))
        return self.bundle.predictor.predict(self.bundle.signature.read_columns(columns, count))


def versions(table, monitor=QUIET, runner=None, **options):
    recipe = checked(table, **options)
    return [Version(one) for one in train(lambda: table, recipe, runner or InlineRunner(), monitor, LIMITS, "hash")]


def learn(table, algorithm, **options):
    return versions(table, algorithm=algorithm, **options)[0]
