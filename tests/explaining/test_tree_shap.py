from itertools import combinations
from math import comb

import lightgbm
import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

from app.learning.compiling import compile_estimator
from app.learning.explaining.tree_shap import TreeShap


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    matrix = random.normal(size=(600, 6))
    matrix[:, 5] = random.integers(12, size=600)
    y = matrix[:, 0] * matrix[:, 1] + np.sin(3 * matrix[:, 2]) + matrix[:, 5] % 3 + random.normal(0, 0.3, 600)
    matrix[random.random(matrix.shape) < 0.1] = np.nan
    return matrix, y


def ours(estimator, rows):
    """By row, output and column, with the base last, as the libraries have it."""
    shap = TreeShap(compile_estimator(estimator))
    return np.array([[[*shap.values(row, k), base] for k, base in enumerate(shap.bases)] for row in rows])


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_values_are_lightgbms_own_with_gaps_and_categories(data, classes):
    matrix, y = data
    kind = lightgbm.LGBMClassifier if classes else lightgbm.LGBMRegressor
    estimator = kind(n_estimators=15, num_leaves=40, min_child_samples=3, min_data_per_group=5, n_jobs=1, verbose=-1)
    estimator.fit(matrix, np.digitize(y, [1, 2][: classes - 1]) if classes else y, categorical_feature=[5])
    rows = np.vstack([matrix[:30], [0, 0, 0, 0, 0, 500]])

    expected = estimator.predict(rows, pred_contrib=True)

    np.testing.assert_allclose(ours(estimator, rows).reshape(expected.shape), expected, atol=1e-9)


@pytest.mark.parametrize("classes", [0, 3])
def test_values_are_catboosts_own(data, classes):
    import catboost

    matrix, y = data
    kind = catboost.CatBoostClassifier if classes else catboost.CatBoostRegressor
    estimator = kind(iterations=15, depth=5, thread_count=1, verbose=False, allow_writing_files=False)
    estimator.fit(matrix, np.digitize(y, [1, 2]) if classes else y)

    expected = estimator.get_feature_importance(catboost.Pool(matrix[:30]), type="ShapValues", thread_count=1)

    np.testing.assert_allclose(ours(estimator, matrix[:30]).reshape(expected.shape), expected, atol=1e-7)


def test_a_deep_trees_values_follow_shapleys_definition(data):
    matrix, y = np.nan_to_num(data[0][:, :5]), data[1]
    estimator = DecisionTreeRegressor(random_state=0).fit(matrix, y)
    tree, row = estimator.tree_, matrix[7]

    def worth(known, node=0):
        sides = tree.children_left[node], tree.children_right[node]
        if sides[0] < 0:
            return tree.value[node].item()
        if tree.feature[node] in known:
            return worth(known, sides[int(row[tree.feature[node]] > tree.threshold[node])])
        return sum(worth(known, side) * tree.n_node_samples[side] for side in sides) / tree.n_node_samples[node]

    expected = [
        sum(
            (worth({*known, column}) - worth(known)) / (5 * comb(4, size))
            for size in range(5)
            for known in combinations(set(range(5)) - {column}, size)
        )
        for column in range(5)
    ]

    assert tree.max_depth > 15
    np.testing.assert_allclose(ours(estimator, [row])[0, 0], [*expected, worth(())], atol=1e-9)
