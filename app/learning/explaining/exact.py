"""Shapley values without sampling, for one linear or tree scorer whose matrix columns each come from one input."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from app.arrays import Floats, Ints
from app.inference.bundle import Bundle
from app.inference.encoding import Encoding, Read
from app.inference.features import Block, Features
from app.inference.ngrams import WORD, Ngrams
from app.inference.predictors import Calibration, Finish, TargetUnits
from app.inference.scorers import Linear, Link, Matrix, SymmetricTrees, Trees
from app.inference.steps import Projection, Selection
from app.inference.tasks import Classification, Task
from app.inference.values import Values
from app.learning.explaining.shapes import Scale
from app.learning.explaining.tree_shap import TreeShap
from app.learning.explaining.words import words_of
from app.learning.reports.anatomy import anatomy_of

CHUNK_ROWS = 256
CLASS_SCALES: dict[Link, Scale] = {
    Link.IDENTITY: "probability",
    Link.LOGISTIC: "log_odds",
    Link.SOFTMAX: "class_score",
    Link.ONE_VS_REST: "class_score",
}


@dataclass(frozen=True)
class Shares:
    """One row's output, divided: `columns` by position, and `words` by the position of their text."""

    scale: Scale
    base: float
    columns: Floats
    words: dict[int, dict[str, float]]


@dataclass(frozen=True)
class Origin:
    """Where a matrix column comes from."""

    source: int
    term: str | None = None
    by_character: bool = False


@dataclass(frozen=True)
class Reading:
    """On `scale`, output k is `slopes[k] * sums[places[k]] + shifts[k]`."""

    scale: Scale
    places: Ints
    slopes: Floats
    shifts: Floats


class Divider(Protocol):
    absent: float
    bases: Floats

    def values(self, row: Floats, output: int) -> Floats: ...


class LinearShap:
    """With independent columns, a column's value is its weight times its distance from the training mean."""

    absent = 0.0

    def __init__(self, scorer: Linear, means: Floats) -> None:
        self._weights, self._means = scorer.weights, means
        self.bases: Floats = means @ scorer.weights + scorer.bias

    def values(self, row: Floats, output: int) -> Floats:
        return (row - self._means) * self._weights[:, output]


class Exact:
    def __init__(self, features: Features, origins: Sequence[Origin], divider: Divider, reading: Reading) -> None:
        self._features, self._origins, self._divider, self._reading = features, origins, divider, reading
        self._sources = np.array([origin.source for origin in origins], np.int64)
        self._terms = np.flatnonzero([origin.term is not None for origin in origins])

    def shares(self, row: Values, output: int) -> Shares:
        reading, cells = self._reading, _dense_row(self._features.transform(row), self._divider.absent)
        place, slope = int(reading.places[output]), reading.slopes[output]
        values = slope * self._divider.values(cells, place)
        base = float(slope * self._divider.bases[place] + reading.shifts[output])
        columns = np.bincount(self._sources, values, row.numbers.shape[1]).astype(np.float64)
        return Shares(reading.scale, base, columns, self._by_word(row, cells, values))

    def _by_word(self, row: Values, cells: Floats, values: Floats) -> dict[int, dict[str, float]]:
        """A term that the text has is shared equally by its words. Terms that it lacks are never named."""
        words = {position: words_of(texts[0]) for position, texts in row.texts.items()}
        shares: dict[int, dict[str, float]] = {position: defaultdict(float) for position in words}
        for column in self._terms[cells[self._terms] > 0].tolist():
            origin = self._origins[column]
            holders = pieces = WORD.findall(origin.term or "")
            if origin.by_character:
                holders = [word for word in words[origin.source] if any(piece in word for piece in pieces)]
            for word in holders:
                shares[origin.source][word] += float(values[column]) / len(holders)
        return shares


def exact_for(bundle: Bundle, fitted: Values) -> Exact | None:
    anatomy = anatomy_of(bundle.predictor)
    if anatomy is None or not isinstance(anatomy.scorer, Linear | Trees | SymmetricTrees):
        return None
    features, scorer = anatomy.features, anatomy.scorer
    if isinstance(scorer, Linear) and features.steps and isinstance(last := features.steps[-1], Projection):
        features = replace(features, steps=features.steps[:-1])
        scorer = Linear(last.weights @ scorer.weights, last.offset @ scorer.weights + scorer.bias, scorer.link)
    origins, reading = _origins(features), _reading(bundle.task, scorer.link, len(scorer.bias), anatomy.finishes)
    if origins is None or reading is None:
        return None
    divider = LinearShap(scorer, _means(features, fitted)) if isinstance(scorer, Linear) else TreeShap(scorer)
    return Exact(features, origins, divider, reading)


def _origins(block: Block) -> list[Origin] | None:
    """None if any matrix column mixes inputs."""
    if isinstance(block, Encoding):
        mixed = (block.outputs["read"] >= Read.SUM).any()
        return None if mixed else list(map(Origin, block.outputs["source"].tolist()))
    if isinstance(block, Ngrams):
        return [Origin(block.source, term, block.tokenizer.unit == "character") for term in block.terms]
    if not isinstance(block, Features):
        return None
    origins: list[Origin] = []
    for part in map(_origins, block.blocks):
        if part is None:
            return None
        origins += part
    for step in block.steps:
        if not isinstance(step, Selection):
            return None
        origins = [origins[column] for column in step.columns]
    return origins


def _reading(task: Task, link: Link, sums: int, finishes: Sequence[Finish]) -> Reading | None:
    """None unless the outputs, on a scale that has a name, are linear in the scorer's sums."""
    scale = CLASS_SCALES.get(link) if isinstance(task, Classification) else "target" if link is Link.IDENTITY else None
    paired = link is Link.LOGISTIC
    if scale is None or task.width != (2 if paired else sums):
        return None
    places, slopes = (np.zeros(2, np.int64), np.array([-1.0, 1.0])) if paired else (np.arange(sums), np.ones(sums))
    shifts = np.zeros(task.width)
    for finish in finishes:
        if isinstance(finish, TargetUnits) and finish.log_offset is None and link is Link.IDENTITY:
            slopes, shifts = slopes * finish.scale, shifts * finish.scale + finish.shift
        elif isinstance(finish, Calibration) and link in (Link.LOGISTIC, Link.SOFTMAX):
            bias = np.broadcast_to(finish.bias, task.width)
            slopes, shifts = slopes * finish.slope, shifts * finish.slope + (bias - bias[::-1] if paired else bias)
        else:
            return None
    return Reading(scale, places, slopes, shifts)


def _means(features: Features, values: Values) -> Floats:
    chunks = (values.take(slice(start, start + CHUNK_ROWS)) for start in range(0, len(values), CHUNK_ROWS))
    return np.ravel(sum(features.transform(chunk).sum(axis=0) for chunk in chunks) / len(values))


def _dense_row(matrix: Matrix, absent: float) -> Floats:
    if isinstance(matrix, np.ndarray):
        return np.asarray(matrix[0])
    cells = np.full(matrix.shape[1], absent)
    cells[matrix.indices] = matrix.data
    return cells
