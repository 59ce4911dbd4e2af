"""What a version's columns do, over all rows: importance, effect curves and their plots."""

from collections.abc import Sequence
from functools import lru_cache

from app.inference.signature import Signature
from app.learning.explaining.effects import effects_of
from app.learning.explaining.importance import importance_of
from app.learning.reports.plots.table import render
from app.learning.results import Evidence
from app.schemas.explanations import EffectsOut, ImportanceOut
from app.services.context import Context
from app.services.explanations import explainer_of
from app.services.loaded import Loaded
from app.services.snapshot import VersionRef
from app.storage import Storage
from app.tables.columns import ColumnType


def plots_for(signature: Signature) -> list[str]:
    """Texts and images have no effect curve."""
    has_curves = len(signature.positions(ColumnType.TEXT, ColumnType.IMAGE)) < len(signature.inputs)
    return ["importance", "effects"] if has_curves else ["importance"]


def importance(
    context: Context, model: str, version: str, metric: str | None = None, target: str | None = None
) -> ImportanceOut:
    ref = context.snapshot.current(model, version)
    return context.helpers.call(_importance, context.loaded, context.storage, ref, target, metric)


def effects(
    context: Context,
    model: str,
    version: str,
    columns: Sequence[str] = (),
    label: str | None = None,
    target: str | None = None,
) -> EffectsOut:
    ref = context.snapshot.current(model, version)
    return context.helpers.call(_effects, context.loaded, context.storage, ref, target, tuple(columns), label)


def draw(context: Context, name: str, subject: ImportanceOut | EffectsOut) -> bytes:
    return context.helpers.call(render, f"explanations:{name}", subject)


@lru_cache(maxsize=32)
def _importance(
    loaded: Loaded, storage: Storage, ref: VersionRef, target: str | None, metric: str | None
) -> ImportanceOut:
    held_out = Evidence.from_bytes(storage.read(ref.evidence_key), target).held_out
    made = importance_of(explainer_of(loaded, storage, ref, target), held_out, metric)
    return ImportanceOut(model=ref.model, version=ref.number, **dict(made))


@lru_cache(maxsize=32)
def _effects(
    loaded: Loaded, storage: Storage, ref: VersionRef, target: str | None, columns: tuple[str, ...], label: str | None
) -> EffectsOut:
    made = effects_of(explainer_of(loaded, storage, ref, target), columns, label)
    return EffectsOut(model=ref.model, version=ref.number, **dict(made))
