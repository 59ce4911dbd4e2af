"""The runs of tokens that tags mark out, read as the CoNLL scorer reads BIO, BIOES and their kin."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from app.arrays import Bools, Floats, Ints
from app.inference.tasks import Tagging

OUTSIDE = "O"
NO_SPAN = -1
PREFIXED = re.compile(r"([BIMELSU])[-_](.+)", re.DOTALL)
OPENING, CLOSING = ("B", "S", "U"), ("E", "L", "S", "U")


@dataclass(frozen=True)
class Spans:
    """Each span is held by its first row, as its place in `kinds`. One more kind is for tags that the model lacks.

    `found` is 1 where a predicted span has the same kind and tokens as an actual one, and NaN if that cannot be told.
    """

    kinds: list[str]
    actual: Ints
    predicted: Ints
    found: Floats

    @classmethod
    def of(cls, task: Tagging, y: Floats, outputs: Floats) -> Self:
        """A row with no label is outside every span."""
        scheme, (keys, places) = _Scheme.of(task), task.whereabouts(outputs)
        order = np.argsort(keys, kind="stable")
        follows = (np.diff(keys[order], prepend=np.nan) == 0) & (np.diff(places[order], prepend=np.nan) == 1)
        unknown, unlabelled = len(task.classes), len(task.classes) + 1
        labels = np.where(y < 0, unknown, np.nan_to_num(y, nan=unlabelled)).astype(np.int64)
        (actual, length), (predicted, other_length) = (
            scheme.read(tags[order], follows) for tags in (labels, task.decide(outputs))
        )
        found = np.where(predicted == NO_SPAN, 0.0, (actual == predicted) & (length == other_length))
        found[(predicted != NO_SPAN) & np.isnan(keys)] = np.nan
        back = np.argsort(order)
        return cls(scheme.kinds, actual[back], predicted[back], found[back])

    def take(self, rows: Ints | Bools) -> Spans:
        return Spans(self.kinds, self.actual[rows], self.predicted[rows], self.found[rows])


@dataclass(frozen=True)
class _Scheme:
    """An item for each tag, then one for an unknown tag and one for none."""

    kinds: list[str]
    kind_of: Ints
    opens: Bools
    closes: Bools

    @classmethod
    def of(cls, task: Tagging) -> Self:
        """Letters alone are prefixes only where all the tags are such. A run of any other tag is one span."""
        tags = list(map(str, task.classes))
        bare = "B" in tags and set(tags) <= set("BIMELSUO")
        parsed = [match.groups() if (match := PREFIXED.fullmatch(tag)) else ("I", tag) for tag in tags]
        parsed = [(tag, OUTSIDE if tag == OUTSIDE else "span") for tag in tags] if bare else parsed
        kinds = sorted({kind for tag, (_, kind) in zip(tags, parsed, strict=True) if tag != OUTSIDE})
        kind_of = [
            NO_SPAN if tag == OUTSIDE else kinds.index(kind) for tag, (_, kind) in zip(tags, parsed, strict=True)
        ]
        prefixes = [*(prefix for prefix, _ in parsed), "I", "I"]
        return cls(
            kinds, np.array([*kind_of, len(kinds), NO_SPAN]), np.isin(prefixes, OPENING), np.isin(prefixes, CLOSING)
        )

    def read(self, tags: Ints, follows: Bools) -> tuple[Ints, Ints]:
        """The kind of span that starts at each token, and the length of the run that the token is in."""
        kinds = self.kind_of[tags]
        starts = self.opens[tags] | ~follows | np.roll(self.closes[tags], 1) | (kinds != np.roll(kinds, 1))
        runs = starts.cumsum()
        return np.where(starts, kinds, NO_SPAN), np.bincount(runs)[runs]
