"""scikit-learn's boosters, and XGBoost."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from app.learning.catalogue.entry import (
    FOR_BOOSTING,
    FOR_TREES,
    Algorithm,
    Count,
    Diet,
    HeldOut,
    Leaves,
    Lesson,
    NonNegative,
    Positive,
    Rounds,
    Share,
    Sweep,
    either,
    plain_fit,
    wanting,
)
from app.learning.catalogue.linear import EARLY_STOPPING
from app.learning.catalogue.sweeps import stages, xgboost_rounds
from app.learning.catalogue.trees import GROWTH, SMALLER

Quantile = Annotated[float, Field(gt=0, lt=1)]
Bins = Annotated[int, Field(ge=2, le=255)]


def _adaboost(classifying: bool, max_depth: int | None = None, **params: Any) -> Any:
    from sklearn import ensemble, tree

    if classifying:
        return ensemble.AdaBoostClassifier(tree.DecisionTreeClassifier(max_depth=max_depth or 1), **params)
    return ensemble.AdaBoostRegressor(tree.DecisionTreeRegressor(max_depth=max_depth or 3), **params)


def _fit_gradient_boosting(estimator: Any, lesson: Lesson) -> None:
    if not lesson.can_hold_out(estimator.validation_fraction):
        estimator.set_params(n_iter_no_change=None)
    plain_fit(estimator, lesson)


def _fit_histogram_boosting(estimator: Any, lesson: Lesson) -> None:
    if not lesson.can_hold_out(estimator.validation_fraction):
        estimator.set_params(early_stopping=False)
    if (blank := np.isnan(lesson.matrix).all(axis=0)).any():  # The library cannot bin a column with no value.
        lesson = replace(lesson, matrix=np.where(blank, 0, lesson.matrix))
    plain_fit(estimator.set_params(categorical_features=list(lesson.native) or None), lesson)


ENTRIES = (
    Algorithm(
        "adaboost",
        "Small trees in turn, each weighing most the rows that the last got wrong.",
        {"classification": partial(_adaboost, True), "regression": partial(_adaboost, False)},
        FOR_TREES,
        params={
            "n_estimators": Rounds,
            "learning_rate": Positive,
            "max_depth": Annotated[Count, Field(description="Of each tree: 1 to classify and 3 to regress.")],
        },
        task_params={"regression": {"loss": Literal["linear", "square", "exponential"]}},
        space={"n_estimators": [50, 100, 300], "learning_rate": [0.1, 1], "max_depth": [1, 3]},
        simpler={"max_depth": -1, "n_estimators": -1},
        sweep=Sweep("n_estimators", stages),
        calibrate=True,
    ),
    Algorithm(
        "gradient_boosting",
        "Classic gradient boosting, with exact splits.",
        either("sklearn.ensemble", "GradientBoosting"),
        FOR_TREES,
        params={
            "n_estimators": Rounds,
            "learning_rate": Positive,
            "subsample": Share,
            **GROWTH,
            "n_iter_no_change": Count | None,
            "validation_fraction": HeldOut,
        },
        task_params={
            "regression": {"loss": Literal["squared_error", "absolute_error", "huber", "quantile"], "alpha": Quantile}
        },
        space={"n_estimators": [50, 100, 300], "learning_rate": [0.03, 0.1], "max_depth": [2, 3, 5]},
        simpler={**SMALLER, "n_estimators": -1},
        fit=_fit_gradient_boosting,
        sweep=Sweep("n_estimators", stages),
    ),
    Algorithm(
        "hist_gradient_boosting",
        "scikit-learn's gradient boosting on binned values.",
        either("sklearn.ensemble", "HistGradientBoosting"),
        FOR_BOOSTING,
        params={
            "max_iter": Rounds,
            "learning_rate": Positive,
            "max_leaf_nodes": Leaves | None,
            "max_depth": Count | None,
            "min_samples_leaf": Count,
            "l2_regularization": NonNegative,
            "max_features": Share,
            **EARLY_STOPPING,
            "early_stopping": Literal["auto"] | bool,
        },
        task_params={
            "regression": {
                "loss": Literal["squared_error", "absolute_error", "poisson", "quantile"],
                "quantile": Quantile,
            }
        },
        space={"max_iter": [50, 100, 300], "learning_rate": [0.03, 0.1], "max_leaf_nodes": [8, 31]},
        simpler={"max_leaf_nodes": -1, "max_depth": -1, "max_iter": -1},
        diet=Diet(gaps=True, native_categories=True),
        fit=_fit_histogram_boosting,
        sweep=Sweep("max_iter", stages),
        conflicts=lambda params: {
            "The `quantile` loss needs `quantile`.": params.get("loss") == "quantile" and "quantile" not in params
        },
    ),
    Algorithm(
        "xgboost",
        "XGBoost's gradient boosting.",
        either("xgboost", "XGB"),
        wanting(impute="none").over(FOR_TREES),
        params={
            "n_estimators": Rounds,
            "learning_rate": Share,
            "max_depth": Annotated[int, Field(ge=0, le=64)],
            "max_leaves": Annotated[int, Field(ge=0, le=131_072)],
            "grow_policy": Literal["depthwise", "lossguide"],
            "max_bin": Bins,
            **dict.fromkeys(("subsample", "colsample_bytree", "colsample_bylevel", "colsample_bynode"), Share),
            **dict.fromkeys(("min_child_weight", "gamma", "reg_alpha", "reg_lambda"), NonNegative),
        },
        space={"n_estimators": [50, 100, 300], "learning_rate": [0.03, 0.1], "max_depth": [3, 6]},
        simpler={"max_depth": -1, "n_estimators": -1},
        diet=Diet(gaps=True),
        sweep=Sweep("n_estimators", xgboost_rounds),
        tolerance=1e-5,
        extra="xgboost",
    ),
)
