"""Real rows to try a version on. They are training data, so they need the scope `read`."""

from dataclasses import dataclass

from app.inference.tasks import Classification
from app.learning.explaining.explainer import shown_row
from app.learning.results import Evidence
from app.services.context import Context
from app.services.snapshot import VersionRef
from app.storage import Storage
from app.tables.columns import Label


@dataclass(frozen=True)
class Example:
    cells: dict[str, Label | None]
    label: Label
    held_out: bool


def example(context: Context, ref: VersionRef, number: int) -> Example:
    """A test row, where the version has any. Numbers go round."""
    return context.helpers.call(_example, context.storage, ref, number)


def _example(storage: Storage, ref: VersionRef, number: int) -> Example:
    evidence = Evidence.from_bytes(storage.read(ref.evidence_key))
    rows = evidence.held_out or evidence.fitted
    row = number % len(rows)
    label = rows.task.classes[int(rows.y[row])] if isinstance(rows.task, Classification) else float(rows.y[row])
    return Example(shown_row(rows.signature.inputs, rows.values, row), label, rows is evidence.held_out)
