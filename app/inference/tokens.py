"""Texts to the hashes of their n-grams, in one kernel for training and serving.

A text is first spelled out in lower case with one space between its words. A term is then a stretch of that spelling,
and is known by a 64-bit hash of its units: its characters, or the hashes of its words.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Literal

import numpy as np

from app.arrays import Hashes, Ints, Objects
from app.inference.packing import packable
from app.inference.scorers.base import Bytes, Indices, inlined, kernel

type Texts = Sequence[str] | Objects

WORD = re.compile(r"\w+|[^\w\s.,]")
BLOCK_ROWS = 2048
SLOTS_A_TERM = 8  # So many that the first slot nearly always settles a search.
SEED = np.uint64(0x243F6A8885A308D3)
UNKNOWN, SPACE, PAUSE, SIGN, LETTER = range(5)
_KINDS = np.zeros(0x110000, np.uint8)  # Of each character, by WORD; filled in as characters are met.


class HashTable:
    """`arrays` are for `find`: a spare hash and those of the terms, and slots with places among these; 0 if free."""

    def __init__(self, terms: Texts, by_word: bool) -> None:
        self.arrays = np.zeros(len(terms) + 1, np.uint64), np.zeros(SLOTS_A_TERM * len(terms) + 1, np.uint32)
        _fill(*_characters(terms), by_word, *self.arrays)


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
        characters, ends = _characters(list(map(str.lower, texts)))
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
        return HashTable(self.stop_words if self.unit == "word" else (), by_word=True)


def _characters(texts: Texts) -> tuple[Indices, Ints]:
    """All in one array, and where each text ends."""
    joined = bytearray("".join(texts), "utf-32-le", "surrogatepass")
    return np.frombuffer(joined, np.uint32), np.fromiter(accumulate(map(len, texts)), np.int64, len(texts))


def _learn_kinds(characters: Indices) -> None:
    for code in np.unique(characters[_KINDS[characters] == UNKNOWN]).tolist():
        word = WORD.match(2 * chr(code))
        _KINDS[code] = (SIGN, LETTER)[word.end() - 1] if word else SPACE if chr(code).isspace() else PAUSE


@inlined
def _mix(state: np.uint64, unit: np.unsignedinteger) -> np.uint64:
    state = (state ^ np.uint64(unit)) * np.uint64(0x9E3779B97F4A7C15)
    return state ^ state >> np.uint64(29)


@inlined
def _slot(wanted: np.uint64, hashes: Hashes, slots: Indices) -> np.uint64:
    """The term's own, or else a free one."""
    slot = (wanted >> np.uint64(32)) * np.uint64(len(slots)) >> np.uint64(32)
    while min(hashes[slots[slot]] ^ wanted, np.uint64(slots[slot])):  # One test, whose outcome is easy to guess.
        slot = (slot + np.uint64(1)) % np.uint64(len(slots))
    return slot


@inlined
def find(wanted: np.uint64, hashes: Hashes, slots: Indices) -> int:
    """The position of a term in a HashTable, or -1."""
    return int(np.int64(slots[_slot(wanted, hashes, slots)]) - 1)


@kernel
def _fill(characters: Indices, ends: Ints, by_word: bool, hashes: Hashes, slots: Indices) -> None:
    for term in range(len(ends)):
        state = word = SEED
        for character in characters[ends[term - 1] if term else 0 : ends[term]]:
            if not by_word:
                state = _mix(state, character)
            elif character == 32:
                state, word = _mix(state, word), SEED
            else:
                word = _mix(word, character)
        hashes[term + 1] = state = _mix(state, word) if by_word else state
        slots[_slot(state, hashes, slots)] = term + 1


@kernel
def _grams(  # noqa: C901  One kernel, since Numba compiles a function again into each of its callers.
    characters: Indices,
    ends: Ints,
    kinds: Bytes,
    by_word: bool,
    shortest: int,
    longest: int,
    stop_hashes: Hashes,
    stop_slots: Indices,
    spelling: Indices,
    hashes: Hashes,
    places: Indices,
) -> int:
    """How many n-grams were written; -1 if the kind of some character is not known yet."""
    units, starts = np.empty(len(spelling), np.uint64), np.empty(len(spelling) + 1, np.uint32)  # Of one text.
    at = length = count = 0
    for text in range(len(ends)):
        # Every word is followed by a space. Runs of characters also take in one before the first.
        first, found = length, 0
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
            if len(stop_hashes) > 1 and find(_mix(SEED, state), stop_hashes, stop_slots) >= 0:
                length = start
            else:
                units[found], starts[found] = state, start
                found, length = found + 1, length + 1
        if not by_word:
            found = length - first
            for unit in range(found):
                units[unit], starts[unit] = spelling[first + unit], first + unit
        starts[found] = length

        for unit in range(found):
            state = SEED
            for last in range(unit, min(unit + longest, found)):
                state = _mix(state, units[last])
                if last - unit + 1 >= shortest:
                    hashes[count], places[count, 0] = state, text
                    places[count, 1], places[count, 2] = starts[unit], starts[last + 1] - by_word
                    count += 1
    return count
