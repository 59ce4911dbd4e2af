"""The part of operating that runs inside a request: choosing its version, and noting what it saw."""

import hashlib
import pickle
import random
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from app.arrays import Floats
from app.errors import Malformed
from app.inference.histograms import Histograms
from app.models.versions import PRODUCTION
from app.schemas.plans import Canary, MonitoringSettings
from app.schemas.predictions import ScoringOptions
from app.services.answers import Answer
from app.services.loaded import Served
from app.services.raw_rows import Rows
from app.services.snapshot import Plan, VersionRef

# A batch is sampled at this rate, within these bounds.
SAMPLED_SHARE = 1 / 16
FEWEST_SAMPLED, MOST_SAMPLED, SAMPLED_CELLS = 200, 2000, 50_000
SHADOWED_ROWS = 2000

type Headers = Iterable[tuple[bytes, bytes]]

_generator = np.random.default_rng()


@dataclass(slots=True)
class Watch:
    settings: MonitoringSettings
    shadow: VersionRef | None = None


@dataclass(frozen=True)
class Capture:
    """A request's raw rows, for the log or a shadow. `rows` are the first of `count`."""

    ref: VersionRef
    watch: Watch
    rows: Rows
    count: int
    options: ScoringOptions
    outputs: Floats


@dataclass(slots=True)
class Seen:
    """`numbers` and `outputs` are a sample of `rows`. `capture` is pickled, so that its size is known."""

    ref: VersionRef
    watch: Watch
    rows: int
    histograms: Histograms | None
    numbers: Floats
    outputs: Floats
    capture: bytes | None


def assign(plan: Plan, ref: VersionRef, choice: int | str | None, headers: Headers) -> tuple[VersionRef, Watch | None]:
    """A request that names a version, or another alias than production, gets that version alone."""
    settings, canary, shadow = plan.monitoring, plan.split.canary, None
    if choice is None or choice == PRODUCTION:
        if canary and plan.canary and _lot(canary, plan.canary, headers) < canary.share:
            ref = plan.canary
        else:
            shadow = plan.shadow
    return ref, Watch(settings, shadow) if settings.drift or settings.log or shadow else None


def _lot(canary: Canary, ref: VersionRef, headers: Headers) -> float:
    """A key keeps its lot as the share rises, and draws a new one for the next canary."""
    key = dict(headers).get(canary.sticky_header.lower().encode())
    if not key:
        return random.random()
    return int.from_bytes(hashlib.blake2b(key, digest_size=6, key=ref.id.encode()).digest()) / 2**48


def observe(watch: Watch, served: Served, rows: Rows, options: ScoringOptions, answer: Answer) -> Seen:
    """Runs wherever the prediction did, and gives little enough to be sent back from a helper process."""
    numbers, outputs, count, capture = answer.values.numbers, answer.outputs, rows.count, None
    if watch.settings.log or watch.shadow:
        capture = _capture(watch, served, rows, options, outputs)
    if count > FEWEST_SAMPLED:
        size = max(FEWEST_SAMPLED, int(min(count * SAMPLED_SHARE, MOST_SAMPLED, SAMPLED_CELLS / numbers.shape[1])))
        # One row at random from each stretch, which is right for sorted and for periodic rows alike.
        chosen = ((np.arange(size) + _generator.random(size)) * (count / size)).astype(np.int64)
        numbers, outputs = numbers.take(chosen, axis=0, mode="clip"), outputs.take(chosen, axis=0, mode="clip")
    histograms = served.bundle.histograms if watch.settings.drift else None
    return Seen(served.ref, watch, count, histograms, numbers, outputs, capture)


def _capture(watch: Watch, served: Served, rows: Rows, options: ScoringOptions, outputs: Floats) -> bytes:
    count = rows.count if watch.settings.log else min(rows.count, SHADOWED_ROWS)
    by_column = {name: cells[:count] for name, cells in rows.by_column.items()}
    kept = Rows(count, None if rows.by_row is None else rows.by_row[:count], by_column)
    if id_column := getattr(options, "id_column", None):
        watch = Watch(watch.settings.model_copy(update={"id_column": id_column}), watch.shadow)
    scoring = ScoringOptions(allow_absent=options.allow_absent, threshold=options.threshold)
    try:
        return pickle.dumps(Capture(served.ref, watch, kept, rows.count, scoring, outputs[:count]))
    except RecursionError as error:  # In a column that the model ignores.
        raise Malformed("json_too_deep", "The JSON is nested too deeply to be logged or shadowed.") from error
