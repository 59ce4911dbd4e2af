"""The ways to cluster. Each yields a partition of the matrix's rows for every k, sharing what work it can."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.cluster import hierarchy
from sklearn.cluster import KMeans
from sklearn.manifold import spectral_embedding
from sklearn.metrics import pairwise_distances_argmin
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import kneighbors_graph

from app.arrays import Floats, Ints
from app.inference.scorers.base import Matrix
from app.learning.exploring.methods import HierarchicalParams, KMeansParams, MixtureParams, NeighbourParams
from app.learning.exploring.shapes import MergeTree

SHOWN_LEAVES = 30
SPECTRAL_STARTS = 4


@dataclass(frozen=True)
class Partition:
    """`assign` labels other rows."""

    k: int
    labels: Ints
    assign: Callable[[Matrix], Ints]
    bic: float | None = None
    tree: MergeTree | None = None


def kmeans(matrix: Matrix, ks: Sequence[int], params: KMeansParams, seed: int) -> Iterator[Partition]:
    for k in ks:
        model = KMeans(k, **dict(params), random_state=seed).fit(matrix)
        yield Partition(k, model.labels_, model.predict)


def mixture(matrix: Floats, ks: Sequence[int], params: MixtureParams, seed: int) -> Iterator[Partition]:
    covariance = params.covariance_type or ("full" if len(matrix) >= matrix.shape[1] ** 2 else "diag")
    for k in ks:
        model = GaussianMixture(k, **dict(params) | {"covariance_type": covariance}, random_state=seed)
        yield Partition(k, model.fit_predict(matrix), model.predict, bic=model.bic(matrix))


def hierarchical(matrix: Floats, ks: Sequence[int], params: HierarchicalParams, seed: int) -> Iterator[Partition]:
    """The tree that scikit-learn's AgglomerativeClustering has SciPy build, built once."""
    merges = hierarchy.linkage(matrix, params.linkage)
    in_turn = merges.copy()
    in_turn[:, 2] = np.arange(len(merges))  # Merges at equal heights would leave no cut with exactly k clusters.
    for k in ks:
        labels = hierarchy.fcluster(in_turn, k, "maxclust") - 1
        yield Partition(k, labels, partial(_as_nearest, matrix, labels), tree=_last_merges(merges, k))


def spectral(matrix: Floats, ks: Sequence[int], params: NeighbourParams, seed: int) -> Iterator[Partition]:
    """The steps of scikit-learn's SpectralClustering, with one embedding for every k."""
    graph = kneighbors_graph(matrix, min(params.n_neighbors, len(matrix) // 2), include_self=True)
    embedded = spectral_embedding((graph + graph.T) / 2, n_components=max(ks), random_state=seed, drop_first=False)
    for k in ks:
        labels = KMeans(k, n_init=SPECTRAL_STARTS, random_state=seed).fit(embedded[:, :k]).labels_
        yield Partition(k, labels, partial(_as_nearest, matrix, labels))


def _as_nearest(fitted: Floats, labels: Ints, matrix: Matrix) -> Ints:
    return np.asarray(labels[pairwise_distances_argmin(matrix, fitted)])


def _last_merges(merges: Floats, k: int) -> MergeTree:
    drawn = hierarchy.dendrogram(merges, max(SHOWN_LEAVES, k), "lastp", no_plot=True)
    sizes = np.concatenate([np.ones(len(merges) + 1), merges[:, 3]])
    return MergeTree(
        x=((np.array(drawn["icoord"]) - 5) / 10).tolist(),  # SciPy puts leaves at 5, 15, 25 and so on.
        heights=drawn["dcoord"],
        leaf_rows=sizes[drawn["leaves"]].tolist(),
        cut=merges[-k:, 2][:2].mean() if k > 1 else None,
    )
