"""An evaluation from request body to stored reply. It runs in a helper process, which has no database."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from app.arrays import Ints
from app.errors import Invalid, suggestion
from app.inference.joint import members_of
from app.learning.reports.evaluation import Answers, evaluate
from app.learning.reports.joint import joint_evaluation
from app.learning.reports.plots.table import EVALUATION_PLOTS, plot_names
from app.learning.reports.rivals import Rival, column_rival, require_comparable, version_rival
from app.learning.results import Card, open_evidence
from app.learning.splits import group_numbers
from app.limits import Limits
from app.notices import Notice
from app.schemas.evaluations import (
    AgainstColumn,
    AgainstVersion,
    EvaluateFileOptions,
    EvaluateRequest,
    EvaluationHead,
    EvaluationOut,
    EvaluationSummary,
)
from app.schemas.predictions import ScoringOptions
from app.services.loaded import Loaded
from app.services.predictions import predict, require_within
from app.services.protocols.exchange import json_object, validated
from app.services.raw_rows import Rows
from app.services.snapshot import VersionRef
from app.services.sources import load_table
from app.storage import Storage
from app.tables import table as tables
from app.tables.columns import Cells, Column, ColumnType
from app.tables.reading import read_cells
from app.tables.records import to_array


def read_request(body: Path) -> EvaluateRequest:
    """Without its rows, which the API process has no use for."""
    return validated(EvaluateRequest, json_object(body.read_bytes())).model_copy(update={"rows": None, "columns": None})


@dataclass(frozen=True)
class _Source:
    """`typed` has the columns whose way of reading is already known."""

    rows: Rows
    typed: tuple[Column, ...] = ()
    notices: tuple[Notice, ...] = ()

    @property
    def names(self) -> set[str]:
        return set(self.rows.by_column).union(*self.rows.by_row or ())

    def cells(self, name: str, role: str) -> Cells:
        if name not in (names := self.names):
            message = f"The rows have no column {name!r}, {role}.{suggestion(name, names)}"
            raise Invalid.at("absent_column", message, column=name)
        return self.rows.by_column[name] if self.rows.by_row is None else [row.get(name) for row in self.rows.by_row]

    def column(self, name: str, role: str) -> tuple[Column, Cells]:
        cells = self.cells(name, role)
        if known := next((column for column in self.typed if column.name == name), None):
            return known, cells
        table = tables.from_cells(pa.table({name: to_array(cells) if isinstance(cells, list) else cells}))
        return table.column(name), table.cells[name]


@dataclass(frozen=True)
class Work:
    """`other` is the version that `against` may mean. `stored` is the dataset's file, and the names of its columns."""

    loaded: Loaded
    storage: Storage
    limits: Limits
    request: EvaluateRequest | EvaluateFileOptions
    body: Path
    stored: tuple[str, list[str]] | None
    ref: VersionRef
    other: VersionRef | None
    card: Card
    group: str | None

    @property
    def _targets(self) -> Sequence[str]:
        asked = self.request.target
        return self.card.target_names if asked is None else self.card.of_target(asked).target_names

    def run(self, head: EvaluationHead, key: str) -> tuple[EvaluationSummary, bytes]:
        source = self._source()
        notices = list(source.notices)
        each = self._answers(self.ref, source, self.request, notices)
        rivals = self._rivals(each, source, notices)
        source = replace(source, typed=(*source.typed, *self._columns_of(self.ref)))
        slices = [source.column(name, "which `slices` names") for name in dict.fromkeys(self.request.slices)]
        joint, groups = self.card.targets and self.request.target is None, self._groups(source)
        made = [
            evaluate(answers, self.card.of_target(name).metric, slices, rival, () if joint else notices, groups)
            for name, answers, rival in zip(self._targets, each, rivals, strict=True)
        ]
        evaluation = joint_evaluation(self.card, each, made, notices) if joint else made[0]
        reply = EvaluationOut(**dict(head), **dict(evaluation), plots=plot_names(EVALUATION_PLOTS, evaluation))
        self.storage.write(key, content := reply.model_dump_json().encode())
        return EvaluationSummary.model_validate(reply), content

    def _columns_of(self, ref: VersionRef) -> list[Column]:
        bundle = self.loaded.get(ref).bundle
        targets = (member.task.target for member in members_of(bundle))
        return [*bundle.signature.columns, *(target for target in targets if target.name in self._targets)]

    def _source(self) -> _Source:
        request, expected = self.request, self._columns_of(self.ref)
        if self.other:
            # Where both versions take a column, this one's reading decides which cells are turned into values.
            names = {column.name for column in expected}
            expected += [column for column in self._columns_of(self.other) if column.name not in names]
        if self.stored:
            key, names_stored = self.stored
            against = request.against.column if isinstance(request.against, AgainstColumn) else request.against
            wanted = [*(column.name for column in expected), *request.slices, against, self.group]
            complete = {column.name for column in expected}.union(request.slices) <= set(names_stored)
            only = [name for name in names_stored if name in wanted] if complete else None
            table = load_table(self.storage, key, only)
            return _Source(Rows.of_table(table.cells_for(expected)), table.columns)
        if isinstance(request, EvaluateFileOptions):
            cells, notices = read_cells(self.body, request.reading, self.limits, expected)
            source = _Source(Rows.of_table(cells), notices=tuple(notices))
        else:
            fields = json_object(self.body.read_bytes())
            by_row = fields.get("rows") is not None
            source = _Source(
                Rows.of_records(fields["rows"], "rows") if by_row else Rows.of_lists(fields["columns"], "columns")
            )
        require_within(self.limits, self.loaded.get(self.ref).bundle, source.rows.count)
        return source

    def _groups(self, source: _Source) -> Ints | None:
        """Further rows of one customer add less certainty than new ones, so intervals resample whole groups."""
        if self.group is None or self.group not in source.names:
            return None
        return group_numbers(Column(self.group, ColumnType.CATEGORY), source.cells(self.group, "which groups them"))

    def _answers(
        self, ref: VersionRef, source: _Source, options: ScoringOptions, notices: list[Notice]
    ) -> list[Answers]:
        """For each target."""
        labels = [source.cells(name, "which holds the labels") for name in self._targets]
        answer = predict(self.loaded.get(ref), source.rows, options)
        evidence = {one.fitted.task.target.name: one for one in open_evidence(self.storage.read(ref.evidence_key))}
        notices += answer.notices
        return [
            Answers(part.task, evidence[part.task.target.name], answer.values, cells, part.outputs)
            for part, cells in zip(map(answer.part, self._targets), labels, strict=True)
        ]

    def _rivals(self, each: Sequence[Answers], source: _Source, notices: list[Notice]) -> Sequence[Rival | None]:
        against = self.request.against
        if isinstance(against, str) and self.other and against in source.names:
            message = f'{against!r} is both a column and a version. Write {{"column": …}} or {{"version": …}}.'
            raise Invalid.at("ambiguous_against", message, field="against")
        if self.other:
            return self._other_version(self.other, each, source, notices)
        if against is None:
            return [None] * len(each)
        self.card.of_target(self.request.target)  # A column holds answers for one target, which must be named.
        assert not isinstance(against, int | AgainstVersion)
        against = AgainstColumn(column=against) if isinstance(against, str) else against
        column, cells = source.column(against.column, "which `against` names; nor is that a version")
        return [column_rival(each[0].task, each[0].y, column, cells, against.threshold)]

    def _other_version(
        self, ref: VersionRef, each: Sequence[Answers], source: _Source, notices: list[Notice]
    ) -> list[Rival]:
        name = f"version {ref.number} of {ref.model}"
        tasks = {member.task.target.name: member.task for member in members_of(self.loaded.get(ref).bundle)}
        for ours in each:
            require_comparable(ours.task, name, tasks.get(ours.task.target.name) or next(iter(tasks.values())))
        theirs = self._answers(ref, source, ScoringOptions(allow_absent=self.request.allow_absent), [])
        if fitted := max(int(one.was_fitted.sum()) for one in theirs):
            message = f"The comparison flatters {name}, which was fitted on {fitted:,} of these rows."
            notices.append(Notice("other_fitted_rows", message))
        return [version_rival(name, one.task, one.labels, one.outputs) for one in theirs]
