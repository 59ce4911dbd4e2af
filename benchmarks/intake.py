"""Time uploads over HTTP beside `pandas.read_csv` plus `to_parquet`, while a client keeps calling /predict.

python -m benchmarks.intake FOLDER [CASE...]

The tables are generated, and kept in FOLDER for the next run.
"""

import argparse
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from benchmarks.service import Client, Service, running_service

MB = 10**6


def mixed(rows: int, random: np.random.Generator) -> pd.DataFrame:
    words = np.array(["late", "call", "asked", "about", "refund", "the", "new", "plan", "café", "again"], object)
    return pd.DataFrame(
        {
            "id": [f"C{number:x}" for number in random.integers(2**48, size=rows)],
            "at": pd.to_datetime(random.integers(1_600_000_000, 1_700_000_000, rows), unit="s"),
            **{f"amount{n}": random.lognormal(4, 2, rows).round(2) for n in range(4)},
            **{f"score{n}": np.where(random.random(rows) < 0.05, np.nan, random.normal(size=rows)) for n in range(2)},
            **{f"count{n}": random.poisson(10**n, rows) for n in range(4)},
            **{f"kind{n}": random.choice(words, rows) for n in range(4)},
            "left": random.random(rows) < 0.3,
            "note": [" ".join(note) for note in random.choice(words, (rows, 7))],
        }
    )


def numeric(columns: int) -> Callable[[int, np.random.Generator], pd.DataFrame]:
    return lambda rows, random: pd.DataFrame(random.normal(size=(rows, columns)).round(5)).add_prefix("x")


@dataclass(frozen=True)
class Case:
    make: Callable[[int, np.random.Generator], pd.DataFrame]
    part_rows: int
    megabytes: int = 0  # Parts are added until the file has so many.
    dialect: dict[str, str] = field(default_factory=dict)
    date_format: str | None = None


CASES = {
    "5-rows": Case(mixed, 5),
    "5000-columns": Case(numeric(5000), 5),
    "100mb": Case(mixed, 20_000, 100),
    "100mb-numbers": Case(numeric(50), 10_000, 100),
    "100mb-european": Case(mixed, 20_000, 100, {"sep": ";", "decimal": ","}, "%d.%m.%Y %H:%M"),
    "1gb": Case(mixed, 20_000, 1000),
}


def generate(path: Path, case: Case) -> None:
    random, partial = np.random.default_rng(0), path.with_suffix(".partial")
    with partial.open("w", encoding="utf-8") as file:
        while not file.tell() or file.tell() < case.megabytes * MB:
            part = case.make(case.part_rows, random)
            part.to_csv(file, index=False, header=not file.tell(), date_format=case.date_format, **case.dialect)
    partial.replace(path)


@contextmanager
def watching(service: Service) -> Iterator[tuple[list[float], list[int]]]:
    """The seconds of each prediction made meanwhile, and samples of the memory of all the service's processes."""
    seconds: list[float] = []
    memory: list[int] = []
    done = threading.Event()

    def watch() -> None:
        with Client(service.url, service.key) as client:
            processes = service.program.process.children(recursive=True)
            while not seconds or not done.wait(0.02):
                started = time.perf_counter()
                client.predict("m", [{"x": 1}])
                seconds.append(time.perf_counter() - started)
                with suppress(psutil.Error):
                    memory.append(sum(process.memory_info().rss for process in processes))

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield seconds, memory
    finally:
        done.set()
        thread.join()


def measure(service: Service, path: Path, case: Case) -> str:
    started = time.perf_counter()
    pd.read_csv(path, **case.dialect).to_parquet(path.with_suffix(".parquet"))
    peer = time.perf_counter() - started
    path.with_suffix(".parquet").unlink()
    with watching(service) as (latencies, memory), path.open("rb") as file:
        started = time.perf_counter()
        dataset = service.call("POST", "/datasets", files={"file": file})
        ours = time.perf_counter() - started
    service.delete(f"/datasets/{dataset['id']}")
    return (
        f"| {path.stem} | {dataset['rows']:,} x {len(dataset['columns']):,} | {ours:.2f} s | {peer:.2f} s "
        f"| {ours / peer:.1f}x | {max(memory) / 10**9:.1f} GB ({memory[0] / 10**9:.1f} before) "
        f"| {np.median(latencies) * 1000:.1f} / {max(latencies) * 1000:.0f} ms |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    paths = {name: arguments.folder / f"{name}.csv" for name in arguments.cases}
    for name, path in paths.items():
        if not path.exists():
            generate(path, CASES[name])
    with running_service() as service:
        sample = "x,y\n" + "".join(f"{n % 17},{n % 17 * 2.5}\n" for n in range(200))
        service.train(service.upload(sample.encode()), "y", "m", algorithm="ridge", task="regression")
        service.predict("m", [{"x": 1}])
        print(
            "| Case | Shape | Upload | pandas | Ratio | Peak memory | /predict, median / worst |\n" + "|---" * 7 + "|"
        )
        for name, path in paths.items():
            print(measure(service, path, CASES[name]), flush=True)


if __name__ == "__main__":
    main()
