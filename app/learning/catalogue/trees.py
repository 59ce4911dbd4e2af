"""Trees, forests and boosting."""

from typing import Annotated, Any, Literal

from pydantic import Field

from app.learning.catalogue.entry import (
    FOR_BOOSTING,
    FOR_TREES,
    Algorithm,
    Count,
    Diet,
    Lesson,
    NonNegative,
    Positive,
    Rounds,
    Share,
    Sweep,
    either,
    plain_fit,
)
from app.learning.catalogue.sweeps import forest_sizes, stages

Leaves = Annotated[int, Field(ge=2, le=131_072)]


def _fit_histogram_boosting(estimator: Any, lesson: Lesson) -> None:
    plain_fit(estimator.set_params(categorical_features=list(lesson.native) or None), lesson)


ENTRIES = (
    Algorithm(
        "random_forest",
        "Deep trees on bootstrap samples, averaged.",
        either("sklearn.ensemble", "RandomForest"),
        FOR_TREES,
        params={
            "n_estimators": Rounds,
            "max_depth": Count | None,
            "min_samples_leaf": Count,
            "max_features": Literal["sqrt", "log2"] | Count | Share | None,
            "oob_score": bool,
        },
        space={"n_estimators": [100, 300], "min_samples_leaf": [1, 5], "max_features": ["sqrt", 0.5]},
        simpler={"max_depth": -1, "min_samples_leaf": +1, "n_estimators": -1},
        diet=Diet(gaps=True),
        sweep=Sweep("n_estimators", forest_sizes),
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
        },
        space={"max_iter": [50, 100, 300], "learning_rate": [0.03, 0.1], "max_leaf_nodes": [8, 31]},
        simpler={"max_leaf_nodes": -1, "max_depth": -1, "max_iter": -1},
        diet=Diet(gaps=True, native_categories=True),
        fit=_fit_histogram_boosting,
        sweep=Sweep("max_iter", stages),
    ),
)
