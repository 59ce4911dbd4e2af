"""Text to weighted counts of its words or characters."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from app.arrays import Floats
from app.inference.packing import packable
from app.inference.scorers.base import Matrix
from app.inference.signature import Signature
from app.inference.values import Values

WORD = re.compile(r"\w+|[^\w\s.,]")


@packable
@dataclass(frozen=True)
class Tokenizer:
    unit: Literal["word", "character"]
    shortest: int
    longest: int
    stop_words: tuple[str, ...] = ()

    @cached_property
    def _stopped(self) -> frozenset[str]:
        return frozenset(self.stop_words)

    def __call__(self, text: str) -> list[str]:
        sizes = range(self.shortest, self.longest + 1)
        if self.unit == "character":
            text = f" {' '.join(text.lower().split())} "
            return [text[start : start + size] for size in sizes for start in range(len(text) - size + 1)]
        words = [word for word in WORD.findall(text.lower()) if word not in self._stopped]
        return [" ".join(words[start : start + size]) for size in sizes for start in range(len(words) - size + 1)]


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

    @property
    def width(self) -> int:
        return len(self.terms)

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {term: column for column, term in enumerate(self.terms)}

    def transform(self, values: Values) -> Matrix:
        from scipy.sparse import csr_array

        columns: list[int] = []
        counts: list[int] = []
        ends = [0]
        for text in values.texts[self.source]:
            found = Counter(sorted(c for c in map(self._columns.get, self.tokenizer(text)) if c is not None))
            columns += found
            counts += found.values()
            ends.append(len(columns))
        arrays = np.array(counts, np.float64), np.array(columns, np.int32), np.array(ends, np.int32)
        return self.weigh(csr_array(arrays, shape=(len(values), self.width)))

    def weigh(self, counts: Matrix) -> Matrix:
        """Turns a CSR array of counts, in place, into this block's output."""
        if self.weighting == "binary":
            counts.data[:] = 1
        elif self.weighting == "tfidf":
            weights = (1 + np.log(counts.data)) * self.idf[counts.indices]
            rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
            counts.data[:] = weights / np.sqrt(np.bincount(rows, weights**2))[rows]
        return counts if self.sparse else counts.toarray()

    def names(self, signature: Signature) -> list[str]:
        return [f"{signature.names[self.source]} has {term!r}" for term in self.terms]
