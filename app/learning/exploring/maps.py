"""Puts every row on a plane, and says how far the picture can be trusted."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.manifold import trustworthiness

from app.arrays import Floats, Ints
from app.learning.exploring.mappers import Layout, pca
from app.learning.exploring.methods import NoParams
from app.learning.exploring.shapes import ExplorationCharts, Found, MapPoints, PrincipalComponent
from app.learning.exploring.space import Space, space_of
from app.learning.exploring.subject import Subject
from app.learning.rows import sample
from app.tables.columns import Label

SHOWN_POINTS = 2000
TRUST_ROWS = 1000
TRUST_NEIGHBOURS = 5
MOST_LOADINGS = 8


def find(subject: Subject, fit: Callable[..., Layout]) -> Found:
    space, seed, against = space_of(subject, "Every row has a place on the map."), subject.plan.seed, subject.against
    layout = fit(space.matrix, subject.params, seed)
    points = space.for_every_row(layout.points, layout.place)
    some = sample(np.arange(len(space.fitted)), TRUST_ROWS, seed)
    neighbours = min(TRUST_NEIGHBOURS, (len(some) - 1) // 2)
    findings = {
        "trustworthiness": trustworthiness(space.matrix[some], layout.points[some], n_neighbors=neighbours),
        "components": layout.components and _components(layout.components, space),
    }
    shown = sample(space.fitted, SHOWN_POINTS, seed)
    charts = ExplorationCharts(
        points=_points(shown, points[shown], subject.plan.against, against.of(shown) if against else None)
    )
    return Found(findings, charts, {"map_x": points[:, 0].astype(np.float32), "map_y": points[:, 1].astype(np.float32)})


def overview(space: Space, rows: Ints, colour_by: str, colours: list[Label | None], seed: int) -> MapPoints:
    """Some rows on their first two principal components, for a method that has no map of its own."""
    return _points(rows, pca(space.matrix_of(rows), NoParams(), seed, 2).points, colour_by, colours)


def _points(rows: Ints, points: Floats, colour_by: str | None, colours: list[Label | None] | None) -> MapPoints:
    x, y = ([float(f"{value:.5g}") for value in axis] for axis in points.T.tolist())
    return MapPoints(rows=rows.tolist(), x=x, y=y, colour_by=colour_by, colours=colours)


def _components(model: Any, space: Space) -> list[PrincipalComponent]:
    names = space.features.names(space.rows.signature)
    return [
        PrincipalComponent(
            explained_variance=share,
            loadings={names[at]: weights[at] for at in np.argsort(-np.abs(weights[: len(names)]))[:MOST_LOADINGS]},
        )
        for share, weights in zip(np.nan_to_num(model.explained_variance_ratio_), model.components_, strict=True)
    ]
