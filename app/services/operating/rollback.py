"""Taking an alias back, a step at a time."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.errors import Conflict
from app.models import AliasMove, Version
from app.models.versions import PRODUCTION
from app.schemas.models import AliasOut
from app.schemas.operating import RollbackRequest
from app.services import aliases, registry
from app.services.access import Caller
from app.services.context import Context


def roll_back(context: Context, caller: Caller, model: str, request: RollbackRequest) -> AliasOut:
    alias = request.alias
    with registry.changing(context) as session:
        row = registry.lock_model(session, model)
        current = aliases.required_holder(session, model, alias).number
        if request.from_version not in (None, current):
            raise Conflict("alias_moved", f"`{alias}` is at version {current}, not {request.from_version}.")
        *earlier, _ = _trail(session, model, alias)
        if not earlier:
            raise Conflict("no_earlier_version", f"`{alias}` had no version before {current}.")
        version = session.scalar(select(Version).filter_by(model=model, number=earlier[-1]))
        if version is None:
            message = f"Before {current}, `{alias}` had version {earlier[-1]}, which is deleted."
            raise Conflict("no_earlier_version", f"{message} Point the alias at the version that you want.")
        aliases.point(session, alias, version, caller.id, request.force, rollback=True)
        if alias == PRODUCTION and row.traffic:  # Whoever rolls back wants every request on the known version.
            row.traffic = row.traffic.model_copy(update={"canary": None})
    return AliasOut(model=model, alias=alias, version=version.number, previous=current)


def _trail(session: Session, model: str, alias: str) -> list[int]:
    """The alias's versions in order, without those that were rolled back."""
    trail: list[int] = []
    for move in session.scalars(select(AliasMove).filter_by(model=model, alias=alias).order_by(AliasMove.id)):
        trail = [] if move.version is None else trail[:-1] if move.rollback else [*trail, move.version]
    return trail
