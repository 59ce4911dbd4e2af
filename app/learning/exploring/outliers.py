"""Scores how unlike the others each row is, and names the columns that make the oddest so."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, hstack, issparse
from scipy.stats import iqr
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors

from app.arrays import Floats, Ints
from app.inference.encoding import Encoding, Form
from app.inference.scorers.base import Matrix
from app.learning.exploring.maps import SHOWN_POINTS, overview
from app.learning.exploring.methods import OutlierParams
from app.learning.exploring.shapes import ExplorationCharts, Found, OddCell, OddRow, brief
from app.learning.exploring.space import Space, dense, space_of
from app.learning.exploring.subject import Subject
from app.learning.rows import Rows, sample
from app.tables.columns import SCALES, ColumnType, Label

MOST_FLAGGED_SHARE = 0.05
LISTED_ROWS = (10, 1000)
MOST_REASONS = 3
LEAST_REASON_SHARE = 0.15
SHOWN_SCORES = 200
# A column is wild where this share of its rows, at each end, multiplies its deviation by this factor.
WILD_SHARE, WILD_FACTOR = 0.01, 5
FEWEST_TO_TRIM = 10


@dataclass(frozen=True)
class Detection:
    """Higher is odder. `scores` are of the fitted rows, `score` gives others', and above `fence` a row stands out."""

    scores: Floats
    score: Callable[[Matrix], Floats]
    fence: float


def _by_neighbours(matrix: Matrix, neighbours: int, seed: int) -> Detection:
    """The mean distance to the nearest rows, and Tukey's outer fence.

    In one or two dense columns even a plain tail would pass that, so a row must also be a column's spread away.
    """
    index = NearestNeighbors(n_neighbors=neighbours).fit(matrix)
    scores = index.kneighbors()[0].mean(axis=1)
    spread = 0 if issparse(matrix) else iqr(matrix, axis=0).max()
    fence = max(np.quantile(scores, 0.75) + 3 * iqr(scores), spread, 1e-6)
    return Detection(scores, lambda rows: index.kneighbors(rows)[0].mean(axis=1), fence)


def _by_density(matrix: Matrix, neighbours: int, seed: int) -> Detection:
    model = LocalOutlierFactor(neighbours, novelty=True).fit(matrix)
    return Detection(-model.negative_outlier_factor_, lambda rows: -model.score_samples(rows), -model.offset_)


def _by_isolation(matrix: Matrix, neighbours: int, seed: int) -> Detection:
    """An ordinary row scores up to 0.5, so the library's own fence there flags a sixth of a Gaussian."""
    model = IsolationForest(random_state=seed).fit(matrix)
    return Detection(-model.score_samples(matrix), lambda rows: -model.score_samples(rows), 0.6)


DETECTORS = {"neighbours": _by_neighbours, "local_outlier_factor": _by_density, "isolation_forest": _by_isolation}


def detect(matrix: Matrix, params: OutlierParams, seed: int) -> Detection:
    return DETECTORS[params.detector](matrix, _neighbours(params, matrix), seed)


def find(subject: Subject, fit: Callable[..., Detection]) -> Found:
    space = space_of(subject, "Every row has a score.")
    space = _with_strangers_apart(space if subject.plan.preprocessing.scale else _scaled_without_the_wild(space))
    params, seed = subject.params, subject.plan.seed
    detection = fit(space.matrix, params, seed)
    scores = space.for_every_row(detection.scores, detection.score).astype(np.float32)
    threshold = float(np.quantile(scores, 1 - (params.contamination or MOST_FLAGGED_SHARE)))
    threshold = threshold if params.contamination else max(threshold, float(np.float32(detection.fence)))
    flagged, order = scores > threshold, np.argsort(-scores, kind="stable")
    oddest = order[: np.clip(flagged.sum(), *LISTED_ROWS)]
    reasons = _reasons(space, oddest, _neighbours(params, space.matrix))
    listed = [
        OddRow(row=row, id=name, score=scores[row], outlier=bool(flagged[row]), reasons=why)
        for row, name, why in zip(oddest.tolist(), subject.ids_of(oddest), reasons, strict=True)
    ]
    shown = np.union1d(sample(np.arange(len(scores)), SHOWN_POINTS - SHOWN_SCORES, seed), oddest[:SHOWN_SCORES])
    colours = subject.against.of(shown) if subject.against else flagged[shown].tolist()
    ranks = np.unique(np.geomspace(1, len(scores), SHOWN_SCORES).round().astype(np.int64))
    charts = ExplorationCharts(
        points=overview(space, shown, subject.plan.against or "outlier", colours, seed),
        scores=list(zip(ranks.tolist(), scores[order[ranks - 1]].tolist(), strict=True)),
    )
    findings = {"threshold": threshold, "outlier_count": int(flagged.sum()), "outliers": listed}
    return Found(findings, charts, {"outlier": flagged, "outlier_score": scores})


def _neighbours(params: OutlierParams, matrix: Matrix) -> int:
    asked = "n_neighbors" in params.model_fields_set
    return min(params.n_neighbors, int(matrix.shape[0]) - 1 if asked else max(int(matrix.shape[0]) // 5, 2))


def _scaled_without_the_wild(space: Space) -> Space:
    """One 999999 would shrink the rest of its standardised column to nothing, and hide every milder outlier there."""
    (encoding, *blocks), rows = space.features.blocks, space.rows.take(space.fitted)
    assert isinstance(encoding, Encoding)
    outputs, numbers = list(encoding.columns()), set(rows.signature.positions(*SCALES))
    wild = {}
    for at, (output, column) in enumerate(zip(outputs, encoding.transform(rows.values).T, strict=True)):
        if output.source in numbers and output.form is Form.SAME and len(column) >= FEWEST_TO_TRIM:
            ends = math.ceil(WILD_SHARE * len(column))
            tame = np.sort(column)[ends:-ends]
            if np.ptp(tame) and column.std() > WILD_FACTOR * tame.std():
                shift, scale = output.shift + output.scale * tame.mean(), output.scale * tame.std()
                wild[at] = replace(output, shift=float(shift), scale=float(scale))
    if not wild:
        return space
    encoding = Encoding.of(len(rows.signature.inputs), [wild.get(at, output) for at, output in enumerate(outputs)])
    features = replace(space.features, blocks=(encoding, *blocks))
    return replace(space, features=features, matrix=features.transform(rows.values))


@dataclass(frozen=True)
class _Strangers:
    """Adds a column for each text, set where it has no known term. All zeros would be near to every row."""

    columns: list[Ints]

    def apply(self, matrix: Matrix) -> Matrix:
        blank = np.column_stack([abs(matrix[:, columns]).sum(axis=1) == 0 for columns in self.columns])
        joined: Matrix = (
            hstack([matrix, csr_array(2.0 * blank)], "csr") if issparse(matrix) else np.hstack([matrix, 2.0 * blank])
        )
        return joined

    def rename(self, names: list[str]) -> list[str]:
        return names


def _with_strangers_apart(space: Space) -> Space:
    texts = [at for at in space.rows.signature.positions(ColumnType.TEXT) if at in space.sources]
    if not texts:
        return space
    wider = space.then(_Strangers([np.flatnonzero(space.sources == at) for at in texts]))
    sources = np.concatenate([np.resize(space.sources, space.matrix.shape[1]), texts])
    return Space(space.rows, space.fitted, wider.features, wider.matrix, sources)


def _reasons(space: Space, odd: Ints, neighbours: int) -> Iterator[list[OddCell]]:
    """A row's squared distance to its nearest rows is a sum over features, and so over the user's columns."""
    matrix = space.matrix_of(odd)
    nearest = NearestNeighbors(n_neighbors=neighbours + 1).fit(space.matrix).kneighbors(matrix, return_distance=False)
    for at, row in enumerate(odd.tolist()):
        near = nearest[at][space.fitted[nearest[at]] != row][:neighbours]
        squares = ((dense(space.matrix[near]) - dense(matrix[[at]])) ** 2).sum(axis=0)
        by_column = np.bincount(space.sources, squares[: len(space.sources)])
        shares = by_column / (by_column.sum() or 1)
        least = min(LEAST_REASON_SHARE, shares.max() / 2)
        heaviest = [source for source in np.argsort(-shares)[:MOST_REASONS].tolist() if shares[source] > least]
        cells = [_cell(space.rows, row, space.fitted[near], source, shares[source]) for source in heaviest]
        yield [cell for cell in cells if cell.value != cell.nearby] or cells


def _cell(rows: Rows, row: int, near: Ints, source: int, share: float) -> OddCell:
    item, column = rows.signature.inputs[source], rows.values.numbers[:, source]
    value: Label | None = None
    nearby: Label | None = None
    if item.column.type is ColumnType.TEXT:
        value = item.show_text(rows.values.texts[source][row])
    elif item.column.type is ColumnType.IMAGE:
        value = "(an image)" if rows.values.texts[source][row] else None
    else:
        value, nearby = item.show(column[row]), item.show(_usual(column[near], item.column.type in SCALES))
    return OddCell(column=item.column.name, value=brief(value), nearby=brief(nearby), share=share)


def _usual(numbers: Floats, is_scale: bool) -> Any:
    if is_scale:
        return np.sort(numbers)[(np.count_nonzero(~np.isnan(numbers)) - 1) // 2]
    distinct, counts = np.unique(numbers, return_counts=True)
    return distinct[counts.argmax()]
