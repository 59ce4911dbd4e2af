"""Texts to the hashes of their n-grams, in one kernel for training and serving.

A text is first spelled out in lower case with one space between its words. A term is then a stretch of that spelling,
and is known by a 64-bit hash of its characters.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Literal, TypeAlias

import numpy as np

from app.arrays import Hashes, Ints, Objects
from app.inference.packing import packable
from app.inference.scorers.base import Bytes, Indices, kernel

Texts: TypeAlias = Sequence[str] | Objects

WORD = re.compile(r"\w+|[^\w\s.,]")
BLOCK_ROWS = 2048
SEED = np.uint64(0x243F6A8885A308D3)
UNKNOWN, SPACE, PAUSE, SIGN, LETTER = range(5)
_KINDS = np.zeros(0x110000, np.uint8)  # Of each character, by WORD; filled in as characters are met.


class HashTable:
    """`arrays` are for `find`: the hashes in order, where those with each leading bits start, and their positions."""

    def __init__(self, terms: Texts) -> None:
        hashes = np.empty(len(terms), np.uint64)
        _hash_each(*_characters(terms), hashes)
        order = np.argsort(hashes)
        buckets = _bucket.py_func(hashes[order], np.uint64(len(terms) + 1))  # type: ignore[attr-defined]
        self.arrays = hashes[order], np.searchsorted(buckets, np.arange(len(terms) + 2)), order


@packable
@dataclass(frozen=True)
class Tokenizer:
    unit: Literal["word", "character"]
    shortest: int
    longest: int
    stop_words: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not 1 <= self.shortest <= self.longest:
            raise ValueError("n-grams need sizes from 1 up")

    def grams(self, texts: Texts) -> tuple[Hashes, Indices, Indices]:
        """For each n-gram its hash, and its text's number with its start and stop in the spelling; and the spelling."""
        lowered = [text.lower() for text in texts]
        characters, ends = _characters(lowered)
        spelling = np.empty(2 * len(characters) + 2 * len(ends), np.uint32)
        room = (len(characters) + 2 * len(ends)) * (self.longest - self.shortest + 1)
        hashes, places = np.empty(room, np.uint64), np.empty((room, 3), np.uint32)
        arguments = (self.unit == "word", self.shortest, self.longest, *self._stopped.arrays, spelling, hashes, places)
        while (count := _grams(characters, ends, _KINDS, *arguments)) < 0:
            _learn_kinds(characters)
        return hashes[:count], places[:count], spelling

    def vocabulary(self, texts: Texts) -> list[str]:
        """Every term that occurs, in alphabetical order."""
        terms: set[str] = set()
        for first in range(0, len(texts), BLOCK_ROWS):
            hashes, places, spelling = self.grams(texts[first : first + BLOCK_ROWS])
            spans = places[np.unique(hashes, return_index=True)[1], 1:]
            spelled = spelling[: spans.max(initial=0)].tobytes().decode("utf-32-le", "surrogatepass")
            terms.update(spelled[start:stop] for start, stop in spans.tolist())
        return sorted(terms)

    @cached_property
    def _stopped(self) -> HashTable:
        return HashTable(self.stop_words if self.unit == "word" else ())


def _characters(texts: Texts) -> tuple[Indices, Ints]:
    """All in one array, and where each text ends."""
    joined = bytearray("".join(texts), "utf-32-le", "surrogatepass")
    return np.frombuffer(joined, np.uint32), np.fromiter(accumulate(map(len, texts)), np.int64, len(texts))


def _learn_kinds(characters: Indices) -> None:
    for code in np.unique(characters[_KINDS[characters] == UNKNOWN]).tolist():
        word = WORD.match(2 * chr(code))
        _KINDS[code] = (SIGN, LETTER)[word.end() - 1] if word else SPACE if chr(code).isspace() else PAUSE


@kernel
def _mix(state: np.uint64, character: np.uint32) -> np.uint64:
    state = (state ^ character) * np.uint64(0x9E3779B97F4A7C15)
    return state ^ state >> np.uint64(29)


@kernel
def _bucket(state: np.uint64, buckets: np.uint64) -> np.uint64:
    return (state >> np.uint64(32)) * buckets >> np.uint64(32)


@kernel
def find(wanted: np.uint64, hashes: Hashes, starts: Ints, positions: Ints) -> int:
    """The position of a term in a HashTable, or -1."""
    bucket = np.int64(_bucket(wanted, np.uint64(len(starts) - 1)))
    position = -1
    for at in range(starts[bucket], starts[bucket + 1]):
        position = positions[at] if hashes[at] == wanted else position
    return position


@kernel
def _hash_each(characters: Indices, ends: Ints, hashes: Hashes) -> None:
    for term in range(len(ends)):
        hashes[term] = SEED
        for at in range(ends[term - 1] if term else 0, ends[term]):
            hashes[term] = _mix(hashes[term], characters[at])


@kernel
def _grams(  # noqa: C901  One kernel, since Numba compiles a function again into each of its callers.
    characters: Indices,
    ends: Ints,
    kinds: Bytes,
    by_word: bool,
    shortest: int,
    longest: int,
    stop_hashes: Hashes,
    stop_starts: Ints,
    stop_positions: Ints,
    spelling: Indices,
    hashes: Hashes,
    places: Indices,
) -> int:
    """How many n-grams were written; -1 if the kind of some character is not known yet."""
    at = length = count = 0
    for text in range(len(ends)):
        # Every word is followed by a space. Runs of characters also take in one before the first.
        first = length
        if not by_word:
            spelling[length] = 32
            length += 1
        while at < ends[text]:
            kind, start, state = kinds[characters[at]], length, SEED
            if kind == UNKNOWN:
                return -1
            if kind == SPACE or (kind == PAUSE and by_word):
                at += 1
                continue
            while True:
                spelling[length], state = characters[at], _mix(state, characters[at])
                at, length = at + 1, length + 1
                following = kinds[characters[at]] if at < ends[text] else SPACE
                if not (kind == following == LETTER if by_word else following > SPACE):
                    break
            spelling[length] = 32
            stopped = len(stop_hashes) > 0 and find(state, stop_hashes, stop_starts, stop_positions) >= 0
            length = start if stopped else length + 1

        for start in range(first, length):
            if by_word and start > first and spelling[start - 1] != 32:
                continue
            state, size = SEED, 0
            for stop in range(start + 1, length + 1 - by_word):
                state = _mix(state, spelling[stop - 1])
                if not by_word or spelling[stop] == 32:
                    size += 1
                    if size >= shortest:
                        hashes[count], places[count, 0], places[count, 1], places[count, 2] = state, text, start, stop
                        count += 1
                    if size == longest:
                        break
    return count
