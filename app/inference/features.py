"""Typed values to the matrix that a scorer takes: blocks side by side, then steps in turn."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from app.inference.encoding import Encoding, Output
from app.inference.ngrams import Ngrams, Tokenizer
from app.inference.packing import packable
from app.inference.scorers.base import Matrix
from app.inference.signature import Signature
from app.inference.sparse import side_by_side as side_by_side
from app.inference.steps import Step
from app.inference.values import Values


class Block(Protocol):
    """An `Encoding`, `Ngrams`, or `Features` of its own."""

    def transform(self, values: Values) -> Matrix: ...

    def names(self, signature: Signature) -> list[str]: ...


@packable
@dataclass(frozen=True, eq=False)
class Features:
    blocks: tuple[Block, ...]
    steps: tuple[Step, ...] = ()

    def transform(self, values: Values) -> Matrix:
        if len(self.blocks) == 1:
            matrix = self.blocks[0].transform(values)
        else:
            matrix = side_by_side([block.transform(values) for block in self.blocks])
        for step in self.steps:
            matrix = step.apply(matrix)
        return matrix

    def names(self, signature: Signature) -> list[str]:
        """What each column of the matrix means, in the user's own words."""
        names = [name for block in self.blocks for name in block.names(signature)]
        for step in self.steps:
            names = step.rename(names)
        return names


def warm() -> None:
    values = Values(np.zeros((1, 1)), {0: np.array([""], object)})
    words = Ngrams(0, Tokenizer("word", 1, 1), ("",), "counts", np.ones(1), sparse=True)
    Features((Encoding.of(1, [Output(0)]), words)).transform(values)
