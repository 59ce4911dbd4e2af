"""Scores a partition for each k, chooses one, and gives its labels to every row."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.metrics import adjusted_rand_score, pairwise_distances, rand_score, silhouette_score
from sklearn.utils.extmath import row_norms

from app.arrays import Floats, Ints
from app.inference.scorers.base import Matrix
from app.learning.exploring.checks import too_many_clusters
from app.learning.exploring.clusterers import Partition
from app.learning.exploring.describing import describe_clusters
from app.learning.exploring.maps import SHOWN_POINTS, overview
from app.learning.exploring.shapes import ExplorationCharts, Found, ScoresAtK, SortedDistances
from app.learning.exploring.space import Space, dense, space_of
from app.learning.exploring.subject import Subject
from app.learning.rows import sample
from app.notices import Notice

SILHOUETTE_ROWS = 3000
SHOWN_DISTANCES = 120
WEAK_SILHOUETTE = 0.25


def find(subject: Subject, fit: Callable[..., Iterator[Partition]]) -> Found:
    space, seed = space_of(subject, "The scores are theirs, and every row has a label."), subject.plan.seed
    partitions = list(fit(space.matrix, _possible_ks(subject, space.matrix), subject.params, seed))
    by_k = list(_scored(subject, space, partitions))
    best = min(range(len(by_k)), key=lambda at: _badness(by_k[at]))
    labels, distances = _labelled(space, partitions[best])
    shown = sample(space.fitted, SHOWN_POINTS, seed)
    charts = ExplorationCharts(
        points=overview(space, shown, "cluster", labels[shown].tolist(), seed),
        distances=_sorted_distances(space, labels, seed),
        tree=partitions[best].tree,
    )
    findings = {"k": by_k[best].k, "by_k": by_k, "clusters": describe_clusters(subject, labels, distances)}
    doubts = tuple(_doubts(by_k, by_k[best], bool(space.rows.values.texts)))
    return Found(findings, charts, {"cluster": labels, "cluster_distance": distances.astype(np.float32)}, doubts)


def _possible_ks(subject: Subject, matrix: Matrix) -> list[int]:
    fingerprints = matrix @ np.random.default_rng(0).random(matrix.shape[1])
    most, asked = min(len(np.unique(fingerprints.round(9))), matrix.shape[0] - 1), subject.plan.ks
    if asked[0] > most:
        raise too_many_clusters(asked[0], most)
    if asked[-1] > most and subject.plan.k is not None:
        subject.notices.append(Notice("few_rows", f"There are too few different rows to try a k above {most}."))
    return [k for k in asked if k <= most]


def _scored(subject: Subject, space: Space, partitions: list[Partition]) -> Iterator[ScoresAtK]:
    matrix = space.matrix
    some = sample(np.arange(matrix.shape[0]), SILHOUETTE_ROWS, subject.plan.seed)
    between = pairwise_distances(matrix[some])
    truth = subject.against.codes[space.fitted] if subject.against else np.full(matrix.shape[0], -1)
    known = truth >= 0
    for partition in partitions:
        labels = partition.labels
        has_silhouette = 1 < len(np.unique(labels[some])) < len(some)
        yield ScoresAtK(
            k=partition.k,
            inertia=_squared_distances(matrix, _means(matrix, labels, partition.k), labels).sum(),
            silhouette=silhouette_score(between, labels[some], metric="precomputed") if has_silhouette else None,
            rand=rand_score(truth[known], labels[known]) if known.any() else None,
            adjusted_rand=adjusted_rand_score(truth[known], labels[known]) if known.any() else None,
            bic=partition.bic,
        )


def _badness(scores: ScoresAtK) -> float:
    """Never by `against`, or its scores would be flattered."""
    if scores.bic is not None:
        return scores.bic
    return np.inf if scores.silhouette is None else -scores.silhouette


def _means(matrix: Matrix, labels: Ints, k: int) -> Floats:
    weights = 1 / np.bincount(labels)[labels]
    return dense(csr_array((weights, (labels, np.arange(len(labels)))), shape=(k, len(labels))) @ matrix)


def _squared_distances(matrix: Matrix, means: Floats, labels: Ints) -> Floats:
    if not issparse(matrix):
        return np.asarray(row_norms(matrix - means[labels], squared=True))
    products = (matrix @ means.T)[np.arange(len(labels)), labels]
    return np.asarray(row_norms(matrix, squared=True) - 2 * products + row_norms(means, squared=True)[labels]).clip(0)


def _labelled(space: Space, partition: Partition) -> tuple[Ints, Floats]:
    """Every row's cluster, numbered from the largest, and its distance from that cluster's mean."""
    means = _means(space.matrix, partition.labels, partition.k)

    def placed(matrix: Matrix, labels: Ints) -> Floats:
        return np.column_stack([labels, np.sqrt(_squared_distances(matrix, means, labels))])

    whole = space.for_every_row(
        placed(space.matrix, partition.labels), lambda rest: placed(rest, partition.assign(rest))
    )
    labels = whole[:, 0].astype(np.int64)
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels], whole[:, 1]


def _sorted_distances(space: Space, labels: Ints, seed: int) -> SortedDistances:
    rows = sample(space.fitted, SHOWN_DISTANCES, seed)
    rows = rows[np.argsort(labels[rows], kind="stable")]
    matrix = pairwise_distances(space.matrix[np.searchsorted(space.fitted, rows)])
    digits = 3 - int(np.log10(matrix.max() or 1))
    return SortedDistances(rows=rows.tolist(), clusters=labels[rows].tolist(), matrix=matrix.round(digits).tolist())


def _doubts(by_k: list[ScoresAtK], best: ScoresAtK, has_text: bool) -> Iterator[Notice]:
    if len(by_k) > 2 and best is by_k[-1] and (best.silhouette or 0) < 1:
        yield Notice("k_at_edge", f"The best k, {best.k}, is the largest that was tried. A larger `k` may be better.")
    # Texts are all far apart, so even clear topics have a silhouette near 0.
    if best.silhouette is not None and best.silhouette < WEAK_SILHOUETTE and not has_text:
        message = f"The silhouette is only {best.silhouette:.2f}: the clusters overlap, and may not be natural groups."
        yield Notice("weak_clusters", message)
