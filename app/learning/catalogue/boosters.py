"""LightGBM and CatBoost, which can stop early and so carry `auto`."""

from typing import Annotated, Any

from pydantic import Field

from app.learning.catalogue.entry import (
    FOR_BOOSTING,
    Algorithm,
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
from app.learning.catalogue.sweeps import lightgbm_rounds

Leaves = Annotated[int, Field(ge=2, le=131_072)]


def _fit_lightgbm(estimator: Any, lesson: Lesson) -> None:
    estimator.set_params(verbose=-1, deterministic=True, force_col_wise=True)
    plain_fit(estimator, lesson, categorical_feature=list(lesson.native))


ENTRIES = (
    Algorithm(
        "lightgbm",
        "LightGBM's gradient boosting.",
        either("lightgbm", "LGBM"),
        FOR_BOOSTING,
        params={
            "n_estimators": Rounds,
            "learning_rate": Positive,
            "num_leaves": Leaves,
            "max_depth": Annotated[int, Field(ge=-1)],
            "min_child_samples": Annotated[int, Field(ge=0)],
            "min_child_weight": NonNegative,
            "subsample": Share,
            "subsample_freq": Annotated[int, Field(ge=0)],
            "colsample_bytree": Share,
            "reg_alpha": NonNegative,
            "reg_lambda": NonNegative,
            "extra_trees": bool,
        },
        space={"n_estimators": [50, 100, 300], "learning_rate": [0.03, 0.1], "num_leaves": [8, 31, 63]},
        simpler={"num_leaves": -1, "max_depth": -1, "n_estimators": -1},
        diet=Diet(gaps=True, native_categories=True),
        fit=_fit_lightgbm,
        sweep=Sweep("n_estimators", lightgbm_rounds),
    ),
)
