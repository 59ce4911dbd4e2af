"""`fitserve serve`: holds the port, and keeps the API processes and a worker running."""

import logging
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from app.cli.stopping import STOP_SECONDS, stop_signal
from app.compute.cores import KEEP_FREED_MEMORY
from app.db import Database
from app.errors import Conflict, Failed
from app.services.access import admin_key
from app.services.migrating import migrate
from app.settings import Settings

log = logging.getLogger(__name__)
FALSE_STARTS = 3
SETTLED_SECONDS = 30


def serve(
    settings: Settings,
    host: str,
    port: int,
    api_processes: int,
    worker: bool,
    on_listening: Callable[[str], None] = lambda url: None,
) -> None:
    admin_key(settings)
    with closing(Database(settings.database)) as database:
        migrate(database)
    stop = stop_signal()
    members: list[Member] = []
    try:
        # Connections wait in an API process's queue while it is replaced.
        with _listeners(host, port, api_processes) as listeners:
            members += [Member("api", (listener.fileno(),)) for listener in listeners]
            members += [Member("worker")] if worker else []
            url = _url(listeners[0])
            log.info("Listening on %s", url)
            on_listening(url.replace("0.0.0.0", "127.0.0.1").replace("[::]", "[::1]"))  # Where a local client calls.
            while not stop.is_set():
                for member in members:
                    member.keep_running()
                stop.wait(0.5)
    finally:
        _stop_all([member.process for member in members if member.process])


@dataclass
class Member:
    role: str
    descriptors: tuple[int, ...] = ()
    process: subprocess.Popen[bytes] | None = None
    started: float = 0
    false_starts: int = 0

    def keep_running(self) -> None:
        if self.process is not None:
            if self.process.poll() is None:
                return
            self._note_end(self.process)
        command = [sys.executable, "-P", "-m", "app.cli.roles", self.role, *map(str, self.descriptors)]
        variables = KEEP_FREED_MEMORY | os.environ
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=self.descriptors, env=variables)
        self.started = time.monotonic()

    def _note_end(self, process: subprocess.Popen[bytes]) -> None:
        process.communicate()
        failed_early = process.returncode > 0 and time.monotonic() - self.started < SETTLED_SECONDS
        self.false_starts = self.false_starts + 1 if failed_early else 0
        if self.false_starts == FALSE_STARTS:
            raise Failed("cannot_start", f"The {self.role} process cannot start; the cause is in the log above.")
        log.warning("The %s process %d ended with status %d; starting another", self.role, process.pid, process.poll())


def _stop_all(processes: list[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        process.send_signal(signal.SIGTERM)
    deadline = time.monotonic() + STOP_SECONDS
    for process in processes:
        try:
            process.wait(deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            process.kill()
        process.communicate()


@contextmanager
def _listeners(host: str, port: int, count: int) -> Iterator[list[socket.socket]]:
    """One for each process, and the kernel deals connections out. From a common one, the first awake takes them all."""
    with _listen(host, port, shared=False) as alone:  # Or a second service could join this one's port unnoticed.
        port = alone.getsockname()[1]
    with ExitStack() as stack:
        yield [stack.enter_context(_listen(host, port, shared=count > 1)) for _ in range(count)]


def _listen(host: str, port: int, shared: bool) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048, reuse_port=shared)
    except OSError as error:
        raise Conflict("cannot_listen", f"Cannot listen: {error.strerror}. Choose another --host or --port.") from None


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
