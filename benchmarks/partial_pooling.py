"""Partial pooling beside one pooled line and one line a person, on held-out years of the PSID wage panel.

python -m benchmarks.partial_pooling ../shared/data/tables

With no folder, it times fits and predictions on generated groups.
"""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

from benchmarks.images import median_seconds
from benchmarks.service import Client, running_service

LAST_YEARS = (1978, 1980, 1981)
ROWS_A_GROUP = 10
POOLING = {"algorithm": "hierarchical_linear", "params": {"group": "id"}}
LINE = {"algorithm": "linear_regression", "ignore": ["id"]}


def scored(service: Client, dataset: str, later: pd.DataFrame, **recipe: Any) -> tuple[float, float]:
    """The RMSE of `y` on the later years, and how often its 90% intervals held."""
    job = service.train(dataset, "y", "wages", split={"test_size": 0}, **recipe)
    answer = service.predict("wages", later.to_dict("records"), version=job["result"]["version"], coverage=0.9)
    low, high = np.transpose(answer["intervals"])
    return rmse(later["y"] - answer["predictions"]), float(later["y"].between(low, high).mean())


def rmse(errors: Any) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def line_a_person(earlier: pd.DataFrame, later: pd.DataFrame) -> float:
    lines = {person: np.polyfit(own["year"], own["y"], 1) for person, own in earlier.groupby("id")}
    return rmse(later["y"] - [np.polyval(lines[row.id], row.year) for row in later.itertuples()])


def wages(service: Client, panel: pd.DataFrame) -> None:
    print("| Target | Trained to | One line | A line a person | Pooling | Held | One line, all | Pooling, all | Held |")
    for name, y in (("log(wage)", np.log(panel["wage"])), ("wage", panel["wage"])):
        table = panel.drop(columns="wage").assign(y=y)
        for year in LAST_YEARS:
            earlier, later = table[table["year"] <= year], table[table["year"] > year]
            dataset = service.upload(earlier.to_csv(index=False).encode())
            line, pooled = (scored(service, dataset, later, features=["year"], **how) for how in (LINE, POOLING))
            full_line, full = (scored(service, dataset, later, **how) for how in (LINE, POOLING))
            errors = [f"{error:.3g}" for error in (line[0], line_a_person(earlier, later), pooled[0])]
            cells = [name, year, *errors, f"{pooled[1]:.0%}", f"{full_line[0]:.3g}", f"{full[0]:.3g}", f"{full[1]:.0%}"]
            print("|", " | ".join(map(str, cells)), "|", flush=True)


def timed(service: Client, groups: int) -> None:
    rng = np.random.default_rng(0)
    person, matrix = np.repeat(np.arange(groups), ROWS_A_GROUP), rng.normal(size=(groups * ROWS_A_GROUP, 5)).round(3)
    own = rng.normal(size=(groups, 2))[person]
    y = matrix.sum(axis=1) + own[:, 0] + own[:, 1] * matrix[:, 0] + rng.normal(size=len(person))
    table, library = pd.DataFrame(matrix, columns=list("abcde")).assign(id=person), LinearRegression()
    train = partial(service.train, service.upload(table.assign(y=y).to_parquet()), "y", cv={"method": "none"})
    fits = (partial(train, "pooling", **POOLING), partial(train, "line", **LINE), partial(library.fit, matrix, y))
    cells = [f"{len(y):,}", " / ".join(f"{median_seconds(fit, 3):.3f}" for fit in fits) + " s"]
    for count in (1, 1000):
        rows = table[:count].to_dict("records")
        served = [partial(service.predict, model, rows, version="latest") for model in ("pooling", "line")]
        calls = (*served, partial(library.predict, matrix[:count]))
        cells.append(" / ".join(f"{1000 * median_seconds(call, 50):.2f}" for call in calls) + " ms")
    print("|", " | ".join(cells), "|", flush=True)


def speed(service: Client) -> None:
    print("Pooling / one line / one line in scikit-learn\n\n| Rows | Fit | Predict 1 | Predict 1,000 |")
    for groups in (1000, 10_000, 100_000):
        timed(service, groups)


if __name__ == "__main__":
    with running_service() as running:
        if sys.argv[1:]:
            wages(running, pd.read_csv(Path(sys.argv[1]) / "psid_wages_panel.csv.gz"))
        else:
            speed(running)
