"""Aliases: which version takes a name's traffic, and which did before."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.errors import Conflict, Fault, Invalid, NotFound
from app.learning.results import Card
from app.models import Alias, AliasMove, Model, Version
from app.models.versions import LATEST, PRODUCTION
from app.schemas.common import MOST_FAULTS, Page
from app.schemas.models import AliasMoveOut, AliasOut, AliasRequest
from app.services import registry
from app.services.access import Caller
from app.services.context import Context
from app.services.paging import Paging, page
from app.services.records import find
from app.tables.columns import ColumnType

TAKE_ANY_VALUE = (ColumnType.CATEGORY, ColumnType.TEXT)
NOTATIONS = {
    ".": "a decimal point",
    ",": "a decimal comma",
    "dmy": "the day first",
    "mdy": "the month first",
    "ymd": "the year first",
}


def set_alias(context: Context, caller: Caller, model: str, alias: str, request: AliasRequest) -> AliasOut:
    if alias == LATEST:
        raise Invalid("reserved_alias", "`latest` always means the newest version. Choose another name.")
    ref = context.snapshot.current(model, request.version)
    with registry.changing(context) as session:
        registry.lock_model(session, model)
        previous = point(session, alias, find(session, Version, ref.id), caller.id, request.force)
    return AliasOut(model=model, alias=alias, version=ref.number, previous=previous)


def delete_alias(context: Context, caller: Caller, model: str, alias: str) -> None:
    with registry.changing(context) as session:
        registry.lock_model(session, model)
        version = required_holder(session, model, alias)
        if alias == PRODUCTION:
            raise Conflict("alias_in_use", "Every model has `production`. Move it, or delete the model.")
        session.delete(session.get_one(Alias, (model, alias)))
        session.add(AliasMove(id=AliasMove.new_id(), model=model, alias=alias, previous=version.number, by=caller.id))


def history(context: Context, model: str, paging: Paging) -> Page[AliasMoveOut]:
    with context.db.read() as session:
        query = select(AliasMove).where(AliasMove.model == registry.find_model(session, model).name)
        return page(session, query, AliasMove.id, paging, AliasMoveOut.model_validate)


def holder(session: Session, model: str, alias: str) -> Version | None:
    return session.scalar(select(Version).join(Alias).where(Alias.model == model, Alias.name == alias))


def required_holder(session: Session, model: str, alias: str) -> Version:
    version = holder(session, model, alias)
    if version is None:
        raise NotFound("alias_not_found", f"The model {model!r} has no alias {alias!r}.")
    return version


def point(session: Session, alias: str, version: Version, by: str, force: bool, rollback: bool = False) -> int | None:
    """With the model locked, move an alias. Returns the number of the version that had it."""
    before = holder(session, version.model, alias)
    if before is not None and not force:
        refuse_breaking(before, differences(before.card, version.card))
    previous = None if before is None else before.number
    if previous != version.number:
        session.merge(Alias(model=version.model, name=alias, version_id=version.id))
        move = AliasMove(id=AliasMove.new_id(), model=version.model, alias=alias, version=version.number, by=by)
        move.previous, move.rollback = previous, rollback
        session.add(move)
        if alias == PRODUCTION:
            _end_trials(session, version)
    return previous


def _end_trials(session: Session, production: Version) -> None:
    """A canary or shadow ends when it becomes production, or would not suit the callers of the new production."""
    model = session.get_one(Model, production.model)
    if split := model.traffic:
        ended: dict[str, None] = {}
        for role, number in split.versions.items():
            card = session.scalars(select(Version.card).filter_by(model=model.name, number=number)).one()
            if number == production.number or differences(production.card, card):
                ended[role] = None
        model.traffic = split.model_copy(update=ended)


def differences(old: Card, new: Card) -> list[Fault]:
    """Why requests that the old version answers would fail, be misread, or be answered in another shape."""
    faults = demands(old, new.task, [column.name for column in new.signature])
    if old.targets and new.targets:
        lost = [name for name in old.target_names if name not in new.target_names]
        faults += [Fault(f"It does not predict {name!r}.", name) for name in lost]
        changed = [(one, new.of_target(str(one.target))) for one in old.targets if one.target not in lost]
        faults += [
            Fault(f"Its task for {a.target!r} is {b.task}.", str(a.target)) for a, b in changed if a.task != b.task
        ]
    types = {column.name: column.type for column in old.signature}
    for column in new.signature:
        name, usual = column.name, "." if column.type is ColumnType.NUMBER else None
        if name not in types or column.type in TAKE_ANY_VALUE:
            continue
        before, after = (card.notations.get(name, usual) for card in (old, new))
        if types[name] != column.type:
            faults.append(Fault(f"It reads {name!r} as {column.type}, not {types[name]}.", name))
        elif before and after and before != after:
            faults.append(Fault(f"It reads {name!r} with {NOTATIONS[after]}, not {NOTATIONS[before]}.", name))
    return faults


def demands(old: Card, task: str | None, columns: Sequence[str]) -> list[Fault]:
    """The part of `differences` that a recipe can show before anything is trained."""
    names = [column.name for column in old.signature]
    known = set(names)
    faults = [Fault(f"Its task is {task}, not {old.task}.", field="task")] if task not in (None, old.task) else []
    if list(columns) != names and sorted(columns) == sorted(names):
        message = "It takes the columns in another order, so rows without names would be misread."
        faults.append(Fault(message, field="features"))
    return faults + [Fault(f"It also needs the column {name!r}.", name) for name in columns if name not in known]


def refuse_breaking(current: Version, faults: Sequence[Fault]) -> None:
    if faults:
        shown = " ".join(fault.message for fault in faults[:MOST_FAULTS])
        message = f"The new version would break callers of version {current.number}. {shown}"
        raise Conflict("breaks_callers", f'{message} Update them first, then send "force": true.', faults)
