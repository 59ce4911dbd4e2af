"""A table and a plan to findings."""

import pkgutil
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from app.inference.encoder import Encoder
from app.learning.exploring import clusters, maps, outliers, rules
from app.learning.exploring.methods import Family
from app.learning.exploring.plan import Plan
from app.learning.exploring.shapes import Charted, Found
from app.learning.exploring.subject import Subject, subject_of
from app.notices import Notice
from app.tables.table import Table

FAMILIES: dict[Family, Callable[[Subject, Any], Found]] = {
    "clusters": clusters.find,
    "maps": maps.find,
    "outliers": outliers.find,
    "rules": rules.find,
}


@dataclass(frozen=True)
class Explored:
    findings: Charted
    per_row: dict[str, NDArray[Any]]
    notices: tuple[Notice, ...]


def explore(table: Table, plan: Plan, encoder: Encoder | None = None) -> Explored:
    """`encoder` is for a plan that embeds texts."""
    subject = subject_of(table, plan, encoder)
    fit = pkgutil.resolve_name(f"{__package__}.{subject.method.fit}")
    with warnings.catch_warnings(action="ignore"):  # Of repeated rows and graphs in pieces, which tables usually have.
        found = FAMILIES[subject.method.family](subject, fit)
    about = {
        "method": plan.method,
        "rows": len(table),
        "fitted_rows": len(subject.fitted),
        "columns": subject.rows.signature.names,
        "against": plan.against,
        "charts": found.charts,
    }
    return Explored(Charted.model_validate(about | found.findings), found.per_row, (*subject.notices, *found.notices))
