"""From a fitted estimator to the scorer that gives the same outputs. Classes are the positions 0 to k - 1."""

from collections.abc import Callable
from typing import Any

import numpy as np

from app.arrays import Floats, Ints
from app.inference.scorers import Scorer, Stock, SymmetricTrees, Trees
from app.learning.compiling import boosters, linear, sklearn_trees

# By class name, so that no library is imported to recognise its estimators, and no subclass is mistaken for its
# parent. A compiler gives None where an estimator's settings take it beyond the scorers.
_FAMILIES: dict[str, Callable[[Any], Scorer | None]] = {
    "DummyClassifier DummyRegressor": linear.constant,
    "LinearRegression Ridge RidgeCV Lasso LassoCV ElasticNet ElasticNetCV Lars LassoLars OrthogonalMatchingPursuit"
    " HuberRegressor BayesianRidge ARDRegression QuantileRegressor SGDRegressor LinearSVR": linear.regressor,
    "PoissonRegressor GammaRegressor TweedieRegressor": linear.generalised,
    "LogisticRegression LogisticRegressionCV RidgeClassifier RidgeClassifierCV Perceptron LinearSVC"
    " LinearDiscriminantAnalysis": linear.classifier,
    "SGDClassifier": linear.sgd_classifier,
    "SVC SVR": linear.support_vectors,
    "KernelRidge": linear.kernel_ridge,
    "MultinomialNB ComplementNB": linear.naive_bayes,
    "MLPClassifier MLPRegressor": linear.network,
    "DecisionTreeClassifier DecisionTreeRegressor ExtraTreeClassifier ExtraTreeRegressor": sklearn_trees.single,
    "RandomForestClassifier RandomForestRegressor ExtraTreesClassifier ExtraTreesRegressor": sklearn_trees.forest,
    "BaggingClassifier BaggingRegressor": sklearn_trees.bagging,
    "AdaBoostClassifier": sklearn_trees.adaboost,
    "GradientBoostingClassifier GradientBoostingRegressor": sklearn_trees.gradient_boosting,
    "HistGradientBoostingClassifier HistGradientBoostingRegressor": sklearn_trees.histogram_boosting,
    "LGBMClassifier LGBMRegressor": boosters.lightgbm,
    "XGBClassifier XGBRegressor": boosters.xgboost,
    "CatBoostClassifier CatBoostRegressor": boosters.catboost,
}
COMPILERS = {name: compiler for names, compiler in _FAMILIES.items() for name in names.split()}


def compile_estimator(estimator: Any) -> Scorer:
    compiler = COMPILERS.get(type(estimator).__name__)
    return (compiler(estimator) if compiler else None) or Stock.of(estimator)


def split_points(scorer: Scorer) -> tuple[Ints, Floats]:
    """The feature of each numeric split, and the greatest value that it sends left."""
    if not isinstance(scorer, Trees | SymmetricTrees):
        return np.empty(0, np.int64), np.empty(0)
    # Huge thresholds only part missing values from all others. LightGBM reads a value below 1e-35 as zero in a dense
    # matrix but not in a sparse one, so there it has no one answer.
    usable = (np.abs(scorer.thresholds) > 1e-34) & (np.abs(scorer.thresholds) < 1e38)
    if isinstance(scorer, Trees):
        usable &= scorer.set_sizes == 0
    return scorer.features[usable].astype(np.int64), scorer.thresholds[usable]
