"""How long explanations take over HTTP, and how often 90% intervals and label sets hold the truth.

python -m benchmarks.explaining times TABLES
python -m benchmarks.explaining cpu TABLES
python -m benchmarks.explaining coverage TABLES
"""

import argparse
import math
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from app.learning.explaining.methods import METHODS
from benchmarks.auto.contest import Contest, contests
from benchmarks.service import Client, Service, running_service

COVERAGE = 0.9
TIMED_TABLES = ("adult", "california_housing")
BOOSTED = {"algorithm": "lightgbm", "params": {"n_estimators": 500}, "cv": {"method": "none"}}
TARGET_MS = {"boosted": 10, "blend": 200}
ROWS_BY_METHOD = {"contributions": 30}
OTHER_ROWS = 3


def train(client: Client, contest: Contest, model: str, **recipe: Any) -> None:
    dataset = client.upload(contest.train.to_csv(index=False).encode())
    task = "regression" if contest.task == "regression" else "classification"
    client.train(dataset, contest.target, model, task=task, **recipe)


def milliseconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - started)


def median_ms(client: Client, contest: Contest, model: str, method: str) -> float:
    """One row a request. The first request, which loads the version and compiles, is left out."""
    count = 1 + ROWS_BY_METHOD.get(method, OTHER_ROWS)
    body: dict[str, Any] = {"model": model, "methods": [method]}
    if method == "counterfactual" and contest.task == "regression":
        body[method] = {"wanted": float(contest.train[contest.target].median())}
    rows = orjson.loads(contest.outer.head(count).to_json(orient="records"))
    times = [milliseconds(lambda row=row: client.call("POST", "/explain", json=body | {"rows": [row]})) for row in rows]
    return statistics.median(times[1:])


def times(client: Client, folder: Path, tables: list[str], auto_seconds: float) -> bool:
    print(f"| Table | Model | {' | '.join(METHODS)} | importance | effects |\n{'|---' * (len(METHODS) + 4)}|")
    met = True
    for contest in contests(folder, tables or TIMED_TABLES):
        for kind, recipe in ("boosted", BOOSTED), ("blend", {"time_budget_seconds": auto_seconds}):
            train(client, contest, model := f"{contest.name}-{kind}", **recipe)
            taken = {method: median_ms(client, contest, model, method) for method in METHODS}
            for path in "importance", "effects":
                url = f"/models/{model}/versions/1/{path}"
                taken[path] = milliseconds(lambda url=url: client.call("GET", url))
            members = len(client.call("GET", f"/models/{model}/versions/1")["members"] or ())
            name = f"{kind} of {members}" if members else kind
            print(f"| {contest.name} | {name} | {' | '.join(f'{ms:,.1f}' for ms in taken.values())} |", flush=True)
            met &= taken["contributions"] < TARGET_MS[kind]
    return met


def cpu_seconds(service: Service) -> float:
    processes = [part for api in service.api_processes for part in (api, *api.children(recursive=True))]
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def cpu(service: Service, folder: Path, tables: list[str], auto_seconds: float) -> bool:
    """A blend's contributions by the processor time of the API and its helpers, which a busy machine barely changes."""
    print(f"| Table | Members | Milliseconds |\n{'|---' * 3}|")
    met = True
    for contest in contests(folder, tables or TIMED_TABLES):
        train(service, contest, contest.name, time_budget_seconds=auto_seconds)
        rows = orjson.loads(contest.outer.head(1 + ROWS_BY_METHOD["contributions"]).to_json(orient="records"))
        used = []
        for row in rows:
            service.call("POST", "/explain", json={"model": contest.name, "rows": [row]})
            used.append(cpu_seconds(service))
        taken, version = 1000 * np.diff(used).mean(), service.call("GET", f"/models/{contest.name}/versions/1")
        print(f"| {contest.name} | {len(version['members'])} | {taken:,.0f} |", flush=True)
        met &= taken < TARGET_MS["blend"]
    return bool(met)


def coverage(client: Client, folder: Path, tables: list[str], algorithm: str, auto_seconds: float) -> bool:
    """On rows that the service never saw. Sets may cover more than was asked, since they are never empty."""
    print(f"| Table | Kind | Rows | Covered | Standard error | Mean size |\n{'|---' * 6}|")
    met = True
    for contest in contests(folder, tables):
        budget = auto_seconds if algorithm == "auto" else None
        train(client, contest, contest.name, algorithm=algorithm, time_budget_seconds=budget)
        file = {"content": contest.outer.to_csv(index=False), "headers": {"Content-Type": "text/csv"}}
        reply = client.call("POST", "/predict", params={"model": contest.name, "coverage": COVERAGE}, **file)
        actual = contest.outer[contest.target]
        kind = "intervals" if "intervals" in reply else "sets"
        if kind == "intervals":
            low, high = np.array(reply["intervals"]).T
            covered, size = np.mean((low <= actual) & (actual <= high)), np.mean(high - low)
        else:
            sets = [{str(label).lower() for label in labels} for labels in reply["sets"]]
            covered = np.mean([str(label).lower() in labels for label, labels in zip(actual, sets, strict=True)])
            size = np.mean(list(map(len, sets)))
        # Both the rows that calibrate and the rows that check are samples.
        error = math.sqrt(COVERAGE * (1 - COVERAGE) * (1 / len(actual) + 1 / len(contest.train)))
        print(f"| {contest.name} | {kind} | {len(actual):,} | {covered:.1%} | {error:.1%} | {size:,.2f} |", flush=True)
        met &= (abs(covered - COVERAGE) if kind == "intervals" else COVERAGE - covered) < 3 * error
    return bool(met)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["times", "cpu", "coverage"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--algorithm", default="lightgbm", help="for coverage")
    parser.add_argument("--auto-seconds", type=float, default=60, help="the budget of `auto`")
    options = parser.parse_args()
    with running_service() as service:
        measure = {"times": times, "cpu": cpu, "coverage": partial(coverage, algorithm=options.algorithm)}
        met = measure[options.what](service, options.folder, options.tables, auto_seconds=options.auto_seconds)
    sys.exit(0 if met else "A target was missed.")


if __name__ == "__main__":
    main()
