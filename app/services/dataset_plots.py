"""A dataset's profile, drawn."""

from typing import Literal

from app.errors import Invalid, NotFound
from app.learning.reports.plots.table import render
from app.models import Dataset
from app.services.context import Context
from app.services.records import fetch
from app.services.sources import load_table
from app.storage import Storage
from app.tables.profile import profile

DatasetPlot = Literal["histogram", "against_target", "correlations"]


def plot(context: Context, dataset_id: str, name: DatasetPlot, column: str | None, target: str | None) -> bytes:
    key = fetch(context.db, Dataset, dataset_id).table_key
    if name == "correlations":
        return context.helpers.call(_correlations, context.storage, key)
    if column is None:
        raise _needs(name, "column", "a column's name")
    if name == "against_target" and target in (None, column):
        raise _needs(name, "target", "the name of another column")
    return context.helpers.call(_of_column, context.storage, key, column, target if name == "against_target" else None)


def _correlations(storage: Storage, key: str) -> bytes:
    whole = profile(load_table(storage, key))
    if not whole.correlations.columns:
        raise NotFound("plot_not_found", "The dataset has no numbers to correlate.")
    return render("profile:correlations", whole)


def _of_column(storage: Storage, key: str, column: str, target: str | None) -> bytes:
    part = profile(load_table(storage, key, [column] if target is None else [column, target]), target)
    return render("profile:histogram" if target is None else "profile:against_target", part, part.columns[0])


def _needs(name: str, field: str, wanted: str) -> Invalid:
    message = f"The plot {name} needs `{field}` in the query, with {wanted}."
    return Invalid.at("invalid_request", message, field=field)
