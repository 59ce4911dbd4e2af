import threading
import time
from contextlib import contextmanager

from tests.support.api import ok


def eventually(condition, seconds=300):
    """What `condition` returns, once that is true."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)
    return result


@contextmanager
def working(api):
    """The API's worker, running by itself until the block ends."""
    stop = threading.Event()
    thread = threading.Thread(target=api.worker.run, args=[stop])
    thread.start()
    try:
        eventually(lambda: ok(api.get("/workers"))["items"])
        yield
    finally:
        stop.set()
        thread.join()
