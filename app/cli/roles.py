"""The processes of a deployment. The supervisor starts them as `python -m app.cli.roles api SOCKET | worker`."""

import gc
import os
import socket
import sys
from typing import TYPE_CHECKING

from app.cli.failures import explained, read_settings
from app.cli.stopping import DRAIN_SECONDS, stop_signal, stop_with_supervisor

if TYPE_CHECKING:
    from app.settings import Settings

# Longer than the 60 s of common proxies, which would otherwise send requests down connections as they close.
KEEP_ALIVE_SECONDS = 75


def api(settings: Settings, listener: socket.socket) -> None:
    import uvicorn

    from app.cli.connections import Connection
    from app.main import create_app

    app = create_app(settings, server_pid=os.getppid())

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            gc.freeze()  # A full collection of all that start-up made would pause requests for 100 ms.
            gc.set_threshold(10_000)  # One request of 1,000 rows makes more than the default 700 objects.
            sys.setswitchinterval(0.0005)  # Or a busy thread holds the event loop for 5 ms at each hand-over.

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            app.context.draining = True
            await super().shutdown(sockets)

    config = uvicorn.Config(
        app,
        loop="uvloop",
        http=Connection,
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )
    Server(config).run([listener])


def worker(settings: Settings) -> None:
    stop = stop_signal()
    from app.worker.loop import run_worker

    run_worker(settings, stop)


def _supervised(role: str, descriptor: str = "") -> None:
    stop_with_supervisor()
    from app.services import logs

    settings = read_settings()
    logs.configure(settings)
    if role == "api":
        api(settings, socket.socket(fileno=int(descriptor)))
    else:
        worker(settings)


if __name__ == "__main__":
    with explained():
        _supervised(*sys.argv[1:])
