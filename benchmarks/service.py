"""A real `fitserve serve` on loopback, for benchmarks and for tests with real processes.

with running_service(cores=[0]) as service:
    service.train(service.upload(path), target="Churn", model="churn", algorithm="lightgbm")
"""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import psutil

PROGRAMS = Path(sys.executable).parent


class Client(httpx.Client):
    """An HTTP client with the usual calls ready made. Each raises unless it succeeds."""

    def __init__(self, url: str, key: str, timeout: float = 600) -> None:
        super().__init__(base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=timeout, trust_env=False)
        self.url = url
        self.key = key

    def call(self, method: str, path: str, **options: Any) -> Any:
        reply = self.request(method, path, **options)
        if reply.is_error:
            raise httpx.HTTPStatusError(f"{method} {path}: {reply.text}", request=reply.request, response=reply)
        return reply.json()

    def upload(self, table: Path | bytes, **options: str) -> str:
        """Upload a file, or the bytes of one, and give the dataset's id."""
        file = (table.name, table.read_bytes()) if isinstance(table, Path) else ("table", table)
        return self.call("POST", "/datasets", files={"file": file}, data=options)["id"]

    def train(self, dataset: str, target: str, model: str, **options: Any) -> dict[str, Any]:
        """Train, or tune if given `search`, and give the finished job."""
        body = {"dataset": dataset, "target": target, "model": model, **options}
        job = self.call("POST", "/tune" if "search" in options else "/train", params={"wait": 30}, json=body)
        return self.finish(job)

    def finish(self, job: dict[str, Any]) -> dict[str, Any]:
        while job["state"] in ("queued", "running"):
            job = self.call("GET", f"/jobs/{job['id']}", params={"wait": 30})
        if job["state"] != "succeeded":
            raise RuntimeError(f"The job did not succeed: {job}")
        return job

    def predict(self, model: str, rows: Sequence[Mapping[str, Any]], **options: Any) -> dict[str, Any]:
        return self.call("POST", "/predict", json={"model": model, "rows": rows, **options})

    def is_ready(self) -> bool:
        with suppress(httpx.TransportError):
            return self.get("/readyz", timeout=5).is_success
        return False


@dataclass(frozen=True)
class Program:
    """A process of ours, with its output in a file."""

    process: psutil.Popen
    log: Path

    def wait_until(self, condition: Callable[[], object], seconds: float = 300) -> None:
        with suppress(TimeoutError):
            until(lambda: self.process.poll() is not None or condition(), seconds)
            if self.process.poll() is None:
                return
        raise RuntimeError(f"{self.process.args} has status {self.process.poll()}:\n{self.log.read_text()[-4000:]}")

    def children(self, role: str) -> list[psutil.Process]:
        """The `api` or `worker` processes of `fitserve serve`."""
        found = []
        for child in self.process.children():
            with suppress(psutil.Error):
                found += [child] * (role in child.cmdline())
        return found

    def stop(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self.process.terminate()
            self.process.resume()
        try:
            self.process.wait(30)
        except psutil.TimeoutExpired:
            self.process.kill()
            self.process.wait()


class Service(Client):
    program: Program
    data_dir: Path

    @property
    def pid(self) -> int:
        """The supervisor. Requests are served by `api_processes`."""
        return self.program.process.pid

    @property
    def api_processes(self) -> list[psutil.Process]:
        return self.program.children("api")


def start(
    command: Sequence[object], log: Path, variables: Mapping[str, str] = {}, cores: Sequence[int] = ()
) -> Program:
    """A bare program name is looked for beside this Python first. No setting of the caller's leaks in."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("FITSERVE_", "DASK_"))}
    environment = inherited | {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"} | dict(variables)
    pinning = ["taskset", "--cpu-list", ",".join(map(str, cores))] if cores else []
    with log.open("ab") as output:
        words = [*pinning, *map(str, command)]
        process = psutil.Popen(
            words, env=environment, cwd=log.parent, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    return Program(process, log)


@contextmanager
def running_service(
    *arguments: str, cores: Sequence[int] = (), folder: Path | None = None, **settings: object
) -> Iterator[Service]:
    """`arguments` go to `fitserve serve`; `settings` are named as in `Settings`. Pass `folder` to keep the data."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = (folder or Path(temporary)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        port = free_port()
        settings = {"data_dir": folder / "data", "admin_key": secrets.token_urlsafe(), **settings}
        program = start(
            ["fitserve", "serve", "--port", port, *arguments], folder / "log", as_variables(settings), cores
        )
        try:
            with Service(f"http://127.0.0.1:{port}", str(settings["admin_key"])) as service:
                service.program, service.data_dir = program, Path(str(settings["data_dir"]))
                program.wait_until(service.is_ready)
                yield service
        finally:
            program.stop()


def as_variables(settings: Mapping[str, object]) -> dict[str, str]:
    return {f"FITSERVE_{name.upper()}": str(value) for name, value in settings.items()}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def until[T](condition: Callable[[], T], seconds: float = 60) -> T:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still waiting after {seconds} s")
        time.sleep(0.02)
    return result


def gone(process: psutil.Process) -> bool:
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
