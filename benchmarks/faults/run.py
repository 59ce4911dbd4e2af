import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.faults.deployment import Deployment
from benchmarks.faults.load import Load
from benchmarks.service import until

SETTLE_SECONDS = 240
FIND_SECONDS = 20


@dataclass(frozen=True)
class Report:
    faults: Counter[str]
    jobs: Counter[str]
    datasets: int
    predictions: int
    problems: list[str]


def run(folder: Path, large: bool, faults: int, seed: int, gap_seconds: float, minutes: float = 30) -> Report:
    """The seed fixes the order of the faults, though not what each one interrupts."""
    with Deployment(folder, large) as deployment, ThreadPoolExecutor() as pool:
        load = Load(deployment.client)
        deployment.revive()
        load.submit()
        until(load.refresh, SETTLE_SECONDS)
        load.predict("m0")
        clients = [pool.submit(load.keep_submitting), pool.submit(load.keep_predicting)]
        try:
            done = _inflict(deployment, faults, random.Random(seed), gap_seconds, minutes)
        finally:
            load.stop.set()
        load.problems += [repr(client.exception()) for client in clients if client.exception()]
        with suppress(TimeoutError):
            until(lambda: deployment.revive() or load.refresh(), SETTLE_SECONDS)
        jobs = load.audit()
    with suppress(TimeoutError):
        until(lambda: not deployment.strays(), 30)
    load.problems += [f"left over: {process.cmdline()}" for process in deployment.strays()]
    return Report(done, jobs, len(load.datasets), load.predictions, load.problems)


def _inflict(
    deployment: Deployment, faults: int, chance: random.Random, gap_seconds: float, minutes: float
) -> Counter[str]:
    """Every kind of fault comes once before any comes again. One that finds no victim is not counted."""
    done: Counter[str] = Counter()
    targets = random.Random(chance.random())
    deadline = time.monotonic() + 60 * minutes
    while done.total() < faults and time.monotonic() < deadline:
        for name in chance.sample(list(deployment.faults), len(deployment.faults))[: faults - done.total()]:
            with suppress(TimeoutError):
                done[name] += until(lambda: deployment.revive() or deployment.faults[name](targets), FIND_SECONDS)  # noqa: B023
            deployment.revive()
            time.sleep(chance.uniform(0, 2 * gap_seconds))
    return done
