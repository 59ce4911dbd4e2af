"""The versions that a process holds in memory: loaded at first use, and dropped when longest unused."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache

from app.inference.batches import is_row_by_row
from app.inference.bundle import Bundle
from app.inference.joint import AnyBundle, member_of, open_bundle
from app.inference.tasks import refuse_for
from app.limits import MB
from app.services.snapshot import VersionRef
from app.storage import Storage

LOADS_AT_ONCE = 2
# Beside its stored arrays, a version in use has its kernels' layouts of them, and Python objects.
GROWTH, OVERHEAD_BYTES = 2.5, 100_000


@dataclass(slots=True)
class Served:
    """`row_seconds` is the time that a lone row takes, and so at least that of a row in a batch.

    `row_by_row` says that a row's outputs do not depend on the rows beside it, even in their last bit.
    """

    ref: VersionRef
    bundle: AnyBundle
    row_seconds: float
    used_at: float
    row_by_row: bool = False

    @property
    def size_bytes(self) -> float:
        return GROWTH * self.ref.bundle_bytes + OVERHEAD_BYTES


class Loaded:
    """Callers that want the same version share one load. Sent to another process, it is that process's own cache."""

    def __init__(self, storage: Storage, budget_mb: int) -> None:
        self._storage = storage
        self._budget_mb = budget_mb
        self._held: dict[str, Served] = {}
        self._loading: dict[str, Future[Served]] = {}
        self._lock = threading.Lock()
        self._loaders = ThreadPoolExecutor(LOADS_AT_ONCE, thread_name_prefix="load")

    def __reduce__(self) -> tuple[Callable[[Storage, int], Loaded], tuple[Storage, int]]:
        return _of_this_process, (self._storage, self._budget_mb)

    def __len__(self) -> int:
        return len(self._held)

    def peek(self, ref: VersionRef) -> Served | None:
        if served := self._held.get(ref.id):
            served.used_at = time.monotonic()
        return served

    def get(self, ref: VersionRef) -> Served:
        return self.peek(ref) or self._start(ref).result()

    def bundle(self, ref: VersionRef, target: str | None = None) -> Bundle:
        """One target's. A version with several is refused unless one is named."""
        return member_of(self.get(ref).bundle, target)

    def plain_bundle(self, ref: VersionRef, feature: str) -> Bundle:
        """For a feature that takes rows one at a time, each with one label."""
        refuse_for(self.get(ref).bundle.task.name, feature)
        return self.bundle(ref)

    async def fetch(self, ref: VersionRef) -> Served:
        return self.peek(ref) or await asyncio.shield(asyncio.wrap_future(self._start(ref)))

    def _start(self, ref: VersionRef) -> Future[Served]:
        with self._lock:
            if ref.id not in self._loading:
                self._loading[ref.id] = self._loaders.submit(self._load, ref)
            return self._loading[ref.id]

    def _load(self, ref: VersionRef) -> Served:
        try:
            served = self.peek(ref) or _measured(ref, open_bundle(self._storage.read(ref.bundle_key)))
            with self._lock:
                self._held[ref.id] = served
                self._make_room(served)
            return served
        finally:
            with self._lock:
                del self._loading[ref.id]

    def _make_room(self, newcomer: Served) -> None:
        """The newcomer stays even if it alone is over the budget."""
        excess = sum(served.size_bytes for served in self._held.values()) - self._budget_mb * MB
        for served in sorted(self._held.values(), key=lambda served: served.used_at):
            if excess > 0 and served is not newcomer:
                excess -= self._held.pop(served.ref.id).size_bytes


@cache
def _of_this_process(storage: Storage, budget_mb: int) -> Loaded:
    return Loaded(storage, budget_mb)


def _measured(ref: VersionRef, bundle: AnyBundle) -> Served:
    """The first of these calls also builds what scorers build on demand, which would otherwise delay a request."""
    row, seconds = bundle.check_values.take(slice(1)), []
    for _ in range(3):
        started = time.perf_counter()
        bundle.predictor.predict(row)
        seconds.append(time.perf_counter() - started)
    row_seconds = min(seconds) + bundle.signature.media_seconds
    return Served(ref, bundle, row_seconds, time.monotonic(), is_row_by_row(bundle.predictor))
