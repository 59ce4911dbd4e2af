"""Inside a Dask worker: a local engine, which runs the tasks that reach this node as it would on one machine."""

import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

from distributed import Worker, get_worker, secede

from app.compute.children import WATCH_SECONDS
from app.compute.forking import failure, outcome_in
from app.compute.local import Machine
from app.compute.scheduling import Engine
from app.errors import Damaged, Failed, FitserveError
from app.limits import Limits
from app.storage import Storage

# Nobody tells a node that a job is over, since the job's worker may be dead.
IDLE_SECONDS = 10
_lock = threading.Lock()
_nodes: dict[int, Node] = {}


@dataclass(frozen=True)
class Order:
    """A task, with the keys of all that its job has shared."""

    job: str
    task: bytes
    threads: int
    storage: Storage
    shared: tuple[str, ...]
    limits: Limits


def releases() -> dict[str, str]:
    """What must be alike on every machine for a fit made on one to be read on another."""
    return {name: version(name) for name in ("fitserve", "scikit-learn", "lightgbm", "catboost")}


def prepare(limits: Limits, dask_worker: Worker) -> dict[str, str]:
    _node(limits, dask_worker)
    return releases()


def run(order: Order) -> bytes:
    worker = get_worker()
    state = worker.state.tasks[worker.get_current_task()]
    secede()  # The node's engine shares out the cores, so that a short job need not queue behind a long one.
    try:
        with _node(order.limits, worker).visit(order.job) as visit:
            visit.fetch(order.storage, order.shared)
            future = visit.runner.submit(partial(outcome_in, visit.folder, order.task), order.threads)
            while wait([future], WATCH_SECONDS).not_done:
                if state.state == "cancelled":  # Dask only marks the task; it stops nothing.
                    visit.runner.kill(future)
            return future.result()
    except FitserveError as error:
        return failure(error)


def _node(limits: Limits, worker: Worker) -> Node:
    with _lock:
        if limits.max_fit_memory_mb not in _nodes:
            _nodes[limits.max_fit_memory_mb] = Node(Machine(worker.state.nthreads, limits))
        return _nodes[limits.max_fit_memory_mb]


class Visit(ExitStack):
    """One job's runner and files on this node."""

    def __init__(self, engine: Engine, parent: Path) -> None:
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True)))
        self.runner = self.enter_context(engine.runner())
        self.tasks = 0
        self.last_used = time.monotonic()
        self._fetching = threading.Lock()

    def fetch(self, storage: Storage, keys: tuple[str, ...]) -> None:
        with self._fetching:
            for key in keys:
                if not (path := self.folder / Path(key).name).exists():
                    _download(storage, key, path)


def _download(storage: Storage, key: str, path: Path) -> None:
    try:
        with storage.open(key) as source, path.with_suffix(".partial").open("wb") as target:
            shutil.copyfileobj(source, target)
    except Damaged as error:
        message = "A Dask worker cannot see the job's files. Every machine must reach the store at the same address."
        raise Failed("store_not_shared", message) from error
    path.with_suffix(".partial").rename(path)


class Node:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._engine = Engine(machine)
        self._visits: dict[str, Visit] = {}
        self._lock = threading.Lock()
        threading.Thread(target=self._end_idle_visits, name="visits", daemon=True).start()

    @contextmanager
    def visit(self, job: str) -> Iterator[Visit]:
        with self._lock:
            if job not in self._visits:
                self._visits[job] = Visit(self._engine, self._machine.folder)
            visit = self._visits[job]
            visit.tasks += 1
        try:
            yield visit
        finally:
            with self._lock:
                visit.tasks -= 1
                visit.last_used = time.monotonic()

    def _end_idle_visits(self) -> None:
        while True:
            time.sleep(1)
            with self._lock:
                cutoff = time.monotonic() - IDLE_SECONDS
                idle = [job for job, visit in self._visits.items() if not visit.tasks and visit.last_used < cutoff]
                ended = [self._visits.pop(job) for job in idle]
            for visit in ended:
                visit.close()
