"""Typed values to matrix columns, in one kernel driven by a table with a row for each column."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from app.arrays import Floats
from app.inference.packing import packable
from app.inference.scorers.base import Bytes, inlined, plain, uncounted_kernel
from app.inference.signature import Signature
from app.inference.values import Values

# Libraries that compute in float32 refuse anything much larger.
LARGEST = 1e30
DAY_SECONDS = 86_400
BLOCK_ROWS = 32  # Filled a column at a time, within the processor's cache.


class Read(IntEnum):
    """What is taken from the source column, or from it and another."""

    VALUE = 0
    LOG = 1
    YEAR = 2
    MONTH = 3
    DAY = 4
    WEEKDAY = 5
    HOUR = 6
    SUM = 7
    DIFFERENCE = 8
    PRODUCT = 9
    RATIO = 10


class Form(IntEnum):
    """What is made of it, with the column's stretch of the table."""

    SAME = 0
    MISSING = 1
    EQUALS = 2  # The table holds the value to compare with.
    LOOKUP = 3  # One entry a category code, then one for every other code.
    INTERPOLATE = 4  # Rising knots, then the value at each.


@dataclass(frozen=True)
class Output:
    """One matrix column: `(clip(form(read(source)), low, high) - shift) / scale`, with `fill` in place of NaN."""

    source: int
    read: Read = Read.VALUE
    other: int = 0
    form: Form = Form.SAME
    table: Sequence[float] | Floats = field(default=(), compare=False)
    fill: float = math.nan
    low: float = -LARGEST
    high: float = LARGEST
    shift: float = 0.0
    scale: float = 1.0


_WHOLE = ("source", "read", "other", "form")
_REAL = ("fill", "low", "high", "shift", "scale")
_OUTPUT = np.dtype([*((name, "<i4") for name in (*_WHOLE, "start", "size")), *((name, "<f8") for name in _REAL)])
_SYMBOLS = {Read.SUM: "+", Read.DIFFERENCE: "-", Read.PRODUCT: "*", Read.RATIO: "/"}


@packable
@dataclass(frozen=True, eq=False)
class Encoding:
    inputs: int
    outputs: NDArray[np.void]
    table: Floats

    def __post_init__(self) -> None:
        object.__setattr__(self, "table", plain(self.table, np.float64))
        outputs = self.outputs
        sources = np.concatenate([outputs["source"], outputs["other"]])
        least_size = np.select([outputs["form"] == Form.INTERPOLATE, outputs["form"] >= Form.EQUALS], [2, 1])
        inside = (outputs["start"] >= 0) & (outputs["start"].astype(np.int64) + outputs["size"] <= len(self.table))
        if not (((sources >= 0) & (sources < self.inputs)).all() and (inside & (outputs["size"] >= least_size)).all()):
            raise ValueError("an encoding points outside its arrays")

    @classmethod
    def of(cls, inputs: int, outputs: Sequence[Output]) -> Self:
        starts = np.cumsum([0, *(len(output.table) for output in outputs)])
        rows = [
            (*(getattr(out, name) for name in _WHOLE), start, len(out.table), *(getattr(out, name) for name in _REAL))
            for out, start in zip(outputs, starts, strict=False)
        ]
        return cls(inputs, np.array(rows, _OUTPUT), np.concatenate([np.empty(0), *(out.table for out in outputs)]))

    @property
    def width(self) -> int:
        return len(self.outputs)

    def columns(self) -> list[Output]:
        return [
            Output(source, Read(read), other, Form(form), self.table[start : start + size], *real)
            for source, read, other, form, start, size, *real in self.outputs.tolist()
        ]

    def transform(self, values: Values) -> Floats:
        numbers = values.numbers
        if numbers.shape[1] != self.inputs:
            raise ValueError(f"the encoding takes {self.inputs} inputs, not {numbers.shape[1]}")
        matrix = np.empty((len(numbers), len(self.outputs)))
        _encode(plain(numbers, np.float64), self._bytes, self.table, matrix)
        return matrix

    def names(self, signature: Signature) -> list[str]:
        return [_name(output, signature) for output in self.columns()]

    @cached_property
    def _bytes(self) -> Bytes:
        """Numba is slow to recognise a record type."""
        return self.outputs.astype(_OUTPUT).view(np.uint8)


def _name(output: Output, signature: Signature) -> str:
    name = signature.names[output.source]
    if output.read in _SYMBOLS:
        name = f"{name} {_SYMBOLS[output.read]} {signature.names[output.other]}"
    elif output.read is not Read.VALUE:
        name = f"{output.read.name.lower()}({name})"
    if output.form is Form.EQUALS:
        value = output.table[0]
        return f"{name} = {signature.inputs[output.source].show(value) if output.read is Read.VALUE else int(value)}"
    return name + {Form.MISSING: " is missing", Form.LOOKUP: " (encoded)"}.get(output.form, "")


@inlined
def _calendar(seconds: float, read: int) -> float:
    days = math.floor(seconds / DAY_SECONDS)
    if read == Read.HOUR:
        return math.floor((seconds - days * DAY_SECONDS) / 3600)
    if read == Read.WEEKDAY:
        return (days + 3) % 7
    # The Gregorian calendar repeats every 400 years, and is simplest counted from the first of March.
    era, day = divmod(days + 719_468, 146_097)
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day -= 365 * year + year // 4 - year // 100
    month = (5 * day + 2) // 153
    if read == Read.DAY:
        return day - (153 * month + 2) // 5 + 1
    if read == Read.MONTH:
        return (month + 2) % 12 + 1
    return 400 * era + year + (month >= 10)


@inlined
def _read(value: float, other: float, read: int) -> float:
    if read == Read.LOG:
        return math.copysign(math.log1p(abs(value)), value)
    if read <= Read.HOUR:
        return value if math.isnan(value) else _calendar(value, read)
    if read == Read.SUM:
        return value + other
    if read == Read.DIFFERENCE:
        return value - other
    if read == Read.PRODUCT:
        return value * other
    return value / other if other != 0 else math.nan


@inlined
def _interpolate(value: float, table: Floats, start: int, knots: int) -> float:
    low, high = start, start + knots - 1
    if value <= table[low] or value >= table[high]:
        return float(table[knots + (low if value <= table[low] else high)])
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if table[middle] <= value else (low, middle)
    share = (value - table[low]) / (table[high] - table[low])
    return float(table[knots + low] + share * (table[knots + high] - table[knots + low]))


@inlined
def _scaled(value: float, output: Any) -> float:
    value = (min(max(value, output.low), output.high) - output.shift) / output.scale
    return float(min(max(value, -LARGEST), LARGEST))


@inlined
def _formed(value: float, output: Any, table: Floats) -> float:
    if output.form == Form.EQUALS:
        return 1.0 if value == table[output.start] else 0.0
    if output.form == Form.MISSING:
        return 1.0 if math.isnan(value) else 0.0
    if output.form == Form.SAME or math.isnan(value):
        return value
    if output.form == Form.LOOKUP:
        last = output["size"] - 1
        return float(table[output.start + (int(value) if 0 <= value < last else last)])
    return _interpolate(value, table, output.start, output["size"] // 2)


@uncounted_kernel
def _encode(numbers: Floats, records: Bytes, table: Floats, matrix: Floats) -> None:
    outputs: Any = records.view(_OUTPUT)
    for first in range(0, len(numbers), BLOCK_ROWS):
        stop = min(first + BLOCK_ROWS, len(numbers))
        for column in range(len(outputs)):
            output = outputs[column]
            if output.form == Form.EQUALS and output.read == Read.VALUE:  # One-hot columns, which are the most.
                source, wanted, no, yes = output.source, table[output.start], _scaled(0.0, output), _scaled(1.0, output)
                for row in range(first, stop):
                    matrix[row, column] = yes if numbers[row, source] == wanted else no
                continue
            for row in range(first, stop):
                value = numbers[row, output.source]
                if output.read != Read.VALUE:
                    value = _read(value, numbers[row, output.other], output.read)
                value = _formed(value, output, table)
                value = output.fill if math.isnan(value) else value
                matrix[row, column] = value if math.isnan(value) else _scaled(value, output)
