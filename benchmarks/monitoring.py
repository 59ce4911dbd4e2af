"""What monitoring costs, and whether its alarms are right: python -m benchmarks.monitoring TABLES [cost|drift]"""

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.service import Client, running_service, until
from benchmarks.serving import load
from benchmarks.serving.cases import CASES, Case
from benchmarks.serving.interfaces import INTERFACES

MODES = {
    "off": ({"drift": False, "log": False}, {}),
    "default": ({"drift": True, "log": False}, {}),
    "canary": ({"drift": True, "log": False}, {"canary": {"version": 2, "share": 0.1}}),
    "shadow": ({"drift": True, "log": False}, {"shadow": 2}),
    "log": ({"drift": True, "log": True}, {}),
}
LOADS = {"1 row": ("JSON rows", 1), "1,000 rows, JSON": ("JSON rows", 1000), "1,000 rows, Arrow": ("Arrow", 1000)}
# A table, its target, and the column to move by half a standard deviation.
SHIFTS = {
    "adult": ("income", "age"),
    "diamonds": ("price", "depth"),
    "telco_churn": ("Churn", "tenure"),
}
TRAINED_ROWS, SENT_ROWS = 4000, 1000


def costs(case: Case, data: Path, modes: list[str], loads: list[str], rounds: int) -> Iterator[list[object]]:
    """Modes take turns in one server, so that the machine's moods fall on all alike."""
    rows, model = case.rows(data), f"/models/{case.name}"
    with tempfile.TemporaryDirectory() as folder:
        with running_service(folder=Path(folder)) as service:
            for _ in range(2):
                case.train(service, data)
        with running_service("--no-worker", cores=[load.SERVER_CORE], folder=Path(folder)) as service:
            for name in loads:
                interface, size = LOADS[name]
                calls = [INTERFACES[interface].call(case.name, rows[n : n + size]) for n in range(200 // size or 1)]
                calls[0].send(service.url, service.key)
                load.wait_for_rest(service.program.process)
                rates: dict[str, list[float]] = {mode: [] for mode in modes}
                for turn in range(rounds):
                    for mode in modes[:: -1 if turn % 2 else 1]:
                        service.call("PUT", f"{model}/monitoring", json=MODES[mode][0])
                        service.call("PUT", f"{model}/traffic", json=MODES[mode][1])
                        rates[mode].append(load.wrk(service.url, service.key, calls, 32 // size or 1, 1).per_second)
                        service.call("GET", f"{model}/log?limit=1")  # Waits for what is still being stored.
                first, *others = rates.values()
                shares = [statistics.median(a / b for a, b in zip(other, first, strict=True)) for other in others]
                yield [case.name, name, statistics.median(first), *(f"{share:.0%}" for share in shares)]


def alarms(service: Client, data: Path) -> Iterator[list[object]]:
    for name, (target, column) in SHIFTS.items():
        frame = pd.read_csv(data / f"{name}.csv.gz", keep_default_na=False, na_values=[""]).sample(
            frac=1, random_state=0
        )
        dataset, later = service.upload(frame[:TRAINED_ROWS].to_csv(index=False).encode()), frame[-SENT_ROWS:]
        found = []
        for version, rows in enumerate([later, later.assign(**{column: later[column] + later[column].std() / 2})], 1):
            service.train(dataset, target, name, algorithm="lightgbm", cv={"method": "none"})
            for start in range(0, SENT_ROWS, 100):
                service.predict(name, json.loads(rows[start : start + 100].to_json(orient="records")), version=version)
            sent_at = time.monotonic()
            series = f'fitserve_drift_rows{{model="{name}",version="{version}"}} {SENT_ROWS}.0'
            until(lambda series=series: series in service.get("/metrics").text)
            seconds = time.monotonic() - sent_at
            report = service.call("GET", f"/models/{name}/monitoring?version={version}")
            flagged = [item["column"] for item in [*report["drift"], report["prediction_drift"]] if item["drifted"]]
            found.append(", ".join(flagged) or "none")
        yield [name, found[0], column, found[1], seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of tables")
    parser.add_argument("part", choices=["cost", "drift"], nargs="?", default="cost")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=["boosted"])
    parser.add_argument("--modes", nargs="+", choices=list(MODES)[1:], default=["default"])
    parser.add_argument("--loads", nargs="+", choices=LOADS, default=list(LOADS))
    parser.add_argument("--rounds", type=int, default=6, help="of one second in each mode")
    asked = parser.parse_args()
    if asked.part == "drift":
        with running_service("--api-processes", "2") as service:
            header = ("Table", "Flagged, unshifted", "Shifted", "Flagged, shifted", "Seen after, s")
            load.print_table(header, list(alarms(service, asked.data)))
        return
    modes = ["off", *asked.modes]
    table = [row for name in asked.cases for row in costs(CASES[name], asked.data, modes, asked.loads, asked.rounds)]
    load.print_table(("Model", "Request", "Requests/s, monitoring off", *asked.modes), table)


if __name__ == "__main__":
    main()
