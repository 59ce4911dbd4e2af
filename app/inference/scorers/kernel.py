from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.arrays import Floats
from app.inference.packing import packable
from app.inference.scorers.base import Matrix, kernel, plain, require
from app.inference.scorers.linear import Linear

CHUNK_ROWS = 32


@packable
@dataclass(frozen=True, eq=False)
class Kernel:
    """`head` over `exp(-distance)` from the projected row to each centre. `centres` has one column a centre."""

    projection: Linear
    centres: NDArray[np.float32]
    head: Linear

    def __post_init__(self) -> None:
        object.__setattr__(self, "centres", plain(self.centres, np.float32))
        require(self.centres.shape == (len(self.projection.bias), len(self.head.weights)), "centres that fit")

    def score(self, matrix: Matrix) -> Floats:
        points = self.projection.score(matrix).clip(-1e9, 1e9).astype(np.float32)
        outputs = []
        for start in range(0, len(points) or 1, CHUNK_ROWS):
            chunk = points[start : start + CHUNK_ROWS]
            likeness = np.zeros((len(chunk), self.centres.shape[1]), np.float32)
            _minus_distances(chunk, self.centres, likeness)
            outputs.append(self.head.score(np.exp(likeness, likeness).astype(np.float64)))
        return np.concatenate(outputs)


@kernel
def _minus_distances(points: NDArray[np.float32], centres: NDArray[np.float32], out: NDArray[np.float32]) -> None:
    for row in range(len(points)):
        for axis in range(len(centres)):
            place = points[row, axis]
            for centre in range(centres.shape[1]):
                gap = centres[axis, centre] - place
                out[row, centre] += gap * gap
        for centre in range(centres.shape[1]):
            out[row, centre] = -np.sqrt(out[row, centre])
