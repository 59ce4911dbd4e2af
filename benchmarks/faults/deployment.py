"""A deployment of real processes that come back when they die, as under Kubernetes, and the ways to hurt it."""

import random
import secrets
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import psutil

from benchmarks.service import Client, Program, as_variables, free_port, gone, start
from tests.support.cluster import DaskCluster
from tests.support.postgres import Postgres

LEASE_SECONDS = 3


class Deployment(ExitStack):
    """With `large`, Postgres and Dask; otherwise SQLite and local fits. Either has two workers."""

    def __init__(self, folder: Path, large: bool) -> None:
        super().__init__()
        self.mark = secrets.token_hex(8)  # Inherited by every process, so that strays can be found.
        port, key = free_port(), secrets.token_urlsafe()
        self.client = self.enter_context(Client(f"http://127.0.0.1:{port}", key, timeout=60))
        self._folder = folder
        self._settings: dict[str, object] = {
            "data_dir": folder / "data",
            "admin_key": key,
            "job_lease_seconds": LEASE_SECONDS,
            "fit_slots": 1,
            "helper_processes": 1,
        }
        self._starters: dict[str, Callable[[], Program]] = {}
        self._programs: dict[str, Program] = {}
        self.faults: dict[str, Callable[[random.Random], bool]] = {
            "kill API": self._kill_api,
            "kill worker": lambda chance: self._kill(chance.choice(["worker-1", "worker-2"])),
            "kill fit": self._kill_fit,
            "freeze worker": self._freeze_worker,
        }
        if large:
            self._add_postgres_and_dask()
        self._starters["api"] = partial(self._start, "api", "serve", "--no-worker", "--port", port)
        self._starters |= {name: partial(self._start, name, "worker") for name in ("worker-1", "worker-2")}

    def _add_postgres_and_dask(self) -> None:
        postgres = self.enter_context(Postgres())
        dask = self.enter_context(DaskCluster(self._folder, variables={"FAULT_RUN": self.mark}))
        self._settings |= {"database_url": postgres.new_database(), **dask.settings}
        self._starters |= {"scheduler": dask.start_scheduler, "dask-1": partial(dask.start_worker, threads=2)}

        def crash_postgres(_: random.Random) -> bool:
            postgres.stop("immediate")
            time.sleep(1)
            postgres.start()
            return True

        self.faults |= {
            "kill Dask worker": lambda _: self._kill("dask-1"),
            "kill scheduler": lambda _: self._kill("scheduler"),
            "restart Postgres": crash_postgres,
        }

    def _start(self, name: str, *words: object) -> Program:
        variables = as_variables(self._settings) | {"FAULT_RUN": self.mark}
        program = start(["fitserve", *words], self._folder / f"{name}.log", variables)
        self.callback(program.stop)
        return program

    def revive(self) -> None:
        for name, starter in self._starters.items():
            if name not in self._programs or self._programs[name].process.poll() is not None:
                self._programs[name] = starter()

    def strays(self) -> list[psutil.Process]:
        marked = [
            p for p in psutil.process_iter(["environ"]) if (p.info["environ"] or {}).get("FAULT_RUN") == self.mark
        ]
        return [process for process in marked if not gone(process)]

    def _kill(self, name: str) -> bool:
        process = self._programs[name].process
        if process.poll() is not None:
            return False
        process.kill()
        process.wait()
        return True

    def _kill_api(self, chance: random.Random) -> bool:
        """The process that serves, and at times its supervisor with it."""
        serving = self._programs["api"].children("api")
        if serving and chance.random() < 0.3:
            self._kill("api")
        return _kill_one(serving, chance)

    def _kill_fit(self, chance: random.Random) -> bool:
        fits = []
        for name, program in self._programs.items():
            if name.startswith(("worker", "dask")):
                with suppress(psutil.Error):
                    fits += [fit for server in program.process.children() for fit in server.children() if not gone(fit)]
        return _kill_one(fits, chance)

    def _freeze_worker(self, chance: random.Random) -> bool:
        process = self._programs[chance.choice(["worker-1", "worker-2"])].process
        process.suspend()
        time.sleep(LEASE_SECONDS + 1)
        process.resume()
        return True


def _kill_one(processes: list[psutil.Process], chance: random.Random) -> bool:
    with suppress(psutil.NoSuchProcess, IndexError):
        chance.choice(processes).kill()
        return True
    return False
