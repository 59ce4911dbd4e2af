import numpy as np
import pytest

from app.errors import Invalid
from app.learning.exploring.methods import METHODS
from app.tables.options import ReadOptions
from app.tables.reading import read_table
from benchmarks.images import digit_files, zipped
from tests.support.exploring import codes, explored
from tests.support.learning import LIMITS, mixed, table_of

SIZES = [round(row * 0.37 % 5, 2) for row in range(12)]
ODD = {
    "one column": lambda: table_of(size=SIZES),
    "two values": lambda: table_of(kind=["a", "b"] * 6),
    "four rows": lambda: table_of(x=[1, 2, 9, 5], y=[3, 1, 2, 8]),
    "copies": lambda: table_of(x=[1.5] * 11 + [2.5], y=[3] * 11 + [4]),
    "every type, with gaps": lambda: mixed("left", 40),
    "images": lambda: read_table(zipped(dict(list(digit_files().items())[:20])), ReadOptions(), LIMITS),
}


@pytest.mark.parametrize("kind", ODD)
def test_every_method_gives_every_row_finite_findings(kind):
    table = ODD[kind]()

    for name, method in METHODS.items():
        options = (
            {"k": [2, 3]} if method.family == "clusters" else {"params": {"max_iter": 300}} if name == "tsne" else {}
        )
        found = explored(table, name, **options)

        assert bool(found.per_row) == (method.family != "rules")
        for values in found.per_row.values():
            assert np.isfinite(values).sum() == len(table), name


def test_ids_constants_and_blank_columns_are_left_out_unless_named():
    table = table_of(row_id=range(12), same=[7] * 12, blank=[""] * 12, size=SIZES)

    found, forced = explored(table, "pca"), explored(table, "pca", features=["row_id", "size"])

    assert found.findings.columns == ["size"]
    assert [notice.columns for notice in found.notices] == [("row_id",), ("same", "blank")]
    assert (forced.findings.columns, codes(forced)) == (["row_id", "size"], [])


@pytest.mark.parametrize(
    ("columns", "code"),
    [
        ({"x": [1, 2, 9]}, "too_few_rows"),
        ({"same": [7] * 12, "kind": ["a"] * 12}, "no_features"),
        ({"same": [7] * 12, "blank": [""] * 12}, "no_features"),
        ({"id": range(12), "code": [f"c{row}" for row in range(12)]}, "no_features"),
    ],
)
@pytest.mark.parametrize("method", ["kmeans", "association_rules"])
def test_a_table_with_nothing_to_explore_is_refused(columns, code, method):
    with pytest.raises(Invalid) as refusal:
        explored(table_of(**columns), method)

    assert refusal.value.code == code


@pytest.mark.parametrize(
    ("method", "options", "code", "words"),
    [
        ("kmeans", {"k": 40}, "too_few_rows", "39 at most"),
        ("kmeans", {"params": {"n_clusters": 3}}, "unknown_parameter", "Set `k` instead"),
        ("kmeans", {"params": {"n_init": 0}}, "bad_parameter", "n_init cannot be 0: it should be greater"),
        ("kmeans", {"against": "Y"}, "unknown_column", "Did you mean 'y'"),
        ("kmeans", {"against": "blank"}, "bad_against", "0 different values"),
        ("kmeans", {"against": "y", "features": ["y", "age"]}, "bad_features", "is `against`"),
        ("kmeans", {"preprocessing": {"encode": "target"}}, "bad_preprocessing", "onehot, ordinal"),
        ("kmeans", {"preprocessing": {"select": "l1"}}, "bad_preprocessing", "takes no `select`"),
        ("kmeans", {"preprocessing": {"log": ["plan"]}}, "wrong_column_type", "needs a number"),
        ("kmeans", {"preprocessing": {"text": "embedding"}, "features": ["age"]}, "wrong_column_type", "type text"),
        ("pca", {"k": 2}, "only_for_clusters", "makes none"),
        ("tsne", {"params": {"perplexity": 40}}, "bad_parameter", "below the number of rows"),
        ("association_rules", {"against": "y"}, "bad_against", "takes no `against`"),
        ("association_rules", {"params": {"basket": "cart"}}, "unknown_column", "'cart'"),
    ],
)
def test_a_wrong_request_is_told_what_to_do(method, options, code, words):
    with pytest.raises(Invalid, match=words) as refusal:
        explored(mixed("left", 40), method, **options)

    assert refusal.value.code == code


def test_a_steep_method_refuses_too_large_a_sample():
    with pytest.raises(Invalid, match="up to 5,000 rows"):
        explored(table_of(x=np.arange(5001) / 7), "mds", sample_rows=10_000)
