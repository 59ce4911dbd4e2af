"""Real rows to try a version on. They are training data, so they need the scope `read`."""

from dataclasses import dataclass

import numpy as np

from app.inference.sequences.grouping import IDS
from app.inference.tasks import Classification, Tagging
from app.learning.explaining.explainer import shown_row
from app.learning.results import open_evidence
from app.learning.rows import Rows
from app.services.context import Context
from app.services.snapshot import VersionRef
from app.storage import Storage
from app.tables.columns import Label

MOST_TOKENS = 200


@dataclass(frozen=True)
class Example:
    """`rows` is one row, or for a tagger one sequence. `labels` are by target, where the row has them."""

    rows: list[dict[str, Label | None]]
    labels: dict[str, list[Label]]
    held_out: bool


def example(context: Context, ref: VersionRef, number: int) -> Example:
    """A test row, where the version has any. Numbers go round."""
    return context.helpers.call(_example, context.storage, ref, number)


def _example(storage: Storage, ref: VersionRef, number: int) -> Example:
    members = open_evidence(storage.read(ref.evidence_key))
    samples = [evidence.held_out or evidence.fitted for evidence in members]
    rows = samples[0]
    chosen = [number % len(rows)]
    if isinstance(rows.task, Tagging):
        ids = rows.values.texts[IDS]
        distinct = list(dict.fromkeys(ids))
        chosen = np.flatnonzero(ids == distinct[number % len(distinct)])[:MOST_TOKENS].tolist()
    # Targets share their sample wherever they are labelled on the same rows.
    labels = {one.task.target.name: _labels(one, chosen) for one in samples if one.values is rows.values}
    shown = [shown_row(rows.signature.inputs, rows.values, row) for row in chosen]
    return Example(shown, labels, rows is members[0].held_out)


def _labels(rows: Rows, chosen: list[int]) -> list[Label]:
    task = rows.task
    return [task.classes[int(y)] if isinstance(task, Classification) else y for y in rows.y[chosen].tolist()]
