from dataclasses import dataclass
from itertools import pairwise

from app.arrays import Floats
from app.inference.packing import packable
from app.inference.scorers.base import Matrix, require
from app.inference.scorers.linear import Linear


@packable
@dataclass(frozen=True, eq=False)
class Network:
    """Each layer's link is its activation."""

    layers: tuple[Linear, ...]

    def __post_init__(self) -> None:
        fitting = all(len(layer.bias) == len(above.weights) for layer, above in pairwise(self.layers))
        require(self.layers and fitting, "layers that fit each other")

    def score(self, matrix: Matrix) -> Floats:
        outputs = self.layers[0].score(matrix)
        for layer in self.layers[1:]:
            outputs = layer.score(outputs)
        return outputs
