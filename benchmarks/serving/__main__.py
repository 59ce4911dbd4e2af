"""Fitserve beside its peers: python -m benchmarks.serving TABLES [--cases boosted linear forest text]"""

import argparse
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

import httpx
import joblib
import numpy as np
import pandas as pd
import psutil

from benchmarks.service import free_port, running_service, start
from benchmarks.serving import load
from benchmarks.serving.cases import CASES, Case, Row
from benchmarks.serving.interfaces import INTERFACES, Interface
from benchmarks.serving.peers import HOST, PEERS, Peer

DISTINCT_REQUESTS = 200
ROUNDS = 2  # Every server shows its best, since a shared machine only ever slows a load down.
LEAST_AGREEMENT = 0.9  # Between two fits of one kind of model, on different samples.
HEADER = ("Median, ms", "p99, ms", "Requests/s", "Rows/s", "Memory, MB", "Start-up, s")
BEST = (min, min, max, max, min, min)


@dataclass(frozen=True)
class Figures:
    median_ms: float
    p99_ms: float
    requests_per_second: float
    rows_per_second: float
    memory_mb: float
    startup_seconds: float


@dataclass(frozen=True)
class Trial:
    rows: list[Row]
    expected: list[str]
    seconds: int

    def measure(
        self, url: str, key: str, model: str, interface: Interface, server: psutil.Process, startup: float
    ) -> Figures:
        batch = interface.call(model, self.rows)
        singles = [interface.call(model, [row]) for row in self.rows[:DISTINCT_REQUESTS]]
        labels = interface.labels(batch.send(url, key))
        alone = [interface.labels(call.send(url, key))[0] for call in singles[:10]]
        if alone != labels[:10] or np.mean(np.array(labels) == self.expected) < (LEAST_AGREEMENT if key else 1):
            raise RuntimeError(f"{url}{batch.path} gives wrong answers.")
        load.wait_for_rest(server)
        with load.on_load_core():
            p99 = float(np.percentile(load.latencies_ms(url, key, singles, load.lasting(self.seconds)), 99))
        rounds = []
        for _ in range(ROUNDS):
            median = load.wrk(url, key, singles, 1, self.seconds).median_ms
            rows = load.wrk(url, key, [batch], 1, self.seconds).per_second * len(self.rows)
            batch.send(url, key)  # Waits for the requests that wrk left behind.
            requests = load.wrk(url, key, singles, 32, self.seconds).per_second
            load.wait_for_rest(server)
            rounds.append(Figures(median, p99, requests, rows, load.memory_mb(server), startup))
        return best_of(rounds)


def measure_ours(case: Case, data: Path, trial: Trial, interfaces: Sequence[str]) -> Iterator[tuple[str, Figures]]:
    with tempfile.TemporaryDirectory() as folder:
        with running_service(folder=Path(folder)) as service:
            case.train(service, data)
        started = time.monotonic()
        with running_service("--no-worker", cores=[load.SERVER_CORE], folder=Path(folder)) as service:
            service.predict(case.name, trial.rows[:1])
            server = service.program.process, time.monotonic() - started
            for name in interfaces:
                yield name, trial.measure(service.url, service.key, case.name, INTERFACES[name], *server)


def measure_peer(peer: Peer, batching: bool, pipeline: object, trial: Trial) -> Figures:
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        joblib.dump(pipeline, folder / "model.joblib")
        command, variables = peer.prepare(folder, port, batching)
        url, first, started = f"http://{HOST}:{port}", peer.interface.call("model", trial.rows[:1]), time.monotonic()

        def answers() -> bool:
            try:
                return first.send(url).is_success
            except httpx.HTTPError:
                return False

        program = start(command, folder / "log", variables, [load.SERVER_CORE])
        try:
            program.wait_until(answers, 60)
            return trial.measure(url, "", "model", peer.interface, program.process, time.monotonic() - started)
        finally:
            program.stop()


def best_of(results: Sequence[Figures]) -> Figures:
    return Figures(*(best(column) for best, column in zip(BEST, zip(*map(astuple, results), strict=True), strict=True)))


def run(case: Case, arguments: argparse.Namespace) -> None:
    pipeline, rows = case.pipeline(arguments.data), case.rows(arguments.data)
    trial = Trial(rows, pipeline.predict(pd.DataFrame(rows)).tolist(), arguments.seconds)
    interfaces = arguments.interfaces or (list(INTERFACES) if case.name == "boosted" else ["JSON rows", "Arrow"])
    ours = dict(measure_ours(case, arguments.data, trial, interfaces))
    peers = {
        peer.name: best_of([measure_peer(peer, batching, pipeline, trial) for batching in peer.batching])
        for peer in (() if arguments.alone else PEERS)
    }
    table = [(name, *astuple(figures)) for name, figures in peers.items()]
    table += [(f"Fitserve, {name}", *astuple(figures)) for name, figures in ours.items()]
    if peers:
        bar = astuple(best_of(list(peers.values())))
        for name in filter(ours.__contains__, ("JSON rows", "Arrow")):
            pairs = zip(BEST, astuple(ours[name]), bar, strict=True)
            ratios = [f"{mine / theirs if best is max else theirs / mine:.1f}x" for best, mine, theirs in pairs]
            table.append((f"**{name} against the best peer**", *ratios))
    load.print_table((case.name, *HEADER), table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with adult.csv.gz and sms_spam.csv.gz")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES)
    parser.add_argument("--seconds", type=int, default=2, help="of each load")
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    arguments = parser.parse_args()
    for name in arguments.cases:
        run(CASES[name], arguments)


if __name__ == "__main__":
    main()
