"""Single rows while the service does other work, and a small job's time: python -m benchmarks.serving.neighbours TABLES

Nothing is pinned: the server, its helpers, its worker and the load share the machine's cores.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.service import Service, running_service
from benchmarks.serving import load
from benchmarks.serving.cases import BOOSTED
from benchmarks.serving.interfaces import INTERFACES


def beside(service: Service, singles: list[load.Call], work: Callable[[], object]) -> list[float]:
    """The work is repeated for three seconds. Any reply but a 200 ends the benchmark."""

    def repeat() -> float:
        going, seconds = load.lasting(3), []
        while going():
            seconds.append(timed(work))
        return statistics.median(seconds)

    with ThreadPoolExecutor(1) as threads:
        running = threads.submit(repeat)
        times = load.latencies_ms(service.url, service.key, singles, lambda: not running.done())
    return [*map(float, np.percentile(times, [50, 99, 100])), running.result()]


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    rows, as_json = BOOSTED.rows(data, 100_000), INTERFACES["JSON rows"].call
    singles = [as_json(BOOSTED.name, [row]) for row in rows[:200]]
    large, middling = as_json(BOOSTED.name, rows), as_json(BOOSTED.name, rows[:1000])
    with running_service() as service:
        for _ in range(2):
            BOOSTED.train(service, data)
        small = service.upload(data / "titanic.csv.gz")
        jobs = [
            timed(lambda: service.train(small, "Survived", "small", algorithm="logistic_regression")) for _ in range(5)
        ]

        def promote() -> None:
            for version in (2, 1):
                service.call("PUT", f"/models/{BOOSTED.name}/aliases/production", json={"version": version})

        works = {
            "Nothing": lambda: time.sleep(1),
            "Requests of 1,000 rows": lambda: middling.send(service.url, service.key),
            "Requests of 100,000 rows": lambda: large.send(service.url, service.key),
            "An upload of 336,776 rows": lambda: service.upload(data / "flights.csv.gz"),
            "A training job": lambda: BOOSTED.train(service, data),
            "Promoting to and fro": promote,
        }
        table = [(name, *beside(service, singles, work)) for name, work in works.items()]
    load.print_table(("Beside", "Median, ms", "p99, ms", "Slowest, ms", "The other work, s"), table)
    print(
        f"A linear job on 891 rows, submit to done: median {statistics.median(jobs):.2f} s, slowest {max(jobs):.2f} s"
    )


if __name__ == "__main__":
    main()
