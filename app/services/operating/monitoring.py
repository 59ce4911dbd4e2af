"""Drift and live scores of a model, for the API and for Prometheus."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np
from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from sqlalchemy import exists

from app.arrays import Floats
from app.errors import Conflict, FitserveError
from app.inference.histograms import Histograms
from app.inference.tasks import TaskName
from app.learning.drift import LEAST_ROWS, Verdicts, bin_labels, judge
from app.learning.metrics import defined
from app.models import Version
from app.models.monitoring import Window
from app.notices import Notice
from app.schemas.operating import Bin, Drift, DriftHour, MonitoringOut
from app.schemas.plans import MonitoringSettings
from app.services import registry
from app.services.context import Context
from app.services.loaded import Loaded
from app.services.operating import feedback, windows
from app.services.operating.windows import DRIFT, HOUR, UNLOGGED
from app.services.snapshot import VersionRef, read_refs

DEFAULT_HOURS = 24
PREDICTION = "prediction"


@dataclass(frozen=True)
class _Reference:
    histograms: Histograms
    names: tuple[str, ...]


def configure(context: Context, model: str, changes: MonitoringSettings) -> MonitoringSettings:
    with registry.changing(context) as session:
        row = registry.lock_model(session, model)
        settings = (row.monitoring or MonitoringSettings()).model_copy(update=changes.model_dump(exclude_unset=True))
        row.monitoring = settings
    return settings


def report(context: Context, model: str, version: int | str | None = None, hours: int = DEFAULT_HOURS) -> MonitoringOut:
    ref, since = context.snapshot.current(model, version), windows.hour_of(time.time() - hours * HOUR)
    settings, reference = context.snapshot.plan(model).monitoring, _reference(context.loaded, ref)
    context.watcher.windows.flush()
    with context.db.read() as session:
        hourly = windows.by_hour(session, ref.id, DRIFT, since)
        unlogged = int(windows.total(windows.by_hour(session, ref.id, UNLOGGED, since), (1,))[0])
    bundle, verdicts = context.loaded.get(ref).bundle, _judge(reference, hourly)
    labels = bin_labels(reference.histograms, bundle.signature.inputs, bundle.task)
    *inputs, output = (_drift(verdicts, at, name, labels[at]) for at, name in enumerate([*reference.names, PREDICTION]))
    return MonitoringOut(
        model=model,
        version=ref.number,
        since=datetime.fromtimestamp(since, UTC),
        rows=verdicts.rows,
        enough_rows=verdicts.enough_rows,
        drift=inputs,
        prediction_drift=output,
        history=[_hour(reference, start, sums) for start, sums in hourly.items()],
        live=feedback.live_scores(context, model),
        settings=settings,
        notices=list(_notices(settings, bundle.task.name, verdicts, unlogged)),
    )


@lru_cache(maxsize=4096)
def _reference(loaded: Loaded, ref: VersionRef) -> _Reference:
    """Outlives the version's place in memory, so that scrapes do not keep loading versions."""
    bundle = loaded.get(ref).bundle
    if bundle.histograms is None:
        raise Conflict("no_histograms", f"Version {ref.number} has no training histograms to compare with.")
    return _Reference(bundle.histograms, bundle.signature.names)


def _judge(reference: _Reference, hourly: dict[int, Floats]) -> Verdicts:
    return judge(reference.histograms, windows.total(hourly, reference.histograms.sums_shape))


def _drift(verdicts: Verdicts, position: int, name: str, labels: dict[int, str]) -> Drift:
    expected, observed = verdicts.expected[position], verdicts.observed[position]
    used = np.flatnonzero(expected + observed).tolist()
    bins = [Bin(label=labels[place], expected=expected[place], observed=observed[place]) for place in used]
    return Drift(column=name, score=defined(verdicts.scores[position]), drifted=verdicts.drifted[position], bins=bins)


def _hour(reference: _Reference, start: int, sums: Floats) -> DriftHour:
    verdicts = _judge(reference, {start: sums})
    return DriftHour(
        start=datetime.fromtimestamp(start, UTC),
        rows=verdicts.rows,
        enough_rows=verdicts.enough_rows,
        drifted=[reference.names[position] for position in np.flatnonzero(verdicts.drifted[:-1])],
        prediction_drifted=verdicts.drifted[-1],
    )


def _notices(settings: MonitoringSettings, task: TaskName, verdicts: Verdicts, unlogged: int) -> Iterator[Notice]:
    if not settings.drift:
        yield Notice("drift_off", "Drift is switched off for this model, so new rows are not counted.")
    if not verdicts.enough_rows:
        yield Notice("too_few_rows", f"Drift needs {LEAST_ROWS} rows, and this window has {verdicts.rows}.")
    elif task == "multi_output":
        yield Notice("inputs_only", "The version has several targets, so drift is measured for its inputs alone.")
    elif np.isnan(verdicts.scores[-1]):
        message = "The version has neither test rows nor folds, so there are no honest predictions to compare with."
        yield Notice("no_held_out_predictions", message)
    if unlogged:
        yield Notice("log_incomplete", f"Rows that could not be logged, as when they come too fast: {unlogged:,}.")


def gauges(context: Context) -> list[Metric]:
    """For each version with traffic in the default window. They come from the database, so all servers agree."""
    rows, scores, flags, output_scores, output_flags = families = [
        GaugeMetricFamily(f"fitserve_{name}", meaning, labels=["model", "version", *more])
        for name, meaning, *more in (
            ("drift_rows", f"Rows in the last {DEFAULT_HOURS} hours."),
            ("drift_score", "Stability index of an input, where there are enough rows.", "column"),
            ("drifted", "Whether an input has drifted.", "column"),
            ("prediction_drift_score", "Stability index of the predictions, where there are enough rows."),
            ("prediction_drifted", "Whether the predictions have drifted."),
        )
    ]
    for ref, reference, verdicts in _all_verdicts(context):
        served = [ref.model, str(ref.number)]
        rows.add_metric(served, verdicts.rows)
        targets = [
            *((scores, flags, [*served, name]) for name in reference.names),
            (output_scores, output_flags, served),
        ]
        for (score_family, flag_family, labels), score, drifted in zip(
            targets, verdicts.scores.tolist(), verdicts.drifted.tolist(), strict=True
        ):
            flag_family.add_metric(labels, drifted)
            if defined(score) is not None:
                score_family.add_metric(labels, score)
    return list(families)


def _all_verdicts(context: Context) -> Iterator[tuple[VersionRef, _Reference, Verdicts]]:
    since = windows.hour_of(time.time() - DEFAULT_HOURS * HOUR)
    used = exists().where(Window.version_id == Version.id, Window.topic == DRIFT, Window.start >= since)
    with context.db.read() as session:
        refs = read_refs(session, used)
    for ref in refs:
        with context.db.read() as session:  # One each, since on SQLite a reader holds up writers.
            hourly = windows.by_hour(session, ref.id, DRIFT, since)
        with suppress(FitserveError):  # A damaged version must not hide the others' metrics.
            reference = _reference(context.loaded, ref)
            yield ref, reference, _judge(reference, hourly)
