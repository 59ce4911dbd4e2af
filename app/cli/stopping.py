"""When a process stops, and how long it may take. The times fit in the 30 s that Kubernetes allows by default."""

import os
import signal
import sys
import threading
import time

DRAIN_SECONDS = 20
STOP_SECONDS = 25


def stop_signal() -> threading.Event:
    """Set by SIGTERM or Ctrl-C."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # From another thread, because the interrupted one may hold the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


def stop_with_supervisor() -> None:
    """The supervisor holds the other end of standard input, which closes however the supervisor ends."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(STOP_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the supervisor too, which passes it on.
    threading.Thread(target=watch, name="supervisor", daemon=True).start()
