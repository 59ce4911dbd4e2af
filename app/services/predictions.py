"""The one way from raw cells to an answer. Every protocol and batch job calls `predict`, or its three steps."""

from dataclasses import replace
from typing import Any

import numpy as np

from app.arrays import Floats
from app.errors import Invalid, TooLarge
from app.inference.batches import CHUNK_ROWS, predict_in_chunks
from app.inference.joint import AnyBundle, JointBundle
from app.inference.tasks import AnyTask, Classification, MultiOutput, Task, named_tasks
from app.inference.values import Values
from app.limits import MB, Limits
from app.schemas.predictions import PredictOptions, ScoringOptions
from app.services.answers import Answer, Part
from app.services.loaded import Served
from app.services.raw_rows import Rows

BYTES_A_CELL = 4


def predict(served: Served, rows: Rows, options: ScoringOptions) -> Answer:
    values = read_values(served, rows, options)
    return answer_from(served, rows, options, values, score(served.bundle, values))


def read_values(served: Served, rows: Rows, options: ScoringOptions) -> Values:
    if rows.by_row is None:
        return served.bundle.signature.read_columns(rows.by_column, rows.count, options.allow_absent)
    return served.bundle.signature.read_rows(rows.by_row, options.allow_absent)


def score(bundle: AnyBundle, values: Values) -> Floats:
    if 0 < len(values.numbers) <= CHUNK_ROWS:
        return np.ascontiguousarray(bundle.predictor.predict(values))
    return predict_in_chunks(bundle.predictor, values, bundle.task.width)


def answer_from(served: Served, rows: Rows, options: ScoringOptions, values: Values, outputs: Floats) -> Answer:
    bundle = served.bundle
    task = task_with(bundle.task, options.threshold)
    _require_finite(outputs)
    coverage = options.coverage if isinstance(options, PredictOptions) else None
    parts = _parts(bundle, task, values, outputs, coverage)
    return Answer(served.ref, task, values, outputs, [*rows.notices, *bundle.signature.notices(values)], parts)


def _parts(bundle: AnyBundle, task: Any, values: Values, outputs: Floats, coverage: float | None) -> list[Part]:
    """`task` is the bundle's, but for its threshold."""
    if not isinstance(bundle, JointBundle):
        return [Part(task, outputs, bundle.cover(task, values, outputs, coverage) if coverage else None)]
    parts = []
    for member, (prefix, own), columns in zip(bundle.members, named_tasks(task), task.columns, strict=True):
        its = np.ascontiguousarray(outputs[:, columns])
        parts.append(Part(own, its, member.cover(own, values, its, coverage) if coverage else None, prefix))
    return parts


def require_within(limits: Limits, bundle: AnyBundle, rows: int) -> None:
    """A few bytes can stand for many cells: compressed, absent, or the probabilities of many classes."""
    if rows > limits.max_request_rows:
        message = f"The request has {rows:,} rows. {limits.describe('max_request_rows')}"
    elif rows > limits.max_request_media_rows and bundle.signature.media_seconds:
        message = f"The request has {rows:,} rows to decode or embed. {limits.describe('max_request_media_rows')}"
    elif (
        cells := rows * (len(bundle.signature.inputs) + bundle.task.width)
    ) * BYTES_A_CELL > limits.max_request_mb * MB:
        message = (
            f"The rows and their outputs have {cells:,} cells, too many megabytes. {limits.describe('max_request_mb')}"
        )
    else:
        return
    raise TooLarge("too_many_rows", f"{message} Send fewer at a time, or use POST /predict/batch.")


def task_with(task: AnyTask, threshold: float | None) -> AnyTask:
    if threshold is None:
        return task
    if isinstance(task, MultiOutput):
        return MultiOutput(tuple(_with_threshold(own, threshold) for own in task.tasks))
    return _with_threshold(task, threshold)


def _with_threshold(task: Task, threshold: float) -> Task:
    if not isinstance(task, Classification) or task.positive is None:
        message = "A threshold applies only to a model with two classes, in each target that it has, and to no tagger."
        raise Invalid.at("threshold_not_applicable", message, field="threshold")
    return replace(task, threshold=threshold)


def _require_finite(outputs: Floats) -> None:
    if 0 in np.isfinite(outputs).tobytes():  # Quicker than `all`, for one row.
        row = int(np.isfinite(outputs).all(axis=1).argmin())
        message = f"Row {row} lies so far outside the training data that its prediction is not a finite number."
        raise Invalid.at("prediction_out_of_range", message, row=row)
