"""What a task costs, and how one search scales from one Dask worker to two: `python -m benchmarks.scaling DATA`"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from sklearn.linear_model import LogisticRegression

from app.compute.engines import Engine, JobRunner, open_engine
from app.settings import Settings
from benchmarks.service import running_service
from tests.support.cluster import DaskCluster

SPACES = [
    {"num_leaves": [15, 31, 63], "learning_rate": [0.03, 0.1], "min_child_samples": sizes}
    for sizes in ([10, 40], [5, 10, 20, 40, 80])
]


def milliseconds(action: Callable[[], object], repeats: int = 20) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        action()
        times.append(1000 * (time.perf_counter() - started))
    return median(times)


def task_costs(name: str, engine: Engine) -> None:
    def in_new_child(task: Callable[[], object]) -> None:
        with engine.runner() as fresh:
            fresh.submit(task).result()

    def in_used_child(runner: JobRunner, task: Callable[[], object]) -> None:
        runner.submit(task).result()

    fit = partial(LogisticRegression().fit, [[0], [1], [2], [3]], [0, 0, 1, 1])
    with engine.runner() as runner:
        in_used_child(runner, fit)
        empty, used = (milliseconds(partial(in_used_child, runner, task)) for task in (os.getpid, fit))
    new = milliseconds(partial(in_new_child, fit), 5)
    print(f"{name}: empty task {empty:.2f} ms; tiny fit {used:.1f} ms, or {new:.1f} ms as a job's first", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with california_housing.csv.gz")
    parser.add_argument("--target", default="median_house_value")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, DaskCluster(folder := Path(name)) as dask:
        dask.start_scheduler()
        dask.start_worker(cores=[0])
        spare = dask.start_worker(cores=[1])
        with running_service(folder=folder, **dask.settings) as service:
            dataset = service.upload(options.data / "california_housing.csv.gz")

            def search(space: dict[str, list[float]]) -> tuple[float, list[float]]:
                started = time.perf_counter()
                job = service.train(dataset, options.target, "m", algorithm="lightgbm", search={"space": space})
                seconds = time.perf_counter() - started
                return seconds, sorted(t["mean"] for t in service.call("GET", f"/jobs/{job['id']}/trials")["items"])

            search({"num_leaves": [2, 3]})
            on_two = [search(space) for space in SPACES]
            spare.stop()
            time.sleep(2)
            on_one = [search(space) for space in SPACES]
        for (one, trials), (two, others) in zip(on_one, on_two, strict=True):
            print(f"{len(trials)} trials: one Dask worker {one:.1f} s, two {two:.1f} s, {one / two:.2f}x.", end=" ")
            print(f"The same scores: {trials == others}", flush=True)
        for label, settings in (("Dask", dask.settings), ("Local", {})):
            with open_engine(Settings(data_dir=folder / "data", **settings)) as engine:
                task_costs(label, engine)


if __name__ == "__main__":
    main()
