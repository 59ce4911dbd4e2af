"""A version's report, plots and held-out predictions. Each is made in a helper process when it is asked for."""

from functools import lru_cache

import numpy as np
import orjson
import pyarrow as pa
from pydantic import TypeAdapter

from app.inference.tasks import OF_ROWS, Classification
from app.learning.reports.joint import joint_report
from app.learning.reports.plots.table import REPORT_PLOTS, draw, plot_names, render
from app.learning.reports.version_shapes import Report
from app.learning.results import TEST, Card, Evidence
from app.models import Version
from app.schemas.reports import ReportOut
from app.services import influence, learning_curves
from app.services.answers import as_array, output_names
from app.services.context import Context
from app.services.loaded import Loaded
from app.services.records import fetch
from app.services.snapshot import VersionRef
from app.storage import Storage
from app.tables.writing import Format, to_bytes

LEARNING_CURVE = "learning_curve"
_CARD = TypeAdapter(Card)


def report(context: Context, model: str, version: str, target: str | None = None) -> bytes:
    """A `ReportOut`."""
    ref = context.snapshot.current(model, version)
    more_plots = [LEARNING_CURVE] * learning_curves.exists(context, ref)
    return context.helpers.call(_reply, context.loaded, context.storage, ref, _card(context, ref), target, more_plots)


def plot(context: Context, model: str, version: str, name: str, target: str | None = None) -> bytes:
    if name == LEARNING_CURVE:
        return context.helpers.call(render, "models:learning_curve", learning_curves.get(context, model, version))
    ref = context.snapshot.current(model, version)
    return context.helpers.call(_plot, context.loaded, context.storage, ref, _card(context, ref), target, name)


def predictions(context: Context, model: str, version: str, format: Format | None, target: str | None = None) -> bytes:
    """A file or, with no format, a page of JSON that has every row."""
    return context.helpers.call(_predictions, context.storage, context.snapshot.current(model, version), target, format)


def _card(context: Context, ref: VersionRef) -> bytes:
    """As JSON, which unlike a card can be part of a cache's key."""
    return _CARD.dump_json(fetch(context.db, Version, ref.id).card)


@lru_cache(maxsize=16)
def _report(loaded: Loaded, storage: Storage, ref: VersionRef, card: bytes, target: str | None) -> Report:
    from app.learning.reports.version import report_of  # It imports scikit-learn.

    own, evidence = _CARD.validate_json(card).of_target(target), storage.read(ref.evidence_key)
    return report_of(own, loaded.bundle(ref, target), Evidence.from_bytes(evidence, target))


def _reply(
    loaded: Loaded, storage: Storage, ref: VersionRef, card: bytes, target: str | None, more_plots: list[str]
) -> bytes:
    whole = _CARD.validate_json(card)
    made = joint_report(whole) if whole.targets and target is None else _report(loaded, storage, ref, card, target)
    influences = influence.plots_for(loaded.bundle(ref, target).signature) if made.task in OF_ROWS else []
    plots = [*plot_names(REPORT_PLOTS, made), *influences, *more_plots]
    return ReportOut(model=ref.model, version=ref.number, plots=plots, **dict(made)).model_dump_json().encode()


def _plot(loaded: Loaded, storage: Storage, ref: VersionRef, card: bytes, target: str | None, name: str) -> bytes:
    return draw(REPORT_PLOTS, _report(loaded, storage, ref, card, target), name)


def _predictions(storage: Storage, ref: VersionRef, target: str | None, format: Format | None) -> bytes:
    table = _held_out(Evidence.from_bytes(storage.read(ref.evidence_key), target))
    return to_bytes(table, format) if format else orjson.dumps({"items": table.to_pylist(), "next": None})


def _held_out(evidence: Evidence) -> pa.Table:
    task, cv, test = evidence.fitted.task, evidence.cv, evidence.test
    row, part = np.concatenate([cv.row, test.row]), np.concatenate([cv.part, test.part])
    y, outputs = np.concatenate([cv.y, test.y]), np.vstack([cv.outputs, test.outputs])
    columns = [row, pa.array(["cv", "test"]).take((part == TEST).astype(np.int8)), pa.array(part, mask=part == TEST)]
    if isinstance(task, Classification):
        classes = as_array(task.classes)
        columns += [
            classes.take(y.astype(np.int64)),
            classes.take(task.decide(outputs)),
            *task.probabilities(outputs).T.copy(),
        ]
    else:
        columns += [y, outputs[:, 0]]
    names = ["row", "part", "fold", "label", *output_names(task)]
    return pa.table(columns, names=names).take(np.argsort(row, kind="stable"))
