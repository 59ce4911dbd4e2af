"""What a tagger sees of a token: one attribute for each template, from its own row or a neighbour's."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import groupby, repeat
from operator import itemgetter

import numpy as np

from app.arrays import Floats, Ints
from app.inference.packing import packable
from app.inference.scorers.base import kernel
from app.inference.sequences.grouping import Sequences, factorized
from app.inference.values import Values
from app.tables.columns import Column

MARKS = {"Lu": "X", "Lt": "X", "Ll": "x", "Lm": "x", "Lo": "x", "Mn": "x", "Mc": "x", "Nd": "d"}


@packable
@dataclass(frozen=True)
class Token(Column):
    """A text in which `?` is a token like any other."""

    def read_cell(self, cell: object) -> float | str | None:
        return "?" if isinstance(cell, str) and cell.strip() == "?" else Column.read_cell(self, cell)


@lru_cache(maxsize=2**15)
def shape(word: str) -> str:
    """`Xx-d` for `Covid-19`."""
    marks = (MARKS.get(unicodedata.category(character), character) for character in word)
    return "".join(mark for mark, _ in groupby(marks))


FORMS: dict[str, Callable[[str], str]] = {
    "word": str,
    "lower": str.lower,
    "shape": shape,
    "kind": lambda word: f" {shape(word)[:4]}",  # No word starts with a space.
    **{f"prefix{size}": itemgetter(slice(size)) for size in (2, 3)},
    **{f"suffix{size}": itemgetter(slice(-size, None)) for size in (1, 2, 3)},
}


@dataclass(frozen=True)
class Reading:
    """Some rows, with each form of each distinct text worked out once."""

    values: Values
    _distinct: dict[int, tuple[Ints, list[str]]] = field(default_factory=dict)
    _forms: dict[tuple[int, str], list[str]] = field(default_factory=dict)

    def positions(self, source: int) -> Ints:
        """Of each row among the `forms`."""
        return self._texts(source)[0]

    def forms(self, source: int, form: str) -> list[str]:
        if (source, form) not in self._forms:
            self._forms[source, form] = list(map(FORMS[form], self._texts(source)[1]))
        return self._forms[source, form]

    def _texts(self, source: int) -> tuple[Ints, list[str]]:
        if source not in self._distinct:
            self._distinct[source] = factorized(self.values.texts[source])
        return self._distinct[source]


@packable
@dataclass(frozen=True, eq=False)
class Wording:
    """A form of a text: one of `keys`, or failing that its `fallback` form, or else unknown."""

    source: int
    offset: int
    form: str
    keys: tuple[str, ...]
    fallback: str | None = None

    @property
    def size(self) -> int:
        return len(self.keys) + 1

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {key: code for code, key in enumerate(self.keys)}

    def codes(self, reading: Reading) -> Ints:
        find, forms = self._codes.get, reading.forms(self.source, self.form)
        unknown = repeat(len(self.keys))
        otherwise = (
            map(find, reading.forms(self.source, self.fallback), unknown, strict=False) if self.fallback else unknown
        )
        codes = np.fromiter(map(find, forms, otherwise, strict=False), np.int64, len(forms))
        return codes[reading.positions(self.source)]


@packable
@dataclass(frozen=True, eq=False)
class Binning:
    """The range that a number, or a category's code, lies in. The last edge is infinite, and missing comes after."""

    source: int
    offset: int
    edges: Floats

    @property
    def size(self) -> int:
        return len(self.edges) + 1

    def codes(self, reading: Reading) -> Ints:
        return np.asarray(self.edges.searchsorted(reading.values.numbers[:, self.source]))


type Template = Wording | Binning


@packable
@dataclass(frozen=True, eq=False)
class Templates:
    """Attributes are numbered template by template: its codes, then one for a neighbour beyond the sequence's ends."""

    items: tuple[Template, ...]

    @cached_property
    def starts(self) -> Ints:
        """Each template's first attribute, and then the number of all."""
        return np.cumsum([0, *(template.size + 1 for template in self.items)])

    @cached_property
    def _offsets(self) -> Ints:
        return np.array([template.offset for template in self.items])

    def attributes(self, values: Values, sequences: Sequences) -> Ints:
        """A row for each token, in the order of `sequences`."""
        reading = Reading(values)
        codes = np.array([template.codes(reading) for template in self.items])
        attributes = np.empty(codes.shape[::-1], np.int64)
        _gather(codes, sequences.order, sequences.bounds, self._offsets, self.starts, attributes)
        return attributes


def wordings(reading: Reading, source: int, forms: Sequence[str], offsets: Sequence[int]) -> list[Wording]:
    """With the keys that these rows have."""
    keys = {form: tuple(dict.fromkeys(reading.forms(source, form))) for form in forms}
    return [Wording(source, offset, form, keys[form]) for offset in offsets for form in forms]


@kernel
def _gather(codes: Ints, order: Ints, bounds: Ints, offsets: Ints, starts: Ints, attributes: Ints) -> None:
    for sequence in range(len(bounds) - 1):
        first, end = bounds[sequence], bounds[sequence + 1]
        for at in range(first, end):
            for template in range(len(offsets)):
                other = at + offsets[template]
                if first <= other < end:
                    attributes[at, template] = starts[template] + codes[template, order[other]]
                else:
                    attributes[at, template] = starts[template + 1] - 1
