"""Intervals and label sets that hold the truth about as often as asked, from how wrong out-of-fold predictions were."""

from dataclasses import dataclass
from itertools import compress
from typing import ClassVar

import numpy as np

from app.arrays import Bools, Floats
from app.errors import Invalid
from app.inference.packing import packable
from app.inference.tasks import Classification, Task
from app.tables.cells import text_of
from app.tables.columns import Label

KEPT_SCORES = 1000
MOST_BANDS, BAND_ROWS = 10, 200
LEAST_SPREAD = 0.05  # Of the mean error, so that one miss in an exact band does not widen every interval.


@packable
@dataclass(frozen=True, eq=False)
class Conformal:
    """A new row's score is at most `scores[i]` with probability `levels[i]`.

    A class's score is minus its probability. A value's score is its distance from the prediction over the usual
    error of such a prediction, which is `spreads` at `centres` and linear between them.
    """

    levels: Floats
    scores: Floats
    centres: Floats
    spreads: Floats


@dataclass(frozen=True, slots=True)
class Intervals:
    field: ClassVar[str] = "intervals"
    bounds: Floats

    def as_json(self) -> Floats:
        return self.bounds

    def columns(self) -> dict[str, Floats]:
        return {"interval_low": self.bounds[:, 0].copy(), "interval_high": self.bounds[:, 1].copy()}

    def hold(self, y: Floats) -> Bools:
        return (self.bounds[:, 0] <= y) & (y <= self.bounds[:, 1])

    def mean_size(self) -> float:
        return float(np.diff(self.bounds).mean())


@dataclass(frozen=True, slots=True)
class LabelSets:
    field: ClassVar[str] = "sets"
    classes: tuple[Label, ...]
    members: Bools

    def as_json(self) -> list[list[Label]]:
        return [list(compress(self.classes, row)) for row in self.members.tolist()]

    def columns(self) -> dict[str, Bools]:
        return {f"in_set_{text_of(label)}": self.members[:, at].copy() for at, label in enumerate(self.classes)}

    def hold(self, y: Floats) -> Bools:
        held: Bools = (y >= 0) & self.members[np.arange(len(y)), y.astype(np.int64)]
        return held

    def mean_size(self) -> float:
        return float(self.members.sum(axis=1).mean())


type Cover = Intervals | LabelSets


def fit_conformal(task: Task, y: Floats, outputs: Floats) -> Conformal | None:
    """From predictions for rows that the predicting fit never saw; None if there are none."""
    if not len(y):
        return None
    if isinstance(task, Classification):
        centres = spreads = np.empty(0)
        scores = -outputs[np.arange(len(y)), y.astype(np.int64)]
    else:
        errors = np.abs(y - outputs[:, 0])
        centres, spreads = _usual_errors(outputs[:, 0], errors)
        scores = errors / np.interp(outputs[:, 0], centres, spreads)
    # Ranks are kept evenly, and more densely towards the top, where high coverages read them.
    from_top = np.concatenate([np.linspace(1, len(y), KEPT_SCORES), np.geomspace(1, len(y), KEPT_SCORES // 10)])
    ranks = len(y) + 1 - np.unique(from_top.round().astype(np.int64))[::-1]
    return Conformal(ranks / (len(y) + 1), np.sort(scores)[ranks - 1], centres, spreads)


def cover(conformal: Conformal | None, task: Task, outputs: Floats, coverage: float) -> Cover:
    """A set always has the predicted label and the likeliest one, so an accurate model covers more than was asked."""
    if conformal is None:
        raise _refusal(
            "no_out_of_fold_predictions",
            "`coverage` needs out-of-fold predictions, and this version has none. Train it with cross-validation.",
        )
    place = conformal.levels.searchsorted(coverage)
    if place == len(conformal.levels):
        most = np.floor(conformal.levels[-1] * 1e6) / 1e6
        raise _refusal("coverage_too_high", f"The version has too few out-of-fold rows for a coverage above {most}.")
    limit = conformal.scores[place]
    if isinstance(task, Classification):
        members, rows = outputs >= -limit, np.arange(len(outputs))
        members[rows, outputs.argmax(axis=1)] = members[rows, task.decide(outputs)] = True
        return LabelSets(task.classes, members)
    return Intervals(outputs + np.interp(outputs, conformal.centres, conformal.spreads) * (-limit, limit))


def _usual_errors(predicted: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """The mean prediction and error in bands of equally many rows. Equal predictions share a band."""
    bands = min(max(len(errors) // BAND_ROWS, 1), MOST_BANDS)
    edges = np.quantile(predicted, np.arange(1, bands) / bands)
    _, band, rows = np.unique(edges.searchsorted(predicted), return_inverse=True, return_counts=True)
    least = LEAST_SPREAD * errors.mean() or 1.0
    return np.bincount(band, predicted) / rows, np.maximum(np.bincount(band, errors) / rows, least)


def _refusal(code: str, message: str) -> Invalid:
    return Invalid.at(code, message, field="coverage")
