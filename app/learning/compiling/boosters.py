"""LightGBM, XGBoost and CatBoost, each read from the form in which it saves a model."""

import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from app.inference.scorers import Link, SymmetricTrees, Trees
from app.learning.compiling.nodes import Nodes, assemble, widened

LIGHTGBM_LINKS = {
    **dict.fromkeys(["regression", "regression_l1", "huber", "fair", "quantile", "mape"], Link.IDENTITY),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], Link.EXP),
    "binary sigmoid:1": Link.LOGISTIC,
    "multiclass": Link.SOFTMAX,
}
LIGHTGBM_ZERO = float(np.float32(1e-35))  # It reads any smaller value as zero.
XGBOOST_LINKS = {
    **dict.fromkeys(["reg:squarederror", "reg:absoluteerror", "reg:pseudohubererror"], Link.IDENTITY),
    **dict.fromkeys(["count:poisson", "reg:gamma", "reg:tweedie"], Link.EXP),
    "binary:logistic": Link.LOGISTIC,
    "multi:softprob": Link.SOFTMAX,
}
CATBOOST_LINKS = {
    **dict.fromkeys(["RMSE", "MAE", "Quantile", "Huber", "MAPE", "LogCosh"], Link.IDENTITY),
    **dict.fromkeys(["Poisson", "Tweedie"], Link.EXP),
    **dict.fromkeys(["Logloss", "CrossEntropy"], Link.LOGISTIC),
    "MultiClass": Link.SOFTMAX,
}


def lightgbm(estimator: Any, start: int = 0, rounds: int | None = None) -> Trees | None:
    """With no `rounds`, its text stops at the best iteration, as its predictions do."""
    text = estimator.booster_.model_to_string(rounds, start).partition("\nend of trees")[0]
    lines: dict[str, list[str]] = {}
    for line in text.split("\n"):
        name, _, value = line.partition("=")
        lines.setdefault(name, []).append(value)

    def numbers(name: str, dtype: type[np.generic]) -> NDArray[Any]:
        return np.array(
            orjson.loads(f"[{','.join(' '.join(lines.get(name, ())).split())}]".replace("inf", "1e308")), dtype
        )

    link = LIGHTGBM_LINKS.get(re.sub(r" num_class:\d+", "", lines.get("objective", [""])[0]))
    kinds = numbers("decision_type", np.uint8)  # A bit for categorical, one for missing left, two for what is missing.
    if link is None or "1" in lines["is_linear"] or (kinds >> 2 == 1).any():
        return None
    by_set, knows_nan = kinds & 1 == 1, kinds >> 2 == 2
    thresholds = np.where(by_set, 0, numbers("threshold", np.float64))
    beside_zero = np.where(thresholds < 0, np.nextafter(-LIGHTGBM_ZERO, -1), LIGHTGBM_ZERO)
    thresholds = np.where(np.abs(thresholds) <= LIGHTGBM_ZERO, beside_zero, thresholds)
    set_words = np.diff(numbers("cat_boundaries", np.int32))  # They start again at 0 in each tree.
    set_sizes = np.zeros(len(kinds), np.int32)
    set_sizes[by_set] = 4 * set_words[set_words > 0]
    sizes, width = numbers("num_leaves", np.int32) - 1, int(lines["num_tree_per_iteration"][0])
    return Trees(
        n_features=estimator.booster_.num_feature(),
        sizes=sizes,
        outputs=np.arange(len(sizes), dtype=np.int32) % width,
        children=np.column_stack([numbers("left_child", np.int32), numbers("right_child", np.int32)]),
        features=numbers("split_feature", np.int32),
        thresholds=thresholds,
        missing_left=np.where(knows_nan, kinds & 2 == 2, thresholds >= 0) & ~by_set,
        set_sizes=set_sizes,
        sets=numbers("cat_threshold", np.uint32).astype("<u4").view(np.uint8),
        leaves=numbers("leaf_value", np.float64)[:, None] / (len(sizes) // width if "average_output" in lines else 1),
        covers=numbers("leaf_count", np.float32),
        bias=np.zeros(width),
        link=link,
    )


def xgboost(estimator: Any) -> Trees | None:
    learner = orjson.loads(bytes(estimator.get_booster().save_raw("json")))["learner"]
    link, booster = XGBOOST_LINKS.get(learner["objective"]["name"]), learner["gradient_booster"]
    if link is None or booster["name"] != "gbtree" or estimator.multi_strategy == "multi_output_tree":
        return None
    if not np.isnan(estimator.missing):
        return None
    model = booster["model"]
    end = model["iteration_indptr"][int(learner["attributes"].get("best_iteration", -2)) + 1]
    trees = list(map(_xgboost_nodes, model["trees"][:end], model["tree_info"], strict=False))
    base = np.array(orjson.loads(learner["learner_model_param"]["base_score"]), np.float64).ravel()
    bias = np.log(base / (1 - base)) if link is Link.LOGISTIC else np.log(base) if link is Link.EXP else base
    width = max(model["tree_info"]) + 1
    return assemble(trees, estimator.n_features_in_, np.broadcast_to(bias, width), link, absent=np.nan)


def _xgboost_nodes(tree: dict[str, Any], output: int) -> Nodes:
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    values = np.array(tree["split_conditions"], np.float32)  # A leaf keeps its value here.
    thresholds = widened(np.nextafter(values, np.float32(-np.inf)))  # Its test is "less than".
    missing_left, features = np.array(tree["default_left"], bool), np.array(tree["split_indices"])
    nodes = Nodes(left, right, features, thresholds, missing_left, values, np.array(tree["sum_hessian"]), output)
    for at, start, size in zip(*(tree[f"categories_{part}"] for part in ("nodes", "segments", "sizes")), strict=True):
        left[at], right[at], missing_left[at] = right[at], left[at], not missing_left[at]  # Its sets go right.
        nodes.sets[at] = tree["categories"][start : start + size]
    return nodes


def catboost(estimator: Any) -> SymmetricTrees | None:
    settings = estimator.get_all_params()
    link = CATBOOST_LINKS.get(settings["loss_function"].partition(":")[0])
    if link is None or settings["grow_policy"] != "SymmetricTree" or estimator.get_cat_feature_indices():
        return None
    with tempfile.TemporaryDirectory() as folder:
        estimator.save_model(path := f"{folder}/model.json", format="json")
        model = orjson.loads(Path(path).read_bytes())
    columns, trees = model["features_info"]["float_features"], model["oblivious_trees"]
    scale, bias = estimator.get_scale_and_bias()
    depth = max(len(tree["splits"] or ()) for tree in trees)
    width = len(trees[0]["leaf_values"]) // len(trees[0]["leaf_weights"])
    # A shallower tree is filled up with splits that send every row left.
    features, borders = np.zeros((len(trees), depth), np.int32), np.full((len(trees), depth), np.inf, np.float32)
    leaves, covers = np.zeros((len(trees), 2**depth * width)), np.zeros((len(trees), 2**depth), np.float32)
    for number, tree in enumerate(trees):
        for level, split in enumerate(tree["splits"] or ()):
            features[number, level], borders[number, level] = split["float_feature_index"], split["border"]
        leaves[number, : len(tree["leaf_values"])] = tree["leaf_values"]
        covers[number, : len(tree["leaf_weights"])] = tree["leaf_weights"]
    missing_left = np.array([column["nan_value_treatment"] != "AsTrue" for column in columns])
    return SymmetricTrees(
        n_features=len(columns),
        features=features,
        thresholds=widened(borders),
        missing_left=missing_left[features] | np.isinf(borders),
        leaves=scale * leaves.reshape(len(trees), -1, width),
        covers=covers,
        bias=np.full(width, bias, np.float64),
        link=link,
    )
