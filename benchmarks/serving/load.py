"""Load on a server. It has core 0, and the load comes from core 1."""

import json
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import numpy as np
import psutil

from benchmarks.service import until

SERVER_CORE, LOAD_CORE = 0, 1
SCRIPT = Path(__file__).with_name("requests.lua")


@dataclass(frozen=True)
class Call:
    path: str
    body: bytes
    headers: dict[str, str] = field(default_factory=lambda: {"Content-Type": "application/json"})

    def send(self, url: str, key: str = "") -> httpx.Response:
        with httpx.Client(
            trust_env=False, timeout=120, verify=False
        ) as client:  # Plain HTTP; certificates load slowly.
            return client.post(url + self.path, content=self.body, headers=self._headers(key)).raise_for_status()

    def on_the_wire(self, url: str, key: str) -> bytes:
        headers = {"Host": urlsplit(url).netloc, **self._headers(key), "Content-Length": len(self.body)}
        lines = [f"POST {self.path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
        return "\r\n".join([*lines, "", ""]).encode() + self.body

    def _headers(self, key: str) -> dict[str, str]:
        return self.headers | ({"Authorization": f"Bearer {key}"} if key else {})


@dataclass(frozen=True)
class Throughput:
    per_second: float
    median_ms: float


def wrk(url: str, key: str, calls: Sequence[Call], connections: int, seconds: int) -> Throughput:
    """Sends the calls in turn. Fails if any reply is an error."""
    with tempfile.TemporaryDirectory() as folder:
        for number, call in enumerate(calls, 1):
            Path(folder, str(number)).write_bytes(call.on_the_wire(url, key))
        command = ["taskset", "-c", LOAD_CORE, "wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout=30"]
        command += ["-s", SCRIPT, url, "--", folder, len(calls)]
        output = subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout
    report = json.loads(output.splitlines()[-1])
    if report["errors"] or not report["requests"]:
        raise RuntimeError(f"Requests to {url}{calls[0].path} failed:\n{output}")
    return Throughput(report["requests"] / report["microseconds"] * 1e6, report["median"] / 1000)


def latencies_ms(url: str, key: str, calls: Sequence[Call], going: Callable[[], bool]) -> np.ndarray:
    """Every reply's time on one connection. wrk invents samples after a stall, so its own tail is not used."""
    address, seconds = urlsplit(url), []
    with socket.create_connection((address.hostname, address.port)) as connection, connection.makefile("rb") as replies:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for request in cycle([call.on_the_wire(url, key) for call in calls]):
            started = time.perf_counter()
            connection.sendall(request)
            status, length = replies.readline(), 0
            while (line := replies.readline()).strip():
                length = int(line[15:]) if line.lower().startswith(b"content-length:") else length
            body = replies.read(length)
            seconds.append(time.perf_counter() - started)
            if b" 200 " not in status:
                raise RuntimeError(f"{status!r} {body!r}")
            if not going():
                break
    return np.array(seconds) * 1000


def lasting(seconds: float) -> Callable[[], bool]:
    deadline = time.monotonic() + seconds
    return lambda: time.monotonic() < deadline


@contextmanager
def on_load_core() -> Iterator[None]:
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {LOAD_CORE})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def wait_for_rest(process: psutil.Process) -> None:
    """A server may go on loading in the background after its first reply."""

    def seconds() -> float:
        return sum(sum(each.cpu_times()[:2]) for each in [process, *process.children(recursive=True)])

    def rests() -> bool:
        before = seconds()
        time.sleep(0.3)
        return seconds() - before < 0.025

    until(rests)


def memory_mb(process: psutil.Process) -> float:
    """Of a process and all below it, with shared pages counted once."""
    return sum(each.memory_full_info().pss for each in [process, *process.children(recursive=True)]) / 2**20


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    def shown(cell: object) -> str:
        return (f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}") if isinstance(cell, float) else str(cell)

    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(shown, row)), "|")
    print(flush=True)
