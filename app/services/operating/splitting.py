"""Canaries and shadows: setting them, and comparing a shadow with production."""

from sqlalchemy.orm import Session

from app.errors import Conflict
from app.inference.tasks import refuse_for
from app.models import Version
from app.models.versions import PRODUCTION
from app.schemas.operating import ShadowComparison, TrafficOut, TrafficRequest
from app.schemas.plans import Canary, TrafficSplit
from app.services import aliases, registry
from app.services.context import Context
from app.services.operating import windows
from app.services.operating.digesting import Compared
from app.services.records import find

FLUSH_SECONDS = 2


def put(context: Context, model: str, request: TrafficRequest) -> TrafficOut:
    snapshot, asked = context.snapshot, request.canary
    snapshot.current(model)
    canary = asked and snapshot.resolve(model, asked.version)
    shadow = None if request.shadow is None else snapshot.resolve(model, request.shadow)
    with registry.changing(context) as session:
        row = registry.lock_model(session, model)
        production = aliases.required_holder(session, model, PRODUCTION)
        for role, ref in {"canary": canary, "shadow": shadow}.items():
            if ref:
                _check(role, production, find(session, Version, ref.id), request.force)
        share = asked and canary and Canary(**dict(asked) | {"version": canary.number})
        row.traffic = TrafficSplit(canary=share, shadow=shadow and shadow.number)
    return get(context, model)


def _check(role: str, production: Version, version: Version, force: bool) -> None:
    if version.id == production.id:
        raise Conflict("already_production", f"Version {version.number} is production, so it cannot be its {role}.")
    if version.card.task != production.card.task:
        message = f"A {role} needs production's task, {production.card.task}."
        raise Conflict.at("breaks_callers", message, field="task")
    if role == "shadow":
        refuse_for(version.card.task, "A shadow")
    if role == "canary" and not force:
        aliases.refuse_breaking(production, aliases.differences(production.card, version.card))


def get(context: Context, model: str) -> TrafficOut:
    production = context.snapshot.current(model)
    plan = context.snapshot.plan(model)
    if plan.shadow:
        context.watcher.flush(FLUSH_SECONDS)
    with context.db.read() as session:
        comparison = plan.shadow and _comparison(session, find(session, Version, production.id), plan.shadow.id)
    return TrafficOut(model=model, production=production.number, comparison=comparison, **dict(plan.split))


def _comparison(session: Session, production: Version, shadow_id: str) -> ShadowComparison:
    sums = windows.total(windows.by_hour(session, production.id, shadow_id), (len(Compared),)).tolist()
    rows, classifies = sums[Compared.ROWS], production.card.task == "classification"
    return ShadowComparison(
        rows=rows,
        skipped_rows=sums[Compared.SKIPPED],
        failed_rows=sums[Compared.FAILED],
        agreement=sums[Compared.AGREED] / rows if rows and classifies else None,
        mean_difference=sums[Compared.DIFFERENCE] / rows if rows and not classifies else None,
        mean_absolute_difference=sums[Compared.DISTANCE] / rows if rows else None,
    )
