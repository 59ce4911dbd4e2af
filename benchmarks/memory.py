"""Is memory flat under a long mixed load? `python -m benchmarks.memory [--minutes 10]`"""

import argparse
import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from statistics import median

import psutil

from app.cli.sample import CUSTOMER, sample
from benchmarks.service import Client, Service, running_service

PAUSE_SECONDS = 0.02
JOB_SECONDS = 15


def predict(client: Client, deadline: float) -> int:
    for count in itertools.count():
        if time.monotonic() > deadline:
            break
        client.predict("steady", [CUSTOMER] * (200 if count % 20 == 0 else 1))
        if count % 100 == 0:
            client.call("GET", "/jobs")
            client.get("/metrics")
            client.post("/predict", json={"model": f"absent-{count}", "rows": [CUSTOMER]})
        time.sleep(PAUSE_SECONDS)
    return count


def churn(client: Client, deadline: float) -> int:
    """Upload, train, predict and delete, so that nothing that is stored grows but the list of jobs."""
    for count in itertools.count():
        if (started := time.monotonic()) > deadline:
            break
        dataset = client.upload(sample(500))
        client.train(dataset, "left", f"passing-{count}", algorithm="logistic_regression")
        client.predict(f"passing-{count}", [CUSTOMER])
        client.delete(f"/models/passing-{count}").raise_for_status()
        client.delete(f"/datasets/{dataset}").raise_for_status()
        time.sleep(max(0, started + JOB_SECONDS - time.monotonic()))
    return count


def megabytes(service: Service) -> dict[str, float]:
    [api], [worker] = service.api_processes, service.program.children("worker")
    parts = {
        "api": [api],
        "helpers": api.children(recursive=True),
        "worker": [worker],
        "fork server": worker.children(),
    }
    sizes = dict.fromkeys(parts, 0.0)
    for name, processes in parts.items():
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                sizes[name] += process.memory_info().rss / 2**20
    return sizes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=10)
    minutes = parser.parse_args().minutes
    with running_service() as service, ThreadPoolExecutor() as pool:
        service.train(service.upload(sample()), "left", "steady", algorithm="lightgbm")
        deadline = time.monotonic() + 60 * minutes
        loads = [pool.submit(load, service, deadline) for load in (predict, churn)]
        for minute in range(1, minutes + 1):
            readings = []
            for _ in range(12):
                time.sleep(5)
                readings.append(megabytes(service))
            sizes = [f"{name} {median(reading[name] for reading in readings):.1f}" for name in readings[0]]
            print(f"Minute {minute}, resident MB: {', '.join(sizes)}", flush=True)
        print("{:,} predictions and {} jobs".format(*(load.result() for load in loads)))


if __name__ == "__main__":
    main()
