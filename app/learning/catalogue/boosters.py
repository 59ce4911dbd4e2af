"""LightGBM and CatBoost, which can stop early and so carry `auto`."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field

from app.arrays import Floats
from app.inference.scorers import Matrix
from app.learning.catalogue.entry import (
    FOR_BOOSTING,
    Algorithm,
    Diet,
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
from app.learning.catalogue.sweeps import Fit, lightgbm_rounds

Whole = Annotated[int, Field(ge=0, le=1_000_000)]


@dataclass(eq=False)
class _Stopper:
    """Ends a fit at its deadline, or once the watched rows have not improved for a while."""

    learning_rate: float
    deadline: float | None
    made: float = field(default_factory=time.monotonic)
    least: float = math.inf
    best: int = 0

    def goes_on(self, iteration: int, loss: float) -> bool:
        if self.deadline is not None and self.least == math.inf:
            # However long the library took to load and bin the rows, half of the time is left for learning.
            self.deadline = max(self.deadline, time.monotonic() + (self.deadline - self.made) / 2)
        if loss < self.least:
            self.least, self.best = loss, iteration
        patience = 10 + 1 / self.learning_rate + self.best / 8
        return iteration - self.best < patience and (self.deadline is None or time.monotonic() < self.deadline)

    def __call__(self, state: Any) -> None:
        """LightGBM's callback."""
        from lightgbm import EarlyStopException

        scores = state.evaluation_result_list
        if not self.goes_on(state.iteration, scores[0][2]) or state.iteration + 1 == state.end_iteration:
            raise EarlyStopException(self.best, scores)

    def after_iteration(self, state: Any) -> bool:
        """CatBoost's callback."""
        [losses] = state.metrics["validation"].values()
        return self.goes_on(state.iteration, losses[-1])


def _fit_lightgbm(estimator: Any, lesson: Lesson) -> None:
    estimator.set_params(verbose=-1, deterministic=True, force_row_wise=True)
    if estimator.subsample < 1 and not estimator.subsample_freq:
        estimator.set_params(subsample_freq=1)  # Or the library ignores `subsample`.
    more: dict[str, object] = {"categorical_feature": list(lesson.native)}
    if lesson.watched:
        stopper = _Stopper(estimator.learning_rate, lesson.deadline)
        more |= {"eval_X": lesson.watched[0], "eval_y": lesson.watched[1], "callbacks": [stopper]}
    plain_fit(estimator, lesson, **more)


def catboost_classifier(**params: object) -> Any:
    from catboost import CatBoostClassifier

    return CatBoostClassifier(**_for_catboost(params))


def catboost_regressor(**params: object) -> Any:
    from catboost import CatBoostRegressor

    return CatBoostRegressor(**_for_catboost(params))


def _for_catboost(params: dict[str, object]) -> dict[str, object]:
    """Its `get_params` lists only what was given, so the seed is given here to be found and set."""
    sampling = {"bootstrap_type": "Bernoulli"} if "subsample" in params else {}
    return (
        {"random_state": 0, "silent": True, "allow_writing_files": False, "boosting_type": "Plain"} | sampling | params
    )


def _fit_catboost(estimator: Any, lesson: Lesson) -> None:
    from joblib import cpu_count

    estimator.set_params(thread_count=cpu_count())  # The runner sets this count to the task's share.
    if lesson.watched is None:
        return plain_fit(estimator, lesson)
    stopper = _Stopper(estimator.get_params()["learning_rate"], lesson.deadline)
    return plain_fit(estimator, lesson, eval_set=lesson.watched, use_best_model=True, callbacks=[stopper])


def _catboost_rounds(estimator: Any, fit: Fit, param: str, values: Sequence[int], matrix: Matrix) -> Iterator[Floats]:
    fit(estimator.set_params(**{param: values[-1]}))
    predict = getattr(estimator, "predict_proba", estimator.predict)
    return (predict(matrix, ntree_end=count).reshape(matrix.shape[0], -1) for count in values)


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
            "max_depth": Annotated[int, Field(ge=-1, le=1000)],
            "min_child_samples": Whole,
            "min_child_weight": NonNegative,
            "min_split_gain": NonNegative,
            "subsample": Share,
            "subsample_freq": Whole,
            "colsample_bytree": Share,
            "feature_fraction_bynode": Share,
            "reg_alpha": NonNegative,
            "reg_lambda": NonNegative,
            "max_delta_step": NonNegative,
            "max_bin": Annotated[int, Field(ge=2, le=65_535)],
            "extra_trees": bool,
            "cat_smooth": NonNegative,
            "min_data_per_group": Rounds,
        },
        task_params={"regression": {"objective": Literal["regression", "l1", "huber", "poisson", "tweedie", "mape"]}},
        space={"n_estimators": [50, 100, 300], "learning_rate": [0.03, 0.1], "num_leaves": [8, 31, 63]},
        simpler={"num_leaves": -1, "max_depth": -1, "n_estimators": -1},
        diet=Diet(gaps=True, native_categories=True),
        fit=_fit_lightgbm,
        sweep=Sweep("n_estimators", lightgbm_rounds),
    ),
    Algorithm(
        "catboost",
        "CatBoost's gradient boosting of symmetric trees, on encoded categories.",
        {"classification": catboost_classifier, "regression": catboost_regressor},
        wanting(impute="none", scale="none", encode={"method": "mixed", "max_levels": 10}, text="tfidf"),
        params={
            "iterations": Rounds,
            "learning_rate": Share,
            "depth": Annotated[int, Field(ge=1, le=12)],
            "l2_leaf_reg": NonNegative,
            "random_strength": NonNegative,
            "subsample": Share,
            "rsm": Share,
            "border_count": Annotated[int, Field(ge=1, le=65_535)],
            "leaf_estimation_iterations": Annotated[int, Field(ge=1, le=100)],
        },
        task_params={"regression": {"loss_function": Literal["RMSE", "MAE"]}},
        defaults={"iterations": 300, "learning_rate": 0.06},
        space={"iterations": [100, 300, 1000], "depth": [4, 6]},
        simpler={"depth": -1, "iterations": -1},
        diet=Diet(gaps=True),
        fit=_fit_catboost,
        sweep=Sweep("iterations", _catboost_rounds),
    ),
)
