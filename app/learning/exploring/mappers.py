"""The ways to draw rows on a plane."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.decomposition import PCA, KernelPCA
from sklearn.manifold import MDS, TSNE, Isomap, LocallyLinearEmbedding
from sklearn.neighbors import KNeighborsRegressor

from app.arrays import Floats
from app.inference.scorers.base import Matrix
from app.learning.exploring.methods import KernelParams, MdsParams, NeighbourParams, NoParams, TsneParams
from app.learning.exploring.space import dense

MOST_COMPONENTS = 10
PLACING_NEIGHBOURS = 3


@dataclass(frozen=True)
class Layout:
    """`place` puts other rows on the same plane. `components` is a fitted PCA."""

    points: Floats
    place: Callable[[Matrix], Floats]
    components: Any = None


def pca(matrix: Matrix, params: NoParams, seed: int, components: int = MOST_COMPONENTS) -> Layout:
    few = min(matrix.shape) <= components  # The solver for sparse matrices cannot find every component.
    model = PCA(min(components, *matrix.shape), random_state=seed).fit(dense(matrix) if few else matrix)

    def place(rows: Matrix) -> Floats:
        axes = model.components_[:2].T
        return np.asarray(rows @ axes - model.mean_ @ axes)

    return Layout(place(matrix), place, model)


def kernel_pca(matrix: Floats, params: KernelParams, seed: int) -> Layout:
    gamma = params.gamma or 1 / (matrix.var(axis=0).sum() or 1)
    model = KernelPCA(2, kernel=params.kernel, gamma=gamma, degree=params.degree, random_state=seed)
    return Layout(model.fit_transform(matrix), model.transform)


def lle(matrix: Floats, params: NeighbourParams, seed: int) -> Layout:
    # The sparse solver fails where rows repeat or fall into separate groups, as in most tables.
    model = LocallyLinearEmbedding(n_neighbors=_neighbours(params, matrix), eigen_solver="dense", random_state=seed)
    return _among_neighbours(matrix, model)


def isomap(matrix: Floats, params: NeighbourParams, seed: int) -> Layout:
    return _among_neighbours(matrix, Isomap(n_neighbors=_neighbours(params, matrix), eigen_solver="dense"))


def mds(matrix: Floats, params: MdsParams, seed: int) -> Layout:
    return _among_neighbours(matrix, MDS(init="classical_mds", max_iter=params.max_iter, random_state=seed))


def tsne(matrix: Floats, params: TsneParams, seed: int) -> Layout:
    asked = "perplexity" in params.model_fields_set
    perplexity = params.perplexity if asked else min(params.perplexity, (len(matrix) - 1) / 3)
    return _among_neighbours(matrix, TSNE(perplexity=perplexity, max_iter=params.max_iter, random_state=seed))


def _neighbours(params: NeighbourParams, matrix: Floats) -> int:
    return min(params.n_neighbors, len(matrix) - 1)


def _among_neighbours(matrix: Floats, model: Any) -> Layout:
    """Another row goes between the nearest rows that were fitted on."""
    points = model.fit_transform(matrix).astype(np.float64)
    return Layout(points, KNeighborsRegressor(PLACING_NEIGHBOURS, weights="distance").fit(matrix, points).predict)
