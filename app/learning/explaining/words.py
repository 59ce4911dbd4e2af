"""A text as words that can be taken out or put in."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import chain

import numpy as np

from app.arrays import Bools, Floats, Ints
from app.inference.ngrams import WORD

PRIOR_ROWS = 10
LEAST_WEIGHT = 0.01
_AROUND_WORDS = re.compile(f"({WORD.pattern})")


def words_of(text: str) -> list[str]:
    """Distinct, in lower case, in the order met."""
    return list(dict.fromkeys(word.lower() for word in WORD.findall(text)))


class Wording:
    def __init__(self, text: str) -> None:
        self.text = text
        self.words = words_of(text)
        self._pieces = [(piece, piece.lower()) for piece in _AROUND_WORDS.split(text)]
        self._own = frozenset(self.words)

    def toggled(self, words: Collection[str]) -> str:
        """Without those of these words that the text has, and with the others added at its end."""
        if not words:
            return self.text
        dropped = self._own.intersection(words)
        kept = "".join([" " if lower in dropped else piece for piece, lower in self._pieces])
        return " ".join([*kept.split(), *(word for word in words if word not in dropped)])


class WordIndex:
    """The words of each of some rows, whose predictions are `outputs`."""

    def __init__(self, texts: Iterable[str], outputs: Floats) -> None:
        from scipy.sparse import csr_array

        rows = list(map(words_of, texts))
        self.counts = Counter(chain.from_iterable(rows))
        self._places = {word: place for place, word in enumerate(self.counts)}
        places = np.array([self._places[word] for row in rows for word in row], np.int64)
        starts, shape = np.cumsum([0, *map(len, rows)]), (len(rows), len(self.counts))
        self._has = csr_array((np.ones(len(places)), places, starts), shape).tocsc()
        lifts = self._has.T @ (outputs - outputs.mean(axis=0)) / (self._has.sum(axis=0)[:, None] + PRIOR_ROWS)
        telling = (lifts**2).sum(axis=1)
        self._weights = telling / (telling.max(initial=0) or 1) + LEAST_WEIGHT

    def commonest(self, words: Iterable[str], most: int) -> list[str]:
        return sorted(words, key=lambda word: -self.counts[word])[:most]

    def rows_with(self, word: str) -> Bools:
        return np.asarray(self._has[:, self._columns([word])].sum(axis=1) > 0)

    def distances(self, text: str) -> Floats:
        """Jaccard's, to each row, with a word weighing more the more the predictions of its rows stand out."""
        words = words_of(text)
        own = self._columns(words)
        shared = self._has[:, own] @ self._weights[own]
        either = self._has @ self._weights + self._weights[own].sum() + LEAST_WEIGHT * (len(words) - len(own)) - shared
        return np.asarray(((either - shared) / either.clip(LEAST_WEIGHT)).round(12) + 0.0)

    def _columns(self, words: Iterable[str]) -> Ints:
        return np.array([self._places[word] for word in words if word in self._places], np.int64)
