"""`/tune`, from submit to done, beside `GridSearchCV(n_jobs=-1)` on the same pipelines, grids and folds.

python -m benchmarks.tuning DATA_FOLDER [--part speed|memory] [--tables adult] [--peer-cache FILE]
"""

import argparse
import json
import statistics
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import psutil
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from app.learning.problem import build_problem
from app.learning.recipe import Recipe
from app.limits import MB, Limits
from app.tables.options import ReadOptions
from app.tables.reading import read_table
from benchmarks.service import Service, running_service

TARGETS = {"telco_churn": "Churn", "adult": "income"}
GRIDS: dict[str, dict[str, list[float]]] = {
    "logistic_regression": {"C": [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 100]},
    "lightgbm": {"n_estimators": [50, 100, 200, 300], "learning_rate": [0.03, 0.1], "num_leaves": [15, 31]},
    "random_forest": {"n_estimators": [50, 100, 150], "min_samples_leaf": [3, 10]},
}
ESTIMATORS = {
    "logistic_regression": LogisticRegression(max_iter=1000),
    "lightgbm": LGBMClassifier(n_jobs=1, verbose=-1, random_state=0),
    "random_forest": RandomForestClassifier(random_state=0),
}
FLIGHTS_GRIDS = {
    "lightgbm": {"n_estimators": [50, 100], "num_leaves": [15, 63]},
    "ridge": {"alpha": [0.1, 10, 1000]},
}
LEAST_RATIO = 3
MOST_MB = 2048
# Forests draw their columns by position, and the two pipelines order them differently.
SCORE_TOLERANCE = 0.005


def peer_search(path: Path, target: str, algorithm: str) -> tuple[float, float]:
    """Seconds and best log loss. Its table is already in memory, and its worker processes are running."""
    problem = build_problem(read_table(path, ReadOptions(), Limits()), Recipe(target=target), Limits())
    frame = pd.read_csv(path, na_values=["?", " "], keep_default_na=False).iloc[problem.train_numbers]
    inputs, folds = frame[list(problem.train.signature.names)], [(f.fit(len(frame)), f.check) for f in problem.folds]
    linear = algorithm == "logistic_regression"
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler() if linear else None)
    features = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        # Whichever is quicker for the estimator.
        (OneHotEncoder(handle_unknown="ignore", sparse_output=linear), make_column_selector(dtype_exclude="number")),
    )
    pipeline = Pipeline([("features", features), ("model", ESTIMATORS[algorithm])])
    grid = {f"model__{name}": values for name, values in GRIDS[algorithm].items()}
    if linear:  # The library's name for 1 / C.
        grid = {"model__alpha": [1 / value for value in grid["model__C"]]}
    GridSearchCV(pipeline, {}, cv=2, n_jobs=-1).fit(inputs[:200], problem.train.y[:200])
    started = time.perf_counter()
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=folds, n_jobs=-1).fit(inputs, problem.train.y)
    return time.perf_counter() - started, -search.best_score_


def our_search(service: Service, dataset: str, target: str, algorithm: str) -> tuple[float, float]:
    recipe = {"algorithm": algorithm, "preprocessing": {"impute": "median", "encode": "onehot"}}
    started = time.perf_counter()
    job = service.train(dataset, target, "tuned", **recipe, search={"space": GRIDS[algorithm]})
    seconds = time.perf_counter() - started
    trials = service.call("GET", f"/jobs/{job['id']}/trials")["items"]
    return seconds, min(statistics.mean(trial["folds"]) for trial in trials)


def speed(service: Service, folder: Path, tables: list[str], cache: Path | None) -> bool:
    peers: dict[str, Any] = json.loads(cache.read_text()) if cache and cache.exists() else {}
    ratios, agree = [], True
    print("| Table | Algorithm | GridSearchCV, s | /tune, s | Ratio | Its log loss | Ours |\n" + "|---" * 7 + "|")
    for table in tables:
        path, target = folder / f"{table}.csv.gz", TARGETS[table]
        dataset = service.upload(path)
        service.train(dataset, target, "first", algorithm="baseline")
        for algorithm in GRIDS:
            seconds, loss = our_search(service, dataset, target, algorithm)
            key = f"{table} | {algorithm}"
            their_seconds, their_loss = peers[key] = peers.get(key) or peer_search(path, target, algorithm)
            ratios.append(their_seconds / seconds)
            agree &= loss <= their_loss * (1 + SCORE_TOLERANCE)
            times = f"{their_seconds:.2f} | {seconds:.2f} | {ratios[-1]:.1f}x"
            print(f"| {key} | {times} | {their_loss:.4f} | {loss:.4f} |", flush=True)
            if cache:
                cache.write_text(json.dumps(peers))
    print(f"Geometric mean: {statistics.geometric_mean(ratios):.2f}x")
    return agree and min(ratios) >= 1 and statistics.geometric_mean(ratios) >= LEAST_RATIO


def peak_mb(service: Service, work: Callable[[], object]) -> float:
    """The greatest sum of proportional set sizes over all of the service's processes, ten times a second."""
    done, sums = threading.Event(), [0]

    def watch() -> None:
        while not done.wait(0.1):
            total = 0
            for process in (service.program.process, *service.program.process.children(recursive=True)):
                with suppress(psutil.Error):
                    total += process.memory_full_info().pss
            sums.append(total)

    threading.Thread(target=watch).start()
    try:
        work()
    finally:
        done.set()
    return max(sums) / MB


def memory(service: Service, folder: Path) -> bool:
    dataset, peaks = service.upload(folder / "flights.csv.gz"), []
    for algorithm, space in FLIGHTS_GRIDS.items():
        recipe = {"algorithm": algorithm, "ignore": ["arr_time", "air_time"], "search": {"space": space}}
        peaks.append(peak_mb(service, lambda recipe=recipe: service.train(dataset, "arr_delay", "flights", **recipe)))
        print(f"flights, {algorithm}: {peaks[-1]:,.0f} MB at most", flush=True)
    return max(peaks) < MOST_MB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the tables")
    parser.add_argument("--part", choices=["speed", "memory"], default="speed")
    parser.add_argument("--tables", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--peer-cache", type=Path, help="keep the peer's timings here, and reuse them")
    given = parser.parse_args()
    with running_service() as service:
        if given.part == "speed":
            met = speed(service, given.data, given.tables, given.peer_cache)
        else:
            met = memory(service, given.data)
    raise SystemExit(0 if met else "The target is not met.")


if __name__ == "__main__":
    main()
