"""scikit-learn's trees, and its ensembles of them."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.inference.scorers import Link, Trees
from app.learning.compiling.linear import LINKS
from app.learning.compiling.nodes import Nodes, assemble, widened


def single(estimator: Any) -> Trees:
    return _mean(estimator, [_nodes(estimator)])


def forest(estimator: Any) -> Trees:
    return _mean(estimator, [_nodes(member) for member in estimator.estimators_])


def bagging(estimator: Any) -> Trees | None:
    if not _all_trees(estimator.estimators_):
        return None
    trees = []
    for member, features in zip(estimator.estimators_, estimator.estimators_features_, strict=True):
        tree = _nodes(member)
        if hasattr(member, "classes_"):  # Its sample may lack some.
            tree = replace(tree, values=tree.values @ np.eye(estimator.n_classes_)[member.classes_])
        trees.append(replace(tree, features=features[tree.features.clip(0)]))
    return _mean(estimator, trees)


def adaboost(estimator: Any) -> Trees | None:
    classes = estimator.n_classes_
    if classes < 2 or not _all_trees(estimator.estimators_):
        return None
    votes = np.where(np.eye(classes), 1, -1 / (classes - 1)) / (classes - 1) / estimator.estimator_weights_.sum()
    trees = []
    for member, weight in zip(estimator.estimators_, estimator.estimator_weights_, strict=False):
        tree = _nodes(member)
        trees.append(replace(tree, values=weight * votes[tree.values.argmax(axis=1)]))
    return _assemble(estimator, trees, np.zeros(classes), Link.SOFTMAX)


def gradient_boosting(estimator: Any) -> Trees | None:
    if estimator.init not in (None, "zero"):
        return None
    link, scale = LINKS.get(type(estimator._loss.link).__name__), 1
    if link is None:  # The exponential loss works on half the log odds.
        link, scale = Link.LOGISTIC, 2
    trees = []
    for (_, output), member in np.ndenumerate(estimator.estimators_):
        tree = _nodes(member)
        trees.append(replace(tree, values=scale * estimator.learning_rate * tree.values, output=output))
    bias = scale * estimator._raw_predict_init(np.zeros((1, estimator.n_features_in_)))
    return _assemble(estimator, trees, bias, link)


def histogram_boosting(estimator: Any) -> Trees | None:
    """It moves its categorical columns to the front, and numbers their categories afresh."""
    order, categories = np.arange(estimator.n_features_in_), []
    if estimator.is_categorical_ is not None:
        order = np.argsort(~estimator.is_categorical_, kind="stable")
        encoder = estimator._preprocessor.named_transformers_["encoder"]
        categories = [known[~np.isnan(known)] for known in encoder.categories_]
        if any(((known < 0) | (known % 1 != 0)).any() for known in categories):
            return None
    trees = [
        _histogram_nodes(predictor, output, order, categories)
        for predictors in estimator._predictors
        for output, predictor in enumerate(predictors)
    ]
    link = LINKS[type(estimator._loss.link).__name__]
    return assemble(trees, estimator.n_features_in_, estimator._baseline_prediction, link)


def _histogram_nodes(predictor: Any, output: int, order: NDArray[Any], categories: list[NDArray[Any]]) -> Nodes:
    nodes = predictor.nodes
    left, right = np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.int64)), nodes["right"].astype(np.int64)
    missing_left = nodes["missing_go_to_left"].copy()
    features = order[nodes["feature_idx"]]
    tree = Nodes(left, right, features, nodes["num_threshold"], missing_left, nodes["value"], nodes["count"], output)
    for at in np.flatnonzero(nodes["is_categorical"] & (left >= 0)).tolist():
        known = categories[nodes["feature_idx"][at]]
        bits = predictor.raw_left_cat_bitsets[nodes["bitset_idx"][at]].view(np.uint8)
        members = np.unpackbits(bits, count=len(known), bitorder="little").astype(bool)
        if missing_left[at]:  # Unknown categories follow the missing ones, and the scorer sends them right.
            left[at], right[at], missing_left[at], members = right[at], left[at], False, ~members
        tree.sets[at] = known[members].tolist()
    return tree


def _all_trees(members: list[Any]) -> bool:
    return all(hasattr(member, "tree_") for member in members)


def _nodes(member: Any) -> Nodes:
    tree = member.tree_
    return Nodes(
        tree.children_left,
        tree.children_right,
        tree.feature,
        tree.threshold,
        tree.missing_go_to_left,
        tree.value[:, 0],
        tree.weighted_n_node_samples,
    )


def _mean(estimator: Any, trees: list[Nodes]) -> Trees:
    shares = [replace(tree, values=tree.values / len(trees)) for tree in trees]
    return _assemble(estimator, shares, np.zeros(trees[0].values.shape[1]), Link.IDENTITY)


def _assemble(estimator: Any, trees: list[Nodes], bias: NDArray[Any], link: Link) -> Trees:
    widths = [replace(tree, thresholds=widened(tree.thresholds)) for tree in trees]
    return assemble(widths, estimator.n_features_in_, bias, link)
