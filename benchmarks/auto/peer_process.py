"""Fits one peer on one table. Runs in the peer's own environment: PEER FOLDER TARGET TASK SECONDS."""

import json
import statistics
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import pandas as pd

Fitted = tuple[Callable[[pd.DataFrame], object], list[object] | None, str]


def autogluon(train: pd.DataFrame, target: str, task: str, seconds: float, folder: Path, **options: object) -> Fitted:
    from autogluon.tabular import TabularPredictor

    metric = "root_mean_squared_error" if task == "regression" else "log_loss"
    predictor = TabularPredictor(target, problem_type=task, eval_metric=metric, path=str(folder / "fit"), verbosity=1)
    predictor.fit(train, time_limit=seconds, **options)
    predictor.persist()
    predict = predictor.predict if task == "regression" else predictor.predict_proba
    return predict, predictor.class_labels, version("autogluon.tabular")


def flaml(train: pd.DataFrame, target: str, task: str, seconds: float, folder: Path) -> Fitted:
    from flaml import AutoML

    automl = AutoML(time_budget=seconds, verbose=0, seed=0)
    if task == "regression":
        automl.fit(dataframe=train, label=target, task="regression", metric="rmse")
        return automl.predict, None, version("flaml")
    automl.fit(dataframe=train, label=target, task="classification", metric="log_loss")
    return automl.predict_proba, list(automl.classes_), version("flaml")


PEERS = {
    "autogluon_best": partial(
        autogluon,
        presets="best_quality",
        dynamic_stacking=False,
        num_stack_levels=0,
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
    ),
    "autogluon_medium": partial(autogluon, presets="medium_quality"),
    "flaml": flaml,
}


def main(peer: str, folder: Path, target: str, task: str, seconds: float) -> None:
    train, outer = pd.read_csv(folder / "train.csv"), pd.read_csv(folder / "outer.csv")
    started = time.perf_counter()
    predict, classes, release = PEERS[peer](train, target, task, seconds, folder)
    result = {
        "seconds": time.perf_counter() - started,
        "version": release,
        "classes": None if classes is None else [str(label) for label in classes],
        "predicted": predict(outer).tolist() if peer == "flaml" else predict(outer).to_numpy().tolist(),
        "row_ms": 1000 * statistics.median(timeit.repeat(lambda: predict(outer.head(1)), number=1, repeat=7)),
    }
    (folder / "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3], sys.argv[4], float(sys.argv[5]))
