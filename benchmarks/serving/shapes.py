"""Fitserve alone, on tables of awkward shapes: python -m benchmarks.serving.shapes TABLES"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.service import running_service
from benchmarks.serving import load
from benchmarks.serving.cases import Case
from benchmarks.serving.interfaces import INTERFACES

TRAINING_ROWS = 2000
TREES = {"n_estimators": 200}
SHAPES = {
    "300 numbers": Case("wide", "wide", "y", "lightgbm", {"n_estimators": 200, "max_bin": 15}),
    "26 classes, 2,600 trees": Case("classes", "letter_recognition", "letter", "lightgbm", {"n_estimators": 100}),
    "A date and 19 others": Case("dates", "kc_house_data", "price", "lightgbm", TREES),
    "Missing values and names": Case("missing", "titanic", "Survived", "lightgbm", TREES),
    "Text, boosted": Case("text", "sms_spam", "label", "lightgbm", TREES),
}


def write_wide(folder: Path) -> None:
    x = np.random.default_rng(0).normal(size=(TRAINING_ROWS, 300)).round(4)
    pd.DataFrame(x).add_prefix("x").assign(y=x[:, :30].sum(axis=1) > 0).to_csv(folder / "wide.csv.gz", index=False)


def write_samples(data: Path, folder: Path) -> None:
    """A tree takes as long to score whatever it was fitted on, and a few rows are quick to fit."""
    write_wide(folder)
    for case in SHAPES.values():
        if not case.path(folder).exists():
            case.frame(data).sample(frac=1, random_state=0).head(TRAINING_ROWS).to_csv(case.path(folder), index=False)


def seconds_for(call: load.Call, url: str, key: str) -> float:
    return call.send(url, key).elapsed.total_seconds()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, table = parser.parse_args().data, []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_samples(data, folder)
        with running_service(folder=folder) as service:
            for case in SHAPES.values():
                case.train(service, folder)
        with running_service("--no-worker", cores=[load.SERVER_CORE], folder=folder) as service:
            for shape, case in SHAPES.items():
                rows, server = case.rows(folder), (service.url, service.key)
                singles = [INTERFACES["JSON rows"].call(case.name, [row]) for row in rows[:200]]
                batches = [INTERFACES[interface].call(case.name, rows) for interface in ("JSON rows", "Arrow")]
                singles[0].send(*server)
                load.wait_for_rest(service.program.process)
                median, requests = load.wrk(*server, singles, 1, 1).median_ms, load.wrk(*server, singles, 32, 1)
                speeds = [len(rows) / min(seconds_for(call, *server) for _ in range(8)) for call in batches]
                table.append((shape, median, requests.per_second, *speeds))
    load.print_table(("", "Median, ms", "Requests/s", "Rows/s at best, JSON", "Arrow"), table)


if __name__ == "__main__":
    main()
