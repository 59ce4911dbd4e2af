"""Fits on a Dask cluster. The connection is kept up in the background, so workers may come and go at any time."""

import asyncio
import logging
import random
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker, Security
from distributed.client import ClosedClientError

from app.compute import node, sharing
from app.compute.children import WATCH_SECONDS
from app.errors import Failed, Invalid, Unavailable
from app.settings import Settings
from app.storage import Storage

log = logging.getLogger(__name__)

POLL_SECONDS = 1
PATIENCE_SECONDS = 10
# Long enough for a scheduler and its workers to be restarted.
OUTAGE_SECONDS = 30
TRIES = 5


@dataclass(frozen=True)
class _View:
    """The connection, and the threads of each usable Dask worker, by address."""

    client: Client
    threads: dict[str, int]


class Cluster:
    def __init__(self, settings: Settings) -> None:
        self.storage = Storage(settings.store)
        self.limits = settings.limits
        self._address = settings.dask_scheduler
        self._security = _security(settings)
        self._view = _View(None, {})
        self._busy: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._looked = threading.Event()
        self._closed = threading.Event()
        self._keeper = threading.Thread(target=self._stay_connected, name="cluster", daemon=True)
        self._keeper.start()

    @property
    def slots(self) -> int:
        return max(1, sum(self._view.threads.values()))

    def site(self) -> ClusterSite:
        self._looked.wait(PATIENCE_SECONDS)  # So that the first job knows how many slots it has.
        return ClusterSite(self)

    def close(self) -> None:
        self._closed.set()
        self._keeper.join(2 * POLL_SECONDS)

    def run(self, order: node.Order, watch: Callable[[], None]) -> bytes:
        """A task that loses its Dask worker or the scheduler starts again."""
        for _ in range(TRIES):
            try:
                with self._least_busy(order.threads, watch) as (client, address):
                    return self._run_at(client, address, order, watch)
            except (CancelledError, ClosedClientError, KilledWorker, OSError) as error:
                log.warning("A fit lost the Dask worker or scheduler (%r), and starts again", error)
                time.sleep(POLL_SECONDS)
        raise Failed("fit_crashed", f"The fit lost its Dask worker or scheduler {TRIES} times.")

    def _run_at(self, client: Client, address: str, order: node.Order, watch: Callable[[], None]) -> bytes:
        future = client.submit(node.run, order, key=f"fit-{uuid.uuid4().hex}", workers=[address])
        outcome = asyncio.run_coroutine_threadsafe(_result(future), client.loop.asyncio_loop)
        try:
            while wait([outcome], WATCH_SECONDS).not_done:
                watch()
                if self._view.client is not client or address not in self._view.threads:
                    raise ConnectionError(f"{address} is gone")
            return outcome.result()
        finally:
            outcome.cancel()
            future.release()

    @contextmanager
    def _least_busy(self, threads: int, watch: Callable[[], None]) -> Iterator[tuple[Client, str]]:
        view = self._view_with_workers(watch)
        with self._lock:
            # Ties fall at random, as other Fitserve workers are choosing among the same nodes.
            address = min(view.threads, key=lambda name: (self._busy[name] - view.threads[name], random.random()))
            self._busy += {address: threads}
        try:
            yield view.client, address
        finally:
            with self._lock:
                self._busy -= {address: threads}

    def _view_with_workers(self, watch: Callable[[], None]) -> _View:
        deadline = time.monotonic() + OUTAGE_SECONDS
        while not (view := self._view).threads:
            watch()
            if time.monotonic() > deadline:
                lack = "does not answer" if view.client is None else "has no worker of this release"
                raise Unavailable("cluster_unavailable", f"The Dask scheduler at {self._address} {lack}.")
            time.sleep(WATCH_SECONDS)
        return view

    def _stay_connected(self) -> None:
        while not self._closed.is_set():
            try:
                with Client(self._address, security=self._security, timeout=5, set_as_default=False) as client:
                    self._follow_workers(client)
            except Exception as error:
                log.warning("The Dask scheduler at %s does not answer: %r", self._address, error)
            self._looked.set()
            self._closed.wait(POLL_SECONDS)

    def _follow_workers(self, client: Client) -> None:
        usable: dict[str, bool] = {}
        try:
            while not self._closed.is_set():
                threads = client.nthreads(callback_timeout=PATIENCE_SECONDS)
                usable = {name: usable[name] for name in threads if name in usable}
                usable |= self._prepare(client, [name for name in threads if name not in usable])
                self._view = _View(client, {name: count for name, count in threads.items() if usable.get(name)})
                self._looked.set()
                self._closed.wait(POLL_SECONDS)
        finally:
            self._view = _View(None, {})

    def _prepare(self, client: Client, addresses: list[str]) -> dict[str, bool]:
        """Start new workers' fork servers, and tell which are fit for use. Those that do not answer are left out."""
        if not addresses:
            return {}
        replies = client.run(node.prepare, self.limits, workers=addresses, on_error="return")
        ours = node.releases()
        for address, reply in replies.items():
            if reply != ours:
                log.warning("The Dask worker at %s is not used: it has %r, and this worker %r", address, reply, ours)
        return {address: reply == ours for address, reply in replies.items() if not isinstance(reply, OSError)}


class ClusterSite:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._folder = f"scratch/{uuid.uuid4().hex}"
        self._shared: list[str] = []

    def share[T](self, value: T) -> Callable[[], T]:
        name = uuid.uuid4().hex
        with self._cluster.storage.writing(key := f"{self._folder}/{name}") as file:
            sharing.write(value, file)
        self._shared.append(key)
        return sharing.Shared(Path(name))

    def run(self, task: bytes, threads: int, watch: Callable[[], None]) -> bytes:
        cluster = self._cluster
        order = node.Order(self._folder, task, threads, cluster.storage, tuple(self._shared), cluster.limits)
        return cluster.run(order, watch)

    def close(self) -> None:
        self._cluster.storage.discard(self._folder)


async def _result(future: Any) -> bytes:
    outcome: bytes = await future
    return outcome


def _security(settings: Settings) -> Security:
    files = {
        "tls_ca_file": settings.dask_tls_ca_file,
        "tls_client_cert": settings.dask_tls_cert_file,
        "tls_client_key": settings.dask_tls_key_file,
    }
    for path in files.values():
        if path is not None and not path.is_file():
            raise Invalid("no_certificate", f"A FITSERVE_DASK_TLS setting names {path}, which is not a file.")
    # Given any file, Dask refuses to connect without TLS.
    return Security(**{name: str(path) for name, path in files.items() if path is not None})
