"""Text to weighted counts of its words or characters."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from app.arrays import Floats, Hashes, Ints
from app.inference import sparse
from app.inference.packing import packable
from app.inference.scorers.base import Indices, Matrix, kernel, plain, uncounted_kernel
from app.inference.signature import Signature
from app.inference.sparse import Offsets
from app.inference.tokens import BLOCK_ROWS, HashTable, Texts, find
from app.inference.tokens import WORD as WORD
from app.inference.tokens import Tokenizer as Tokenizer
from app.inference.values import Values


@packable
@dataclass(frozen=True, eq=False)
class Ngrams:
    """`tfidf` is `(1 + log(count)) * idf`, with each row scaled to length 1."""

    source: int
    tokenizer: Tokenizer
    terms: tuple[str, ...]
    weighting: Literal["tfidf", "counts", "binary"]
    idf: Floats
    sparse: bool

    def __post_init__(self) -> None:
        object.__setattr__(self, "idf", plain(self.idf, np.float64))
        if self.idf.shape != (len(self.terms),):
            raise ValueError("n-grams need a weight for each term")

    @property
    def width(self) -> int:
        return len(self.terms)

    def transform(self, values: Values) -> Matrix:
        texts = values.texts[self.source]
        if len(texts) <= BLOCK_ROWS:
            keys = self._keys(texts, 0)
        else:
            firsts = range(0, len(texts), BLOCK_ROWS)
            keys = np.concatenate([self._keys(texts[first : first + BLOCK_ROWS], first) for first in firsts])
        parts = sparse.room_for(len(texts), len(keys))
        _weigh(keys, self.weighting == "tfidf", self.weighting == "binary", self.idf, *parts)
        if self.sparse:
            return sparse.from_parts(*parts, self.width)
        (starts, columns, cells), matrix = parts, np.zeros((len(texts), self.width))
        rows = np.arange(len(texts)).repeat(starts[1:] - starts[:-1])
        matrix[rows, columns[: len(rows)]] = cells[: len(rows)]
        return matrix

    def names(self, signature: Signature) -> list[str]:
        return [f"{signature.names[self.source]} has {term!r}" for term in self.terms]

    @cached_property
    def _table(self) -> HashTable:
        return HashTable(self.terms, self.tokenizer.unit == "word")

    def _keys(self, texts: Texts, first_row: int) -> Ints:
        """For each known n-gram, its row in the high half of a number and its column in the low; in order."""
        hashes, places, _ = self.tokenizer.grams(texts)
        keys = np.empty(len(hashes), np.int64)
        keys = keys[: _look_up(hashes, places, first_row, *self._table.arrays, keys)]
        keys.sort()
        return keys


@uncounted_kernel
def _look_up(grams: Hashes, places: Indices, first_row: int, hashes: Hashes, slots: Indices, keys: Ints) -> int:
    count = 0
    for gram in range(len(grams)):
        keys[count] = key = (first_row + places[gram, 0]) << 32 | find(grams[gram], hashes, slots)
        count += key >= 0
    return count


@kernel
def _weigh(
    keys: Ints, tfidf: bool, binary: bool, idf: Floats, starts: Offsets, columns: Offsets, cells: Floats
) -> None:
    at = count = 0
    for row in range(len(starts) - 1):
        squares = 0.0
        while at < len(keys) and keys[at] >> 32 == row:
            first, column = at, keys[at] & 0xFFFFFFFF
            while at < len(keys) and keys[at] == keys[first]:
                at += 1
            weight = 1.0 if binary else float(at - first)
            if tfidf:
                weight = idf[column] * (1 + math.log(weight) if weight > 1 else 1)
            columns[count], cells[count] = column, weight
            count, squares = count + 1, squares + weight * weight
        starts[row + 1] = count
        for cell in range(starts[row], count if tfidf else 0):
            cells[cell] /= math.sqrt(squares)
