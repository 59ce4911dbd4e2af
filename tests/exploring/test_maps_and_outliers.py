import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn import manifold
from sklearn.datasets import make_swiss_roll
from sklearn.decomposition import PCA, KernelPCA
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.preprocessing import scale

from benchmarks.exploring import topic_texts
from tests.support.exploring import codes, explored, numbers
from tests.support.learning import table_of

ROLL = make_swiss_roll(100, random_state=0)[0]
CLOUD = np.random.default_rng(0).normal(size=(300, 5))


def places(found):
    return np.column_stack([found.per_row["map_x"], found.per_row["map_y"]])


@pytest.mark.parametrize(
    ("method", "library"),
    [
        ("pca", PCA(2)),
        ("kernel_pca", KernelPCA(2, kernel="rbf", gamma=1 / 3)),
        ("lle", manifold.LocallyLinearEmbedding(n_neighbors=12)),
        ("isomap", manifold.Isomap(n_neighbors=12)),
        ("mds", manifold.MDS(init="classical_mds", max_iter=100)),
    ],
)
def test_a_map_is_scikit_learns(method, library):
    found = explored(numbers(ROLL), method)

    expected = library.fit_transform(scale(ROLL))
    assert pdist(places(found)) == pytest.approx(pdist(expected), abs=1e-4)
    assert found.findings.trustworthiness == pytest.approx(manifold.trustworthiness(scale(ROLL), expected))


def test_tsne_keeps_neighbours_together():
    found = explored(numbers(ROLL), "tsne", params={"max_iter": 300, "perplexity": 10})

    assert found.findings.trustworthiness == pytest.approx(manifold.trustworthiness(scale(ROLL), places(found)))
    assert found.findings.trustworthiness > 0.9


def test_components_name_their_columns():
    components = explored(numbers(ROLL), "pca").findings.components

    library = PCA().fit(scale(ROLL))
    assert [each.explained_variance for each in components] == pytest.approx(library.explained_variance_ratio_)
    assert components[0].loadings == pytest.approx(dict(zip(["x0", "x1", "x2"], library.components_[0], strict=True)))


@pytest.mark.parametrize("method", ["pca", "kernel_pca", "mds"])
def test_a_row_outside_the_sample_lands_on_its_copy_inside(method):
    found = explored(numbers(np.tile(ROLL[:10], (30, 1))), method, sample_rows=120)

    assert codes(found) == ["sampled"]
    assert places(found) == pytest.approx(np.tile(places(found)[:10], (30, 1)), abs=1e-3)


@pytest.mark.parametrize(
    ("detector", "library"),
    [
        ("neighbours", lambda matrix: NearestNeighbors(n_neighbors=20).fit(matrix).kneighbors()[0].mean(axis=1)),
        ("local_outlier_factor", lambda matrix: -LocalOutlierFactor(20).fit(matrix).negative_outlier_factor_),
        ("isolation_forest", lambda matrix: -IsolationForest(random_state=0).fit(matrix).score_samples(matrix)),
    ],
)
def test_outlier_scores_are_scikit_learns_and_a_share_can_be_flagged(detector, library):
    found = explored(numbers(CLOUD), "outliers", params={"detector": detector, "contamination": 0.1})

    expected = library(scale(CLOUD))
    assert found.per_row["outlier_score"] == pytest.approx(expected, rel=1e-6)
    assert [odd.row for odd in found.findings.outliers] == np.argsort(-expected)[:30].tolist()
    assert found.findings.outlier_count == found.per_row["outlier"].sum() == 30


@pytest.mark.parametrize("width", [1, 2, 5])
def test_a_plain_cloud_has_next_to_no_outliers(width):
    assert explored(numbers(CLOUD[:, :width]), "outliers").findings.outlier_count <= 0.02 * len(CLOUD)


@pytest.mark.parametrize("sample_rows", [None, 100])
def test_planted_outliers_are_flagged_with_the_cell_at_fault(sample_rows):
    cloud = CLOUD.copy()
    cloud[7, 3], cloud[200, 0] = 14, -11

    found = explored(numbers(cloud), "outliers", sample_rows=sample_rows)

    assert np.flatnonzero(found.per_row["outlier"]).tolist() == [7, 200]
    cells = {odd.row: (odd.reasons[0].column, odd.reasons[0].value) for odd in found.findings.outliers[:2]}
    assert cells == {7: ("x3", 14), 200: ("x0", -11)}


@pytest.mark.parametrize("wild", [999, -999_999_999])
def test_a_wild_value_hides_no_milder_one_in_its_column(wild):
    cloud = CLOUD.copy()
    cloud[7, 3], cloud[200, 3] = 14, wild

    found = explored(numbers(cloud, kind=["a", "b", "c"] * 100), "outliers")

    assert np.flatnonzero(found.per_row["outlier"]).tolist() == [7, 200]


def test_an_outlier_is_named_by_the_id_that_was_left_out():
    cloud = CLOUD.copy()
    cloud[7, 3] = 14

    [odd, *_] = explored(numbers(cloud, town=[f"t{row}" for row in range(300)]), "outliers").findings.outliers

    assert (odd.row, odd.id) == (7, "t7")


def test_a_text_with_no_word_of_the_others_is_the_oddest():
    texts = [*topic_texts(120)["text"], "Quarterly invoices remain overdue despite reminders"]

    [odd, *_] = explored(table_of(text=texts), "outliers").findings.outliers

    assert (odd.row, odd.outlier, odd.reasons[0].value) == (120, True, texts[-1])
