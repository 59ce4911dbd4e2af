"""The owner's side of a fork server: start children, call them, watch them and end them."""

import contextlib
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from multiprocessing.reduction import send_handle
from pathlib import Path
from typing import Any

import psutil

from app.compute.cores import KEEP_FREED_MEMORY, thread_environment

WATCH_SECONDS = 0.02


class Died(Exception):
    """A child ended without an answer. The message says how."""


class ForkServer:
    """Starts at once, and again if it has died. `preload` names a function for it to call, as `module:name`."""

    def __init__(self, preload: str | None, threads: int) -> None:
        self._preload = preload
        self._threads = threads
        self._lock = threading.Lock()
        self.folder = Path(tempfile.mkdtemp(prefix="fitserve-"))
        self._start()

    def _start(self) -> None:
        self._connection, theirs = Pipe()
        arguments = (theirs.fileno(), str(self.folder), self._preload)
        code = f"from app.compute.forking import serve; serve{arguments!r}"
        variables = thread_environment(self._threads) | {"PYTHONPATH": os.pathsep.join(sys.path)}
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", code],  # -P: the working folder may hold somebody else's `app`.
                env=KEEP_FREED_MEMORY | os.environ | variables,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,
            )

    def fork(self) -> Child:
        with self._lock:
            try:
                return self._fork()
            except EOFError, OSError:
                if self._connection.closed:
                    raise
                self._stop()
                self._start()
                return self._fork()

    def _fork(self) -> Child:
        ours, theirs = Pipe()
        with theirs:
            self._connection.send(None)
            send_handle(self._connection, theirs.fileno(), self._process.pid)
        return Child(ours, psutil.Process(self._connection.recv()), self._reap)

    def _reap(self, child: psutil.Process) -> int | None:
        with self._lock, contextlib.suppress(psutil.Error, EOFError, OSError):
            if child.ppid() == self._process.pid:
                self._connection.send(child.pid)
                return int(self._connection.recv())
        return None

    def _stop(self) -> None:
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def close(self) -> None:
        self._stop()
        with self._lock:
            self._connection.close()
            self._stop()
        shutil.rmtree(self.folder, ignore_errors=True)


class Child:
    """A process that runs one pickled task at a time."""

    def __init__(
        self, connection: Connection, process: psutil.Process, reap: Callable[[psutil.Process], int | None]
    ) -> None:
        self._connection = connection
        self._process = process
        self._reap = reap
        self._inherited_bytes = self._own_bytes()

    @property
    def ready(self) -> bool:
        """Between calls there is nothing to read, unless the child has died."""
        return not self._connection.closed and not self._connection.poll()

    @property
    def grown_bytes(self) -> int:
        """Memory taken since the fork. Mapped files do not count: they are shared, and the kernel can drop them."""
        return self._own_bytes() - self._inherited_bytes

    def _own_bytes(self) -> int:
        try:
            memory = self._process.memory_info()
        except psutil.Error:
            return 0
        return memory.rss - getattr(memory, "shared", 0)

    def call(self, task: bytes, threads: int, watch: Callable[[], None] = lambda: None) -> bytes:
        """Run a task, for `unwrap` to read. `watch` is called meanwhile; if it raises, the child is killed."""
        try:
            self._connection.send((task, threads))
            while not self._connection.poll(WATCH_SECONDS):
                watch()
            return self._connection.recv_bytes()
        except EOFError, OSError:
            raise Died(_describe(self.end())) from None
        except BaseException:
            self.end()
            raise

    def end(self) -> int | None:
        """Kill the child and wait until it is gone. Gives its exit code, where that is known."""
        with contextlib.suppress(psutil.Error):
            self._process.kill()
        self._connection.close()
        return self._reap(self._process)


def wrap(task: Callable[[], object]) -> bytes:
    return pickle.dumps(task, pickle.HIGHEST_PROTOCOL)


def unwrap(outcome: bytes) -> Any:
    """Return what the task returned, or raise what it raised."""
    result, error = pickle.loads(outcome)
    if error is not None:
        raise error
    return result


def _describe(exit_code: int | None) -> str:
    if exit_code is None:
        return "was lost"
    if exit_code == -signal.SIGKILL:
        return "was killed from outside, as happens when the machine runs out of memory"
    return f"crashed ({signal.strsignal(-exit_code)})" if exit_code < 0 else f"exited with status {exit_code}"
