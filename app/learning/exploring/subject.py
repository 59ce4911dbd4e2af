"""A table and a plan to the typed rows that are explored."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from app.arrays import Ints
from app.inference.encoder import Encoder
from app.inference.signature import Signature
from app.inference.tasks import Classification
from app.learning.exploring.checks import no_features
from app.learning.exploring.methods import METHODS, Method, params_of
from app.learning.exploring.plan import Plan
from app.learning.exploring.shapes import brief
from app.learning.labelled import input_of
from app.learning.rows import Rows, sample
from app.learning.screening import screen_columns, with_inputs
from app.notices import Notice
from app.tables.columns import Column, ColumnType, Label
from app.tables.table import Table

# Preprocessing takes labelled rows, so here they are all of one class.
NO_TASK = Classification(Column("", ColumnType.CATEGORY), ("",))
LEFT_OUT = {
    "id_column": "Left out, since an id or row number says nothing about a row: {}. `features` forces it in.",
    "constant_column": "Left out, since every row has the same value: {}.",
    "image_column": "Left out, since an image holds no items: {}.",
}


@dataclass(frozen=True)
class Groups:
    """The column `against`: each row's position among its values, or -1."""

    codes: Ints
    values: list[Label | None]

    def of(self, rows: Ints) -> list[Label | None]:
        return [None if code < 0 else self.values[code] for code in self.codes[rows].tolist()]


@dataclass
class Subject:
    """The work narrows `rows` to the columns that it uses, and sets `fitted`, `id_column` and `notices`."""

    table: Table
    plan: Plan
    method: Method
    params: Any
    rows: Rows
    against: Groups | None
    fitted: Ints = field(init=False)
    id_column: str | None = None
    notices: list[Notice] = field(default_factory=list)

    def screen(self, spared: Collection[str] = ()) -> None:
        """Leaves out constants, what the method cannot take, and ids that are neither `spared` nor asked for."""
        found, names = screen_columns(self.rows), self.rows.signature.names
        ids = [] if self.plan.features else [at for at in (*found.ids, *found.entities) if names[at] not in spared]
        reasons = dict.fromkeys(ids, "id_column") | dict.fromkeys(found.constants, "constant_column")
        for at, column in enumerate(self.rows.signature.columns):
            if not self.method.takes(column.type):
                reasons[at] = "image_column"
        for code, message in LEFT_OUT.items():
            if columns := tuple(name for at, name in enumerate(names) if reasons.get(at) == code):
                self.notices.append(Notice(code, message.format(", ".join(map(repr, columns[:20]))), columns))
        if len(reasons) == len(names):
            raise no_features()
        if ids:
            self.id_column = names[max(ids, key=lambda at: len(np.unique(self.rows.values.numbers[:, at])))]
        self.rows = with_inputs(self.rows, tuple(at for at in range(len(names)) if at not in reasons))

    def ids_of(self, rows: Ints) -> list[Label | None]:
        if self.id_column is None:
            return [None] * len(rows)
        column = self.table.column(self.id_column)
        codes, distinct = column.read_distinct(self.table.cells[self.id_column].take(rows))
        return [None if code < 0 else brief(column.show(distinct[code])) for code in codes.tolist()]

    def draw(self, count: int, most: int, noun: str, the_rest: str) -> Ints:
        """Which of so many rows or baskets to fit on."""
        drawn = sample(np.arange(count), self.plan.sample_rows or most, self.plan.seed)
        if len(drawn) < count:
            message = f"{self.plan.method} was fitted on {len(drawn):,} of the {count:,} {noun}, drawn at random."
            self.notices.append(Notice("sampled", f"{message} {the_rest} `sample_rows` changes the number."))
        return drawn


def subject_of(table: Table, plan: Plan, encoder: Encoder | None) -> Subject:
    inputs = tuple(input_of(table, name) for name in plan.feature_names(table.cells.column_names))
    signature = Signature(inputs).with_encoder(encoder)
    values = signature.read_columns({name: table.cells[name] for name in signature.names}, len(table))
    rows = Rows(NO_TASK, signature, values, np.zeros(len(table)))
    against = None if plan.against is None else groups_of(table, plan.against)
    return Subject(table, plan, METHODS[plan.method], params_of(plan), rows, against)


def groups_of(table: Table, name: str) -> Groups:
    column = table.column(name)
    codes, distinct = column.read_distinct(table.cells[name])
    return Groups(codes, [brief(column.show(value)) for value in distinct])
