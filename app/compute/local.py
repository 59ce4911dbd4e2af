"""Fits on this machine."""

import shutil
import tempfile
import threading
import uuid
from collections.abc import Callable
from pathlib import Path

from app.compute import sharing
from app.compute.children import Child, Died, ForkServer
from app.errors import Failed
from app.limits import MB, Limits

PRELOAD = "app.compute.preload:load"


class Machine:
    def __init__(self, slots: int, limits: Limits, preload: str | None = PRELOAD) -> None:
        self.slots = slots
        self._limits = limits
        self._server = ForkServer(preload, threads=1)

    @property
    def folder(self) -> Path:
        """For temporary files. It goes when this process does, however that ends."""
        self._server.folder.mkdir(mode=0o700, exist_ok=True)  # Some systems clear out old temporary folders.
        return self._server.folder

    def site(self) -> LocalSite:
        return LocalSite(self._server, self._limits, Path(tempfile.mkdtemp(dir=self.folder)))

    def close(self) -> None:
        self._server.close()


class LocalSite:
    """A child serves further tasks of its job, since its first task pays for page faults and cold caches."""

    def __init__(self, server: ForkServer, limits: Limits, folder: Path) -> None:
        self._server = server
        self._limits = limits
        self._cap_bytes = limits.max_fit_memory_mb * MB
        self._lock = threading.Lock()
        self._idle: list[Child] = []
        self._folder = folder

    def share[T](self, value: T) -> Callable[[], T]:
        path = self._folder / uuid.uuid4().hex
        with path.open("wb") as file:
            sharing.write(value, file)
        return sharing.Shared(path)

    def run(self, task: bytes, threads: int, watch: Callable[[], None]) -> bytes:
        child = self._take()

        def watch_memory_too() -> None:
            watch()
            if child.grown_bytes > self._cap_bytes:
                advice = f"Use fewer rows, columns or a smaller model. {self._limits.describe('max_fit_memory_mb')}"
                raise Failed("out_of_memory", f"The fit passed its memory limit in MB. {advice}")

        try:
            outcome = child.call(task, threads, watch_memory_too)
        except Died as death:
            raise Failed("fit_crashed", f"The fit's process {death}.") from None
        if child.grown_bytes > self._cap_bytes / 10:  # What it kept would count against the next task.
            child.end()
        else:
            with self._lock:
                self._idle.append(child)
        return outcome

    def _take(self) -> Child:
        with self._lock:
            while self._idle:
                if (child := self._idle.pop()).ready:
                    return child
                child.end()
        return self._server.fork()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().end()
        shutil.rmtree(self._folder, ignore_errors=True)
