from collections import Counter

import numpy as np
import pytest
from sklearn import metrics
from sklearn.cluster import AgglomerativeClustering, KMeans, SpectralClustering
from sklearn.datasets import load_digits, load_iris, make_blobs, make_moons
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale

from app.inference.encoder import Encoder
from app.tables.options import ReadOptions
from app.tables.reading import read_table
from benchmarks.exploring import TOPICS, topic_texts
from benchmarks.images import digit_files, zipped
from tests.support.exploring import codes, explored, numbers
from tests.support.learning import LIMITS, table_of

IRIS, SPECIES = load_iris(return_X_y=True)
TEXTS = topic_texts(240)
CLUSTERERS = ("kmeans", "hierarchical", "mixture", "spectral")


def same(labels, others):
    return metrics.adjusted_rand_score(labels, others) == 1


@pytest.mark.parametrize(
    ("method", "params", "library"),
    [
        ("kmeans", {}, lambda k: KMeans(k, n_init=4, random_state=0)),
        ("hierarchical", {}, AgglomerativeClustering),
        ("hierarchical", {"linkage": "average"}, lambda k: AgglomerativeClustering(k, linkage="average")),
        ("mixture", {}, lambda k: GaussianMixture(k, reg_covar=1e-3, random_state=0)),
    ],
)
def test_scores_for_each_k_and_the_chosen_labels_are_scikit_learns(method, params, library):
    found = explored(numbers(IRIS, species=SPECIES), method, k=[2, 3, 4], against="species", params=params)

    matrix = scale(IRIS)
    models = {k: library(k) for k in (2, 3, 4)}
    labels = {k: model.fit_predict(matrix) for k, model in models.items()}
    for at in found.findings.by_k:
        own = labels[at.k]
        error = sum(matrix[own == label].var(axis=0).sum() * (own == label).sum() for label in range(at.k))
        assert at.inertia == pytest.approx(error)
        assert at.silhouette == pytest.approx(metrics.silhouette_score(matrix, own))
        assert at.rand == pytest.approx(metrics.rand_score(SPECIES, own))
        assert at.adjusted_rand == pytest.approx(metrics.adjusted_rand_score(SPECIES, own))
    if method == "mixture":
        best = min(models, key=lambda k: models[k].bic(matrix))
    else:
        best = max(labels, key=lambda k: metrics.silhouette_score(matrix, labels[k]))
    assert found.findings.k == best
    assert same(found.per_row["cluster"], labels[best])
    assert [cluster.rows for cluster in found.findings.clusters] == sorted(np.bincount(labels[best]), reverse=True)


@pytest.mark.filterwarnings("ignore:Graph is not fully connected")
def test_spectral_parts_two_moons_as_scikit_learn_does():
    points, moons = make_moons(200, noise=0.05, random_state=0)

    labels = explored(numbers(points), "spectral", k=2).per_row["cluster"]

    library = SpectralClustering(2, affinity="nearest_neighbors", n_neighbors=12, random_state=0)
    assert same(labels, library.fit_predict(scale(points)))
    assert same(labels, moons)


def test_distances_are_sorted_by_cluster():
    found = explored(numbers(IRIS), "kmeans", k=3)

    chart = found.findings.charts.distances
    assert chart.clusters == sorted(chart.clusters) == found.per_row["cluster"][chart.rows].tolist()
    assert chart.matrix == pytest.approx(metrics.pairwise_distances(scale(IRIS)[chart.rows]), abs=0.001)


@pytest.mark.parametrize("method", CLUSTERERS)
def test_a_sample_is_owned_up_to_and_every_row_still_gets_its_cluster(method):
    points, blobs = make_blobs(600, centers=[(0, 0), (0, 20), (20, 0)], random_state=0)

    found = explored(numbers(points), method, k=3, sample_rows=90)

    assert (found.findings.rows, found.findings.fitted_rows) == (600, 90)
    assert "90 of the 600 rows" in found.notices[0].message
    assert same(found.per_row["cluster"], blobs)


def test_kmeans_on_tfidf_recovers_three_topics():
    found = explored(table_of(**TEXTS), "kmeans", against="topic")

    matrix = TfidfVectorizer(stop_words="english", min_df=2, sublinear_tf=True).fit_transform(TEXTS["text"])
    library = KMeans(3, n_init=4, random_state=0).fit(matrix)
    assert [at.k for at in found.findings.by_k] == list(range(2, 11))
    assert found.findings.k == 3
    assert found.findings.by_k[1].inertia == pytest.approx(library.inertia_)
    assert found.findings.by_k[1].adjusted_rand > 0.9
    for cluster in found.findings.clusters:
        assert set(cluster.words) <= set(TOPICS[cluster.against[0].value].split())


@pytest.mark.parametrize("method", CLUSTERERS[1:])
def test_the_other_clusterers_find_the_topics_too(method):
    found = explored(table_of(**TEXTS), method, against="topic", k=3)

    assert codes(found) == ["reduced"]
    assert found.findings.by_k[0].adjusted_rand > 0.8


def test_punctuation_makes_no_clusters():
    texts = [text + " !!! ??? :-) don't (a) * # @ ~" * 4 * (row % 2) for row, text in enumerate(TEXTS["text"])]

    plain, marked = (explored(table_of(text=each), "kmeans", k=3) for each in (TEXTS["text"], texts))

    assert same(plain.per_row["cluster"], marked.per_row["cluster"])


def test_characters_can_be_counted_instead_of_words():
    options = {"text": {"unit": "character", "ngrams": [3, 3]}}

    found = explored(table_of(**TEXTS), "kmeans", k=3, against="topic", preprocessing=options)

    assert found.findings.by_k[0].adjusted_rand > 0.8


def test_texts_are_clustered_by_their_embeddings_and_described_by_their_words():
    class ByLength(Encoder):
        def _vector(self, text):
            return np.float32([len(text) > 150, len(text) <= 150])

    encoder = ByLength("made-up", b"", b"", "mean")

    found = explored(table_of(text=TEXTS["text"]), "kmeans", encoder, preprocessing={"text": "embedding"})

    assert same(found.per_row["cluster"], TEXTS["text"].str.len() > 150)
    assert found.findings.clusters[0].words


def test_images_are_clustered_by_their_pixels():
    files = dict(list(digit_files().items())[:150])
    table, digits = read_table(zipped(files), ReadOptions(), LIMITS), [int(path[0]) for path in files]

    found = explored(table, "hierarchical", k=10, against="label", features=["image"])

    library = AgglomerativeClustering(10).fit_predict(np.floor(load_digits().data[:150] * 255 / 16))
    assert found.findings.by_k[0].adjusted_rand == pytest.approx(metrics.adjusted_rand_score(digits, library))


def test_a_cluster_is_described_in_the_tables_own_values():
    rows = range(60)
    plans = ["gold" if row < 20 else "basic" for row in rows]
    fees = [90.5 + row % 3 if row < 20 else 10.5 + row % 3 for row in rows]

    basic, gold = explored(table_of(plan=plans, fee=fees), "kmeans", k=2).findings.clusters

    assert (basic.rows, gold.rows) == tuple(Counter(plans)[plan] for plan in ("basic", "gold"))
    assert "plan is gold (100%, overall 33%)" in gold.description
    [fee] = [trait for trait in gold.traits if trait.column == "fee"]
    assert (fee.kind, fee.value, fee.overall) == (
        "high",
        pytest.approx(np.mean(fees[:20])),
        pytest.approx(np.mean(fees)),
    )
    assert all(row < 20 for row in gold.typical_rows)


def test_noise_gets_a_notice():
    assert "weak_clusters" in codes(explored(numbers(np.random.default_rng(0).normal(size=(100, 8))), "kmeans", k=3))
