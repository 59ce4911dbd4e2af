"""Promotion on a condition: only if the version is better than the one that it would replace."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.arrays import Bools, Ints
from app.errors import Conflict, Invalid, NotFound
from app.inference.tasks import refuse_for
from app.learning.metrics import Metric, metric_named
from app.learning.outcomes import Outcomes
from app.learning.reports.bootstrap import differences
from app.learning.reports.evaluation import Answers
from app.learning.reports.repeats import chance_of_a_repeat, fitted_among
from app.learning.reports.rivals import require_comparable
from app.learning.reports.shapes import Difference
from app.learning.results import Evidence
from app.learning.rows import row_hashes
from app.learning.splits import group_numbers
from app.models import Dataset, Version
from app.schemas.common import listed
from app.schemas.operating import PromoteRequest, PromotionOut
from app.schemas.predictions import ScoringOptions
from app.services import aliases, registry
from app.services.access import Caller
from app.services.context import Context
from app.services.loaded import Loaded
from app.services.predictions import predict
from app.services.raw_rows import Rows
from app.services.records import find
from app.services.snapshot import VersionRef
from app.services.sources import load_stacked
from app.storage import Storage
from app.tables.table import Table


@dataclass(frozen=True)
class _Terms:
    ref: VersionRef
    rival: VersionRef
    table_keys: Sequence[str]
    group: str | None
    metric: Metric
    least_rows: int


@dataclass(frozen=True)
class _Contest:
    rows: int
    fitted_rows: int
    difference: Difference | None


def promote(context: Context, caller: Caller, model: str, request: PromoteRequest) -> PromotionOut:
    ref, alias = context.snapshot.current(model, request.version), request.alias
    with context.db.read() as session:
        version, holder = find(session, Version, ref.id), aliases.required_holder(session, model, alias)
        try:
            keys = [find(session, Dataset, name).table_key for name in listed(request.dataset or [*version.datasets])]
        except NotFound as error:
            raise NotFound(error.code, f"{error} Name labelled rows to compare on in `dataset`.") from None
    for side in (version, holder):
        refuse_for(side.card.task, "Promotion on a condition", ["multi_output"])
    if holder.id == ref.id:
        raise Conflict("already_promoted", f"Version {ref.number} already has `{alias}`.")
    if not request.force:
        aliases.refuse_breaking(holder, aliases.differences(holder.card, version.card))
    metric = metric_named(request.metric or version.card.metric, version.card.task)
    rival = context.snapshot.current(model, holder.number)
    terms = _Terms(ref, rival, keys, version.group_column, metric, request.min_rows)
    contest = context.helpers.call(_contest, context.loaded, context.storage, terms)
    promoted = contest.difference is not None and contest.difference.verdict == "better"
    if promoted:
        with registry.changing(context) as session:
            registry.lock_model(session, model)
            if aliases.required_holder(session, model, alias).id != holder.id:
                raise Conflict("alias_moved", f"`{alias}` moved during the comparison. Ask again.")
            aliases.point(session, alias, find(session, Version, ref.id), caller.id, request.force)
    return PromotionOut(
        model=model,
        alias=alias,
        version=ref.number,
        against=holder.number,
        promoted=promoted,
        reason=_reason(contest, metric, holder.number, request.min_rows),
        metric=metric.name,
        rows=contest.rows,
        fitted_rows=contest.fitted_rows,
        comparison=contest.difference,
    )


def _contest(loaded: Loaded, storage: Storage, terms: _Terms) -> _Contest:
    ref, rival, metric = terms.ref, terms.rival, terms.metric
    require_comparable(loaded.bundle(ref).task, f"version {rival.number}", loaded.bundle(rival).task)
    table = load_stacked(storage, terms.table_keys)
    sides = [_answers(loaded, storage, side, table) for side in (ref, rival)]
    labelled, (fitted, copies) = ~np.isnan(sides[0].y + sides[1].y), _fitted_and_copies(sides)
    fair = np.flatnonzero(labelled & ~fitted)
    # Neither copies of a row nor further rows of one customer add as much certainty as new ones.
    groups = copies
    if terms.group and terms.group in table.cells.column_names:
        groups = group_numbers(table.column(terms.group), table.cells[terms.group])
    ours, theirs = (Outcomes(side.task, side.y, side.outputs, groups).take(fair) for side in sides)
    distinct = len(np.unique(copies[fair]))
    difference = differences(ours, theirs, [metric])[metric.name] if distinct >= terms.least_rows else None
    return _Contest(distinct, int((labelled & fitted).sum()), difference)


def _fitted_and_copies(sides: Sequence[Answers]) -> tuple[Bools, Ints]:
    """The rows that either version was fitted on, and a number that copies of a row share."""
    # The version that tells more rows apart goes first, so that the other can agree with it on which they were.
    finer, other = sorted(sides, key=lambda side: -len(np.unique(side.evidence.fitted_hashes)))
    fitted = np.zeros(len(finer.y), bool)
    for side in (finer, other):
        fitted |= fitted_among(side.evidence, side.values, side.y, fitted)
    if chance_of_a_repeat(finer.evidence):
        return fitted, np.arange(len(fitted))
    return fitted, np.unique(row_hashes(finer.task, finer.values, finer.y), return_inverse=True)[1]


def _answers(loaded: Loaded, storage: Storage, ref: VersionRef, table: Table) -> Answers:
    served = loaded.get(ref)
    target = loaded.bundle(ref).task.target
    cells = table.cells_for([*served.bundle.signature.columns, target])
    if target.name not in cells.column_names:
        message = f"The rows have no column {target.name!r}, which holds the labels."
        raise Invalid.at("absent_column", message, column=target.name)
    answer = predict(served, Rows.of_table(cells), ScoringOptions())
    evidence = Evidence.from_bytes(storage.read(ref.evidence_key))
    return Answers(answer.part().task, evidence, answer.values, cells[target.name], answer.outputs)


def _reason(contest: _Contest, metric: Metric, rival: int, least: int) -> str:
    found = contest.difference
    if found is None:
        message = f"Only {contest.rows:,} different labelled rows are new to both versions, and {least:,} are needed."
        return f"{message} Send a `dataset` that neither was fitted on."
    if found.this is None or found.other is None:
        return f"On these rows {metric.name} is undefined."
    verdict = {"better": "better", "worse": "worse", "unclear": "not clearly better"}[found.verdict]
    figures = f"{metric.name} is {found.this:.4g} against {found.other:.4g}, on {contest.rows:,} rows"
    return f"It is {verdict} than version {rival}: {figures}."
