"""Matrix columns from the vectors that cells carry."""

import math
from dataclasses import dataclass

import numpy as np

from app.arrays import Floats
from app.inference.packing import packable
from app.inference.signature import Signature
from app.inference.values import Values
from app.inference.vectored import vectors_of

CHANNELS = {1: ("",), 3: (" red", " green", " blue")}


@packable
@dataclass(frozen=True, eq=False)
class Vectors:
    """`(vector - shift) / scale`, with `fill` for the vector of a missing cell."""

    source: int
    fill: Floats
    shift: Floats
    scale: float
    least: float = -math.inf

    @property
    def width(self) -> int:
        return len(self.fill)

    def transform(self, values: Values) -> Floats:
        cells = values.texts[self.source]
        matrix = vectors = vectors_of(cells).reshape(-1, self.width)
        if len(vectors) < len(cells):
            matrix = np.tile(self.fill, (len(cells), 1))
            matrix[cells != ""] = vectors
        scaled: Floats = matrix - self.shift
        scaled /= self.scale
        return scaled if self.least == -math.inf else np.maximum(scaled, self.least)

    def names(self, signature: Signature) -> list[str]:
        column = signature.columns[self.source]
        if not column.shape:
            return [f"{column.name} embedding {number + 1}" for number in range(self.width)]
        channels = CHANNELS[column.shape[2]]
        return [f"{column.name} pixel ({y}, {x}){channels[at]}" for y, x, at in np.ndindex(column.shape)]
