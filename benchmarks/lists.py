"""How long `GET /jobs` and its neighbours take with 100,000 ended jobs, against 200.

python -m benchmarks.lists [--postgres]
"""

import argparse
import statistics
import sys
import time
from contextlib import ExitStack, closing
from datetime import timedelta

from sqlalchemy import insert, text

from app.db import Database
from app.models import Job
from app.models.base import now
from benchmarks.service import Client, running_service
from tests.support.postgres import Postgres

FEW, MANY = 200, 100_000
REPEATS = 15
TARGET_MS = 100
PATHS = (
    "/jobs",
    "/jobs?cursor=job_000150",
    "/jobs?state=failed",
    "/jobs?model=m7",
    "/jobs?state=succeeded&kind=train&model=m7",
    "/jobs?state=failed&kind=train",
    "/workers",
    "/metrics",
)


def fill(database: Database, numbers: range) -> None:
    """Every tenth job has failed, and none of those is a `train`: the worst case for two filters."""
    ended = {"request": {"dataset": "ds_1", "target": "y"}, "ended_at": now() - timedelta(days=1)}
    for start in numbers[::5000]:
        rows = [
            {"id": f"job_{number:06}", "model": f"m{number % 50}", **ended}
            | ({"kind": "train", "state": "succeeded"} if number % 10 else {"kind": "tune", "state": "failed"})
            for number in range(start, min(start + 5000, numbers.stop))
        ]
        with database.write() as session:
            session.execute(insert(Job), rows)
    if not database.is_sqlite:  # As autovacuum would have, had they come over time.
        with database.write() as session:
            session.execute(text("ANALYZE jobs"))


def median_ms(client: Client, path: str) -> float:
    times = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        client.get(path).raise_for_status()
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", action="store_true")
    with ExitStack() as stack:
        url = stack.enter_context(Postgres()).new_database() if parser.parse_args().postgres else None
        service = stack.enter_context(running_service("--no-worker", **{"database_url": url} if url else {}))
        database = stack.enter_context(closing(Database(url or f"sqlite:///{service.data_dir}/fitserve.db")))
        times = []
        for numbers in (range(FEW), range(FEW, MANY)):
            fill(database, numbers)
            times.append([median_ms(service, path) for path in PATHS])
    print(f"| Request | {FEW:,} jobs | {MANY:,} jobs |\n|---|---|---|")
    for path, few, many in zip(PATHS, *times, strict=True):
        print(f"| `{path}` | {few:.1f} ms | {many:.1f} ms |")
    sys.exit(0 if max(times[-1]) < TARGET_MS else "A target was missed.")


if __name__ == "__main__":
    main()
