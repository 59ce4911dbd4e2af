"""A real `dask scheduler` and `dask worker` processes, on loopback."""

import subprocess
from contextlib import ExitStack
from pathlib import Path

from benchmarks.service import accepts, free_port, start

# Without these, Dask listens on every interface, and probes an outside address to learn its own.
LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


class DaskCluster(ExitStack):
    def __init__(self, folder, tls=False, variables=()):
        super().__init__()
        self.folder = folder
        self.port = free_port()
        protocol = "tls" if tls else "tcp"
        self.settings = {"dask_scheduler": f"{protocol}://127.0.0.1:{self.port}"}
        self._options = [*LOOPBACK, "--protocol", protocol]
        self._variables = {"PYTHONPATH": str(Path(__file__).parents[2]), **dict(variables)}
        if tls:
            cert, key = certificate(folder)
            self._options += ["--tls-ca-file", cert, "--tls-cert", cert, "--tls-key", key]
            self.settings |= {"dask_tls_ca_file": cert, "dask_tls_cert_file": cert, "dask_tls_key_file": key}

    def start_scheduler(self):
        scheduler = self._start(["scheduler", "--port", self.port])
        scheduler.wait_until(lambda: accepts(self.port))
        return scheduler

    def start_worker(self, threads=1, cores=()):
        options = ["--nthreads", threads, "--no-nanny", "--memory-limit", 0, "--local-directory", self.folder]
        return self._start(["worker", self.settings["dask_scheduler"], *options], cores)

    def _start(self, words, cores=()):
        program = start(["dask", *words, *self._options], self.folder / f"dask-{words[0]}.log", self._variables, cores)
        self.callback(program.stop)
        return program


def certificate(folder):
    """Self-signed, so it is its own authority."""
    cert, key = folder / "cert.pem", folder / "key.pem"
    options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=fitserve"
    subprocess.run(["openssl", "req", *options.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    return cert, key
