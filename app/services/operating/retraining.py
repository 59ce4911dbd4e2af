"""Training again by a version's recipe."""

from dataclasses import replace
from typing import cast

from pydantic import JsonValue

from app.errors import Invalid
from app.learning.results import Card
from app.models import Dataset, Version
from app.notices import columns_told
from app.schemas.jobs import JobOut
from app.schemas.operating import RetrainRequest
from app.schemas.training import Placement, TrainRequest, TuneRequest
from app.services import jobs, training
from app.services.access import Caller
from app.services.context import Context
from app.services.idempotency import Idempotency
from app.services.protocols.exchange import validated
from app.services.records import find


def submit(context: Context, caller: Caller, model: str, request: RetrainRequest, token: Idempotency | None) -> JobOut:
    for name in sorted(request.changes.keys() & Placement.model_fields.keys()):
        message = f"`changes` holds fields of the recipe, and `{name}` is none."
        raise Invalid.at("invalid_request", message, field=f"changes.{name}")
    token = token and replace(token, sent=f"retrain {model} {request.model_dump_json()}")
    if job := jobs.repeated(context, "retrain", request, token):
        return job
    ref = context.snapshot.current(model, request.version)
    with context.db.read() as session:
        version, dataset = find(session, Version, ref.id), find(session, Dataset, request.datasets[0])
    fields = _recipe(version, {column.name for column in dataset.columns}) | request.changes
    fields |= {"model": model, **request.model_dump(include=set(Placement.model_fields))}
    asked = validated(TuneRequest, fields) if "search" in fields else validated(TrainRequest, fields)
    return training.submit(context, caller, asked, token)


def _recipe(version: Version, columns: set[str]) -> dict[str, JsonValue]:
    """What the first training worked out for itself, and callers now rely on, is not left to the new rows."""
    card, recipe = version.card, version.recipe | _settled(version.card)
    if card.targets:
        given = cast(dict[str, dict[str, JsonValue]], recipe.get("per_target", {}))
        own = {str(one.target): given.get(str(one.target), {}) | _settled(one) for one in card.targets}
        recipe["per_target"] = dict(own)
    asked = recipe.get("ignore")
    ids = columns_told(card.notices, "id_column")
    ignored = [*(asked if isinstance(asked, list) else ()), *ids]
    return recipe | {"ignore": [name for name in dict.fromkeys(ignored) if name in columns]}


def _settled(card: Card) -> dict[str, JsonValue]:
    return (
        {"task": card.task}
        if card.positive_label is None
        else {"task": card.task, "positive_label": card.positive_label}
    )
