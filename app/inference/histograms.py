"""Fixed bins for each input and for the prediction, so that counts from any processes and hours add up."""

from dataclasses import dataclass

import numpy as np

from app.arrays import Bools, Floats
from app.inference.packing import packable
from app.inference.scorers.base import kernel, plain, require

RUN = 5
EDGES = RUN * RUN - 1
MISSING = EDGES + 1
BINS = EDGES + 2


@packable
@dataclass(frozen=True, eq=False)
class Histograms:
    """Each array has a row for each input and a last one for the prediction (see `summary`).

    A value's bin is the number of `edges` at or below it; spare edges are infinite. An unseen category counts with
    the rarest ones. `fitted` counts training rows, and `held_out` the predictions for rows that were not fitted on.
    """

    edges: Floats
    categorical: Bools
    fitted: Floats
    held_out: Floats

    def __post_init__(self) -> None:
        object.__setattr__(self, "edges", plain(self.edges, np.float64))
        object.__setattr__(self, "categorical", plain(self.categorical, np.bool_))
        require(self.edges.shape == (len(self.categorical), EDGES), "edges for each column")

    def count(self, numbers: Floats, outputs: Floats, weight: float, sums: Floats) -> None:
        """Adds to `sums`, which has a row more: it starts with the total weight, and that of the squared weights."""
        _count(numbers, outputs, self.edges, self.categorical, weight, sums)

    @property
    def sums_shape(self) -> tuple[int, int]:
        return len(self.edges) + 1, BINS


@kernel
def summary(outputs: Floats, row: int) -> float:
    """A prediction as one number: the value, the second of two probabilities, or the likeliest of more classes."""
    return float(outputs[row, -1] if outputs.shape[1] <= 2 else outputs[row].argmax())


@kernel
def _count(numbers: Floats, outputs: Floats, edges: Floats, categorical: Bools, weight: float, sums: Floats) -> None:
    rows, inputs = numbers.shape
    if len(edges) != inputs + 1 or len(outputs) != rows or sums.shape != (inputs + 2, BINS):
        raise ValueError("these are not the histograms' columns")
    for row in range(rows):
        for column in range(inputs + 1):
            value = numbers[row, column] if column < inputs else summary(outputs, row)
            if categorical[column] and value < 0:
                value = 1e300
            # The run of edges first, then the place in it: a third of the comparisons, and no branch to guess.
            start = 0
            for run in range(1, RUN):
                start += RUN * (edges[column, run * RUN - 1] <= value)
            place = start
            for edge in range(RUN - 1):
                place += edges[column, start + edge] <= value
            sums[column, place if value == value else MISSING] += weight
    sums[-1, 0] += rows * weight
    sums[-1, 1] += rows * weight * weight


def warm() -> None:
    cell = np.zeros((1, 1))
    _count(cell, cell, np.zeros((2, EDGES)), np.zeros(2, bool), 1.0, np.zeros((3, BINS)))
