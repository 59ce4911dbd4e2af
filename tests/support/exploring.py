"""Exploring as in a notebook."""

from app.learning.exploring.checks import check_plan
from app.learning.exploring.exploration import explore
from app.learning.exploring.plan import Plan
from app.tables.summary import summarize
from tests.support.learning import LIMITS, table_of


def explored(table, method, encoder=None, **options):
    plan = Plan(method=method, **options)
    check_plan(plan, summarize(table), len(table), LIMITS)
    return explore(table, plan, encoder)


def numbers(matrix, **more):
    return table_of(**{f"x{at}": column for at, column in enumerate(matrix.T)}, **more)


def codes(found):
    return [notice.code for notice in found.notices]
