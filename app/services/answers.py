"""What a prediction gives, for a protocol to write out; and the same as an Arrow table."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa

from app.arrays import Floats, Ints
from app.errors import Invalid
from app.inference.conformal import Cover
from app.inference.tasks import AnyTask, Classification, Task, named_tasks, target_place
from app.inference.values import Values
from app.notices import Notice
from app.services.raw_rows import misshapen
from app.services.snapshot import VersionRef
from app.tables.cells import Cells, text_of
from app.tables.columns import Label

PREDICTION = "prediction"


@dataclass(slots=True)
class Part:
    """One target's share of an answer. `prefix` starts the names of its columns and tensors."""

    task: Task
    outputs: Floats
    cover: Cover | None
    prefix: str = ""

    def columns(self) -> list[tuple[str, pa.Array]]:
        task, more = self.task, self.cover.columns() if self.cover else {}
        if isinstance(task, Classification):
            decided = _labels(*task.classes).take(_wrapped(task.decide(self.outputs)))
            arrays = [decided, *map(_wrapped, task.probabilities(self.outputs).T)]
        else:
            arrays = [_wrapped(self.outputs[:, 0])]
        names = [self.prefix + name for name in (*_own_names(task), *more)]
        return list(zip(names, [*arrays, *map(pa.array, more.values())], strict=True))


@dataclass(slots=True)
class Answer:
    """`task` has the threshold that the caller asked for."""

    ref: VersionRef
    task: AnyTask
    values: Values
    outputs: Floats
    notices: list[Notice]
    parts: list[Part]

    @property
    def predictions(self) -> list[Label] | list[dict[str, Label]]:
        return self.task.predictions(self.outputs)

    def part(self, target: str | None = None) -> Part:
        return self.parts[target_place([part.task.target.name for part in self.parts], target)]

    def table(self, kept: Mapping[str, Cells]) -> pa.Table:
        names, arrays = zip(*(column for part in self.parts for column in part.columns()), strict=True)
        for name in set(kept).intersection(names):
            message = f"The column {name!r} cannot be kept, since the output has one of that name. Rename it."
            raise Invalid.at("column_name_taken", message, column=name)
        return pa.Table.from_arrays([*map(as_array, kept.values()), *arrays], [*kept, *names])


def output_names(task: AnyTask) -> list[str]:
    return [prefix + name for prefix, own in named_tasks(task) for name in _own_names(own)]


def _own_names(task: Task) -> list[str]:
    classes = task.classes if isinstance(task, Classification) else ()
    return [PREDICTION, *(f"probability_{text_of(label)}" for label in classes)]


def as_array(cells: Cells) -> pa.Array | pa.ChunkedArray:
    """Values of several types become text, since a column has one."""
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        return cells
    kinds = set(map(type, cells)) - {type(None)}
    if len(kinds) == 1 and kinds <= {str, bool, float}:
        return pa.array(cells)
    if kinds and kinds <= {int, float}:
        try:
            return pa.array(cells)
        except pa.ArrowInvalid, OverflowError:
            pass  # Too large to be held exactly.
    return pa.array([cell if isinstance(cell, str) else _id_text(cell) for cell in cells], pa.string())


@lru_cache(maxsize=256, typed=True)
def _labels(*classes: Label) -> pa.Array:
    return as_array(classes)


def _wrapped(numbers: Floats | Ints) -> pa.Array:
    """Without the look at every kind of input that `pa.array` takes."""
    buffer = pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, buffer], null_count=0)


def _id_text(cell: object) -> str | None:
    try:
        return text_of(cell)
    except ValueError as error:
        raise misshapen("id_column", "a column of single values") from error
